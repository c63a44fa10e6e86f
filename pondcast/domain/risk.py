"""The risk that a pond's oxygen falls below its critical level."""

from dataclasses import dataclass

import numpy as np

from pondcast.domain.alerting.pond_state import PondState
from pondcast.domain.forecasts import Forecast
from pondcast.domain.times import HOUR

AT_RISK_PROBABILITY = 0.2
_NIGHT_HOURS = 15  # from the evening to the next morning


@dataclass(frozen=True, slots=True, kw_only=True)
class NightRisk:
    low: float
    low_q10: float
    low_q90: float
    low_at: int
    risk: float
    risk_from: int  # when the median falls below the level, else when q10 does, else the forecast's minimum

    @property
    def at_risk(self) -> bool:
        return self.risk >= AT_RISK_PROBABILITY


def assess_night_risk(state: PondState, now: int) -> NightRisk | None:
    """None without a forecast. The newest reading counts too, since the forecast may predate a crash."""
    if (forecast := state.forecast) is None:
        return None
    level = state.thresholds.do_critical
    in_night = (forecast.times > now) & (forecast.times <= now + _NIGHT_HOURS * HOUR)
    times, quantiles = forecast.times[in_night], forecast.quantiles[in_night]
    index = quantiles[:, 1].argmin()
    band, low_at = quantiles[index].tolist(), int(times[index])
    # The direct estimate is more accurate, unless the minimum lies beyond its 12 hours.
    if forecast.outlook and forecast.outlook.minimum[1] <= band[1]:
        band, low_at = forecast.outlook.minimum, forecast.outlook.minimum_time
    risk_from = int(next((*times[quantiles[:, column] < level] for column in (1, 0)), low_at))
    risk = max(estimate_low_risk(forecast, level, now, hours) for hours in (12, _NIGHT_HOURS))
    if oxygen := state.get_lowest("do", now):
        if round(oxygen.value, 2) < round(band[1], 2):
            low_at = oxygen.time
        if oxygen.value < level:
            risk, risk_from = 1.0, oxygen.time
        band = [min(value, oxygen.value) for value in band]
    q10, q50, q90 = (round(value, 2) for value in band)
    return NightRisk(
        low=q50, low_q10=q10, low_q90=q90, low_at=low_at, risk=round(risk, 3), risk_from=risk_from
    )


def estimate_low_risk(forecast: Forecast, level: float, now: int, hours: int) -> float:
    """The model's own probability for 6 or 12 `hours`, else the largest that its quantiles give at any time."""
    outlook = forecast.outlook
    if outlook and outlook.threshold == level and hours in (6, 12):
        return outlook.risk_6h if hours == 6 else outlook.risk_12h
    q10, q50, q90 = forecast.quantiles[forecast.times <= max(now + hours * HOUR, forecast.times[0])].T
    spread = np.maximum(np.where(level < q50, q50 - q10, q90 - q50), 1e-3)
    # A logistic curve through the three quantiles.
    return float(1 / (1 + 9 ** np.clip((q50 - level) / spread, -9, 9).min()))
