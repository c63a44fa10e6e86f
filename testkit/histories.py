"""Small synthetic farm histories, and assertions that hold for every forecast."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from pondcast.domain.forecasts import Forecast, NoForecast
from pondcast.domain.history import History, PondHistory, Site
from pondcast.domain.readings.series import Series, Values
from pondcast.domain.times import DAY, HOUR
from pondcast.models import run
from pondcast.models.catalog import CATALOG
from pondcast.models.interface import NotEnoughDataError

NOW = 1_799_089_200
SITE = Site(16.7, 81.1, "Asia/Kolkata")
DAY_AHEAD_MODELS = [name for name, entry in CATALOG.items() if not entry.sampled]


def build_farm_history(
    days: float = 4, ponds: int = 2, every: int = HOUR, samples: int = 0, seed: int = 0
) -> History:
    """Ponds with a daily cycle under shared weather, up to NOW, and a lab sample every two days."""
    rng = np.random.default_rng(seed)
    times = NOW - every * np.arange(round(days * DAY / every))[::-1]
    sun = np.sin(2 * np.pi * times / DAY)
    drift = np.cumsum(rng.normal(0, 0.05 * np.sqrt(every / HOUR), len(times)))

    def add_noise(values: Values, noise: float) -> Values:
        return values + rng.normal(0, noise, len(times))

    def build_pond(offset: float) -> PondHistory:
        sensors = {
            "do": add_noise(7 + offset + 3 * sun + drift, 0.4),
            "water_temp": add_noise(27 + offset + sun + drift, 0.1),
            "ph": add_noise(8 + 0.3 * sun, 0.03),
        }
        return PondHistory(Series(times, sensors), build_lab_samples(samples, rng))

    weather = {
        "air_temp": add_noise(26 + 4 * sun + drift, 0.3),
        "solar": 700 * sun.clip(min=0),
        "wind_dir": rng.uniform(0, 360, len(times)),
    }
    by_name = {str(index): build_pond(0.3 * (index % 5)) for index in range(ponds)}
    return History(SITE, by_name, Series(times, weather))


def build_lab_samples(count: int, rng: np.random.Generator, every: int = 2 * DAY) -> Series:
    """Four quantities that follow one load, the last of them sampled an hour before NOW."""
    load = np.sin(np.arange(count) * 2 * np.pi / 5)
    levels = {"tan": 0.5, "cod_mn": 9.0, "tn": 3.0, "tp": 0.4}
    values = {name: level * np.exp(0.5 * load + rng.normal(0, 0.05, count)) for name, level in levels.items()}
    return Series(NOW - HOUR - every * np.arange(count)[::-1], values)


def map_series(history: History, transform: Callable[[Series], Series]) -> History:
    """Apply `transform` to each series of `history`."""
    ponds = {
        name: replace(pond, sensors=transform(pond.sensors), lab=transform(pond.lab))
        for name, pond in history.ponds.items()
    }
    return replace(history, ponds=ponds, weather=transform(history.weather))


def select_rows(series: Series, mask: np.ndarray) -> Series:
    return Series(series.times[mask], {name: column[mask] for name, column in series.values.items()})


def drop_quantities(history: History, *names: str) -> History:
    def drop_columns(series: Series) -> Series:
        return Series(
            series.times, {name: column for name, column in series.values.items() if name not in names}
        )

    return map_series(history, drop_columns)


def train_and_forecast(model: str, history: History, now: int = NOW) -> list[Forecast | NoForecast]:
    """Train if the history allows it, then forecast, as the forecast service does."""
    try:
        weights = run.train_model(model, history, now) if CATALOG[model].training_length else None
    except NotEnoughDataError:
        weights = None
    return run.compute_forecasts(model, weights, history, now)


def assert_valid_forecasts(results: Iterable[Forecast | NoForecast], now: int = NOW) -> list[Forecast]:
    """Assert that every result is a well-formed forecast, and return them."""
    forecasts = []
    for result in results:
        assert isinstance(result, Forecast), result
        assert result.issued_at == now < result.times[0]
        assert result.quantiles.shape == (len(result.times), 3)
        assert np.isfinite(result.quantiles).all()
        assert (np.diff(result.quantiles) >= 0).all()
        if not CATALOG[result.model].sampled:
            assert result.times[0] <= now + HOUR
            assert result.times[-1] >= now + DAY
        forecasts.append(result)
    assert forecasts
    return forecasts


def to_comparable(results: Iterable[Forecast | NoForecast]) -> list[object]:
    """Convert the results to values that `==` compares exactly."""
    return [
        (result.pond, result.metric, result.times.tolist(), result.quantiles.tolist(), result.outlook)
        if isinstance(result, Forecast)
        else result
        for result in results
    ]
