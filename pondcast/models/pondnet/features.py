"""The network's input features.

Ponds differ tenfold in level and amplitude, so inputs and outputs are residuals from the pond's seasonal
baseline, in units of its typical day-to-day change.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pondcast.domain.chemistry import compute_do_saturation
from pondcast.domain.solar import compute_solar_hour, compute_sun_height
from pondcast.domain.times import HOUR
from pondcast.models.pondnet.panel import CHANNELS, CONTEXT_DAYS, METRICS, Floats, WindowBatch
from pondcast.models.preprocessing.seasonal_baseline import MIN_CHANGE

# Per channel: the typical value, its spread between farms, and the typical daily change.
_CHANNEL_STATISTICS = {
    "do": (7, 4, 1.5),
    "water_temp": (24, 7, 0.7),
    "ph": (8, 0.8, 0.2),
    "salinity": (0, 20, 2),
    "aerators": (0, 1, 1),
    "solar": (200, 120, 300),
    "wind_speed": (2, 2, 1.5),
    "air_temp": (24, 7, 3),
    "humidity": (75, 15, 15),
    "pressure": (1013, 1e6, 3),  # only changes matter, since the level depends on altitude
}
_TYPICAL, _RANGE, _DAILY_CHANGE = np.array([_CHANNEL_STATISTICS[name] for name in CHANNELS], np.float32).T
_MIN_UNIT = np.array([MIN_CHANGE[name] for name in METRICS], np.float32)
_TEMP, _SALINITY, _AERATORS, _AIR = map(CHANNELS.index, ("water_temp", "salinity", "aerators", "air_temp"))
# Three baselines with these daily decay rates. The middle one is the reference.
_DAY_WEIGHTS = (np.array([[0.5], [0.75], [0.95]]) ** np.arange(CONTEXT_DAYS)[::-1]).astype(np.float32)
_CYCLE_WEIGHTS = (0.88 ** np.arange(CONTEXT_DAYS)[::-1]).astype(np.float32)
_CYCLE_WEIGHTS /= _CYCLE_WEIGHTS.sum()
_SMOOTHING_KERNEL: Floats = np.sum(
    [np.roll(np.eye(24, dtype=np.float32), hours, 1) * (3 - abs(hours)) / 9 for hours in range(-2, 3)], axis=0
)


class Features(NamedTuple):
    context: Floats  # (row, feature)
    leads: Floats  # (row, lead, feature)
    base_forecasts: Floats  # (row, lead, forecast): simple forecasts that the network combines
    baseline: Floats  # (row, lead); a forecast is baseline + unit * output
    unit: Floats  # (row, 1)

    def normalize_targets(self, observed: Floats) -> Floats:
        return (observed - self.baseline) / self.unit


class _DailyProfile(NamedTuple):
    """Hourly values of shape (row, day, lead). Each column is a whole number of days before its lead."""

    values: Floats  # gaps are filled with the baseline
    mask: Floats
    baseline: Floats  # (row, decay rate, lead)
    change: Floats  # (row, lead): the typical day-to-day change


def compute_features(windows: WindowBatch) -> Features:
    days = _build_daily_profile(windows)
    rows, latest = len(windows.metric), windows.latest[:, None]
    baseline = days.baseline[:, 1]
    level = baseline.mean(axis=1, keepdims=True)
    amplitude = abs(baseline - level).mean(axis=1, keepdims=True)
    unit = days.change.mean(axis=1, keepdims=True) + 0.1 * amplitude + _MIN_UNIT[windows.metric, None]
    scale = unit + amplitude
    residuals = (days.values - baseline[:, None]) / unit[:, None]
    channels, channel_means = _encode_channels(windows.channels)
    equilibrium = _compute_equilibrium(windows, channel_means, level)
    absolute = _TYPICAL[windows.metric, None], _RANGE[windows.metric, None]

    current = (latest - baseline[:, -1:]) / unit
    flat = days.values.reshape(rows, -1)
    week = np.sort(residuals[:, -7:], axis=1)
    cycle, trend = _decompose_series(flat)
    seasonal = trend[:, -1:] + cycle
    remainder = (flat - trend - np.tile(cycle, CONTEXT_DAYS)) / unit
    persistence = _compute_autocorrelation(residuals.reshape(rows, -1))
    base_forecasts = _stack_leads(
        (seasonal - baseline) / unit,
        (_smooth_day(seasonal) - seasonal) / unit,
        _smooth_day(remainder[:, -24:]),
        (latest - seasonal[:, -1:]) / unit,
        (trend[:, -1:] - trend[:, -49:-48]) / unit,
        persistence * current,
        residuals[:, -1],
        residuals[:, -2],
        (days.baseline[:, 0] - baseline) / unit,
        (days.baseline[:, 2] - baseline) / unit,
        week[:, 2:5].mean(axis=1),
        (flat[:, -25:-1] - baseline) / unit,  # the tide comes about an hour later each day
        (latest - baseline) / scale,
        (baseline - level) / scale,
        current,
        residuals[:, -1, -4:].mean(axis=1, keepdims=True),
        residuals[:, -1].mean(axis=1, keepdims=True),
    )
    sun = _encode_sun(windows)
    leads = _stack_leads(
        residuals[:, -3],
        week[:, 0],
        week[:, -1],
        persistence,
        _smooth_day(days.change) / unit,
        (np.roll(baseline, -1, axis=1) - np.roll(baseline, 1, axis=1)) / unit,
        (baseline - absolute[0]) / absolute[1],
        (equilibrium - baseline) / scale,
        np.where(windows.metric[:, None] == 0, 3 * np.exp(-abs(baseline) / unit), 0),  # DO is bounded by 0
        days.mask[:, -1],
        np.fmax(np.fmin(windows.channels[:, _AERATORS, -47::2], 9), 0),
        *sun,
    )

    fine = windows.target[:, -12:]
    roughness = abs(np.diff(windows.target[:, -97:], axis=1)).reshape(rows, 4, -1)
    context = [
        residuals[:, -3:].reshape(rows, -1),
        (days.values[:, -1] - latest) / scale,
        (baseline - level) / scale,
        _smooth_day(days.change)[:, ::2] / unit,
        2 * persistence[:, [0, 1, 2, 3, 5, 8, 11, 17, 23]],
        _compute_moments(remainder[:, -72:]),
        _compute_moments(remainder[:, -240:]),
        _zero_nans(fine - latest) / unit * 2,
        np.isnan(fine[:, -4:]),
        _compute_nanmean(roughness) / unit * 3,
        residuals.mean(axis=2),
        (days.values[:, -7:].min(axis=2) - baseline.min(axis=1, keepdims=True)) / unit,
        (days.values[:, -7:].max(axis=2) - baseline.max(axis=1, keepdims=True)) / unit,
        abs(residuals[:, -7:]).mean(axis=2),
        1 - days.mask.mean(axis=2),
        1 - days.mask[:, -1, ::2],
        _zero_nans(_downsample_steps(windows.neighbours)) / unit,
        np.isnan(windows.neighbours[:, -2:]).all(axis=1, keepdims=True),
        channels,
        np.eye(len(METRICS))[windows.metric] * 2,
        np.log(np.hstack([unit, scale]) / _DAILY_CHANGE[windows.metric, None]),
        np.log(scale / unit),
        (np.hstack([latest, level, baseline.min(axis=1, keepdims=True)]) - absolute[0]) / absolute[1],
        (equilibrium - np.hstack([latest, level])) / scale,
        current,
        windows.age[:, None] * 2,
        sun[0][:, 1::2],
        2 * sun[2][:, -1:],
        2 * sun[3][:, -1:],
    ]
    context_features = np.arcsinh(np.concatenate(context, axis=1, dtype=np.float32))
    lead_features = np.arcsinh(np.concatenate([base_forecasts, leads], axis=2))
    return Features(context_features, lead_features, base_forecasts, baseline, unit)


def _build_daily_profile(windows: WindowBatch) -> _DailyProfile:
    # The half hours on both sides of each full hour, so that the mean is centred on it.
    before = windows.target[:, 1::2]
    after = np.hstack([windows.target[:, 2::2], windows.latest[:, None]])
    hourly = ((np.fmin(before, after) + np.fmax(before, after)) / 2).reshape(len(before), CONTEXT_DAYS, 24)
    missing = np.isnan(hourly)
    mask, measured = (~missing).astype(np.float32), _zero_nans(hourly)
    overall = measured.sum(axis=(1, 2), keepdims=True) / mask.sum(axis=(1, 2), keepdims=True)
    # The overall mean matters only where a time of day was never measured.
    baseline = (_DAY_WEIGHTS @ measured + 1e-6 * overall) / (_DAY_WEIGHTS @ mask + 1e-6)
    values = np.where(missing, baseline[:, 1:2], hourly)

    paired = mask[:, 1:] * mask[:, :-1]
    changes = abs(values[:, 1:] - values[:, :-1]) * paired
    # Before two days overlap there is no change to measure, so the amplitude is the prior.
    prior = 0.5 * abs(baseline[:, 1] - overall[:, 0]).mean(axis=1, keepdims=True)
    weights = np.sqrt(_DAY_WEIGHTS[1, 1:])
    return _DailyProfile(values, mask, baseline, (weights @ changes + 0.2 * prior) / (weights @ paired + 0.2))


def _decompose_series(hourly: Floats) -> tuple[Floats, Floats]:
    """Return the detrended daily cycle by lead, and the trailing 24-hour mean."""
    cumulative = np.cumsum(np.hstack([hourly[:, :24], hourly]) - hourly[:, -1:], axis=1)
    trend = (cumulative[:, 24:] - cumulative[:, :-24]) / 24 + hourly[:, -1:]
    cycle = _CYCLE_WEIGHTS @ (hourly - trend).reshape(len(hourly), CONTEXT_DAYS, 24)
    return cycle - cycle.mean(axis=1, keepdims=True), trend


def _compute_autocorrelation(residuals: Floats) -> Floats:
    compressed = np.arcsinh(residuals[:, -240:])
    products = np.einsum("rlh,rh->rl", sliding_window_view(compressed, 216, axis=1), compressed[:, 24:])
    return np.asarray(products[:, -2::-1] / (np.maximum(products[:, -1:], abs(products[:, :1])) + 1))


def _compute_moments(remainder: Floats) -> Floats:
    """Return the log scale, tail weight and skew of `remainder` and of its 1- and 3-hour differences."""
    columns = []
    for values in (remainder, remainder[:, 1:] - remainder[:, :-1], remainder[:, 3:] - remainder[:, :-3]):
        size = abs(values)
        mean, square = size.mean(axis=1) + 0.01, np.einsum("rh,rh->r", size, size) / size.shape[1] + 1e-4
        skew = np.einsum("rh,rh->r", values, size) / size.shape[1] / square
        columns += [np.log(2 * mean), 2 * np.log(square / mean**2 + 0.01) - 1, 3 * skew]
    return np.stack(columns, axis=1)


def _smooth_day(day: Floats) -> Floats:
    return np.asarray(day @ _SMOOTHING_KERNEL)


def _encode_channels(channels: Floats) -> tuple[Floats, Floats]:
    """Return each channel's deviations and level as features, and its mean over the last day."""
    coarse = _downsample_steps(channels)
    mean = _compute_nanmean(coarse[..., 8:16], np.nan)
    deviation = _zero_nans(coarse - mean[..., None]) / _DAILY_CHANGE[:, None]
    level = _zero_nans(mean - _TYPICAL) / _RANGE
    return np.hstack([deviation.reshape(len(mean), -1), level, np.isnan(mean)]), mean


def _compute_equilibrium(windows: WindowBatch, means: Floats, level: Floats) -> Floats:
    """Return the value that each metric tends to: DO saturation, air temperature, or pH 8."""
    filled = np.where(np.isnan(means), _TYPICAL, means)
    saturation = compute_do_saturation(filled[:, _TEMP], filled[:, _SALINITY].clip(0))
    air = np.where(np.isnan(means[:, _AIR]), level[:, 0], means[:, _AIR])
    return np.asarray(np.choose(windows.metric, [saturation, air, 8.0]), np.float32)[:, None]


def _encode_sun(windows: WindowBatch) -> list[Floats]:
    """Return, per lead, the sun's height, its sum since the origin, and the sine and cosine of solar time."""
    latitude, longitude = windows.coordinates.T[..., None]
    times = windows.time[:, None] + HOUR * np.arange(1, 25)
    height = compute_sun_height(times, latitude, longitude).astype(np.float32)
    hours = compute_solar_hour(windows.time[:, None], longitude) + np.arange(1, 25)
    angle = (hours * np.pi / 12).astype(np.float32)
    return [2 * height.clip(-0.2), height.clip(0).cumsum(axis=1) / 3, np.sin(angle), np.cos(angle)]


def _downsample_steps(recent: Floats) -> Floats:
    """Return two days as 16 three-hour means, followed by the last four half hours."""
    blocks = _compute_nanmean(recent.reshape(*recent.shape[:-1], 16, -1), np.nan)
    return np.concatenate([blocks, recent[..., -4:]], axis=-1)


def _compute_nanmean(values: Floats, default: float = 0.0) -> Floats:
    """Over the last axis. A product with ones is several times faster than a sum over a short axis."""
    rows, ones = values.reshape(-1, values.shape[-1]), np.ones(values.shape[-1], np.float32)
    count = (rows == rows).astype(np.float32) @ ones
    mean: Floats = np.where(count > 0, _zero_nans(rows) @ ones / np.maximum(count, 1), default)
    return mean.reshape(values.shape[:-1])


def _zero_nans(values: Floats) -> Floats:
    return np.where(np.isnan(values), np.float32(0), values)


def _stack_leads(*columns: NDArray[np.floating]) -> Floats:
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)
