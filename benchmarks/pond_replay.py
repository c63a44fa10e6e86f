"""Builds a pond's state at a past time, as the input of the alert and control rules."""

from pondcast.domain.alerting.pond_state import RECENT_WINDOW_SECONDS, PondState, ProbeState
from pondcast.domain.alerting.thresholds import Thresholds
from pondcast.domain.farms import Pond, Probe
from pondcast.domain.forecasts import Forecast
from pondcast.domain.readings.series import Series
from pondcast.domain.times import HOUR, MINUTE

THRESHOLDS = Thresholds()
# `serve` forecasts every 10 minutes. A third of that rate shortens the benchmarks, and gives older forecasts.
FORECAST_INTERVAL_SECONDS = 30 * MINUTE


def build_pond_state(name: str, sensors: Series, forecast: Forecast | None, now: int) -> PondState:
    recent = sensors.slice_time(now - RECENT_WINDOW_SECONDS, now)
    probe = Probe(1, 1, 1, "", 1, 0, now, dict.fromkeys(recent.values, now), None, 0, 0, 0)
    current_forecast = forecast if forecast and now - forecast.issued_at <= HOUR else None
    return PondState(Pond(1, name, id=1), THRESHOLDS, [ProbeState(probe, recent, recent)], current_forecast)
