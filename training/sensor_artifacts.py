"""Effects in real probe data that the two-layer pond model lacks: patches, plumes, tides, fouling, rounding.

A network trained on noise-free data overweights the last reading and predicts intervals that are too narrow.
"""

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.gateway_sim.pond import Ponds
from pondcast.gateway_sim.random_processes import STEP_HOURS, OrnsteinUhlenbeckProcess, Switches, Trait
from pondcast.gateway_sim.weather import Weather
from training.draws import ParameterSampler

_TIDE_HOURS = np.array([[12.42], [12.0], [23.93], [25.82]])
_COARSE_PROBABILITIES = {"do": 0.25, "water_temp": 0.5, "ph": 0.2}  # of loggers that keep one decimal
Range = tuple[float, float]


class _LowPassFilter:
    """A first-order filter with the time constant `hours`. A NaN input gives NaN and keeps the state."""

    def __init__(self, hours: Trait) -> None:
        self._alpha = 1 - np.exp(-STEP_HOURS / hours)
        self._value: Values | None = None

    def step(self, value: Values) -> Values:
        if self._value is None:
            self._value = np.nan_to_num(value, nan=float(np.nanmean(value)))
        filtered = self._value + self._alpha * (value - self._value)
        self._value = np.where(np.isnan(value), self._value, filtered)
        return np.asarray(filtered)


class _Noise:
    """Autocorrelated noise, with a time constant and an amplitude sampled per pond."""

    def __init__(self, sampler: ParameterSampler, hours: Range, size: Range, gain: Trait = 1.0) -> None:
        self._process = OrnsteinUhlenbeckProcess(
            sampler.rng, sampler.ponds, sampler.sample_log_uniform(*hours)
        )
        self._size = sampler.sample_log_uniform(*size) * gain

    def step(self) -> Values:
        return self._size * self._process.step()


class _TransientDisturbance:
    """Changes in oxygen that last minutes or hours, as a log ratio."""

    def __init__(self, sampler: ParameterSampler) -> None:
        self._sampler = sampler
        self._daylight_gain = sampler.sample_uniform(-0.5, 1.2)
        self._patch, self._patch_lag = (
            _Noise(sampler, (1, 8), (0.02, 0.2)),
            _LowPassFilter(sampler.sample_log_uniform(0.2, 4)),
        )
        self._ripple = _Noise(sampler, (0.15, 1.5), (0.004, 0.1), sampler.select_by_kind(1, 0.4, 1))
        self._plume = np.zeros(sampler.ponds)
        self._plumes_per_day = sampler.sample_choice(0.75, sampler.sample_log_uniform(0.3, 5), 0.0)
        self._plume_size = sampler.sample_log_uniform(0.1, 0.6)
        self._plume_decay = np.exp(-STEP_HOURS / sampler.sample_log_uniform(0.25, 3.5))
        self._upwelling = OrnsteinUhlenbeckProcess(
            sampler.rng, sampler.ponds, sampler.sample_log_uniform(0.8, 5)
        )
        self._upwelling_threshold = sampler.sample_uniform(-0.7, 1)
        self._upwelling_size = sampler.sample_choice(
            sampler.select_by_kind(0.5, 0.35, 0.7), sampler.sample_log_uniform(0.06, 0.5), 0.0
        )

    def step(self, volatility: Values, solar: Values, tide: Values) -> Values:
        turbulence = volatility * np.exp(self._daylight_gain * solar / 700)
        # A plume of oxygen-depleted water causes a sudden drop and a gradual recovery.
        arrives = _sample_events(self._sampler, self._plumes_per_day * turbulence)
        self._plume *= self._plume_decay
        self._plume[arrives] += self._plume_size[arrives] * self._sampler.rng.exponential(size=arrives.sum())
        # Water from the bottom only ever has less oxygen.
        upwelling = (
            self._upwelling.step() + 0.7 * tide + np.log(volatility) - self._upwelling_threshold
        ).clip(0)
        patches = volatility * self._patch_lag.step(self._patch.step()) + turbulence * self._ripple.step()
        return np.asarray(patches - self._plume - self._upwelling_size * upwelling**1.5)


class _SlowDrift:
    """Changes in oxygen that last days or weeks, as a log ratio."""

    def __init__(self, sampler: ParameterSampler) -> None:
        self._sampler = sampler
        self._size = sampler.sample_log_uniform(0.3, 1.3) * sampler.select_by_kind(0.3, 0.9, 0.4)
        self._drift = _Noise(sampler, (30, 400), (0.03, 0.35))
        self._trend, self._trend_lag = (
            _Noise(sampler, (200, 900), (0.05, 0.9)),
            _LowPassFilter(sampler.sample_log_uniform(20, 150)),
        )
        self._fouling = np.zeros(sampler.ponds)
        self._fouling_per_day = sampler.sample_choice(0.3, sampler.sample_log_uniform(0.005, 0.06), 0.0)

    def step(self) -> Values:
        self._fouling += self._fouling_per_day * STEP_HOURS / 24
        self._fouling[_sample_events(self._sampler, per_day=0.1)] = 0  # the probe was cleaned
        change = self._drift.step() + self._trend_lag.step(self._trend.step()) - self._fouling
        return np.asarray(self._size * change)


class SensorArtifacts:
    def __init__(self, sampler: ParameterSampler) -> None:
        self._sampler, self._hours = sampler, 0.0
        delay = sampler.sample_choice(
            sampler.select_by_kind(0.15, 0.65, 0.2),
            sampler.sample_log_uniform(0.5, 9),
            sampler.sample_log_uniform(0.02, 0.4),
        )
        self._lags = {
            "do": _LowPassFilter(delay),
            "ph": _LowPassFilter(delay),
            "water_temp": _LowPassFilter(delay * sampler.sample_log_uniform(0.3, 1.5)),
        }
        # Volatility varies over days, and scales most of the other artifacts.
        self._base_volatility, self._volatility = (
            sampler.sample_log_uniform(0.3, 1.2),
            _Noise(sampler, (30, 300), (0.35, 1)),
        )
        self._transient, self._drift = _TransientDisturbance(sampler), _SlowDrift(sampler)
        self._daily_mean, self._peaks = _LowPassFilter(30.0), _Noise(sampler, (2, 20), (0.03, 0.25))
        self._do_gain = sampler.sample_log_uniform(0.7, 1.15)
        tidal = sampler.sample_choice(
            sampler.select_by_kind(0.03, 0, 0.45), sampler.sample_log_uniform(0.3, 1.5), 0.0
        )
        self._tide_size = tidal * sampler.rng.random((len(_TIDE_HOURS), sampler.ponds))
        self._tide_phase = sampler.rng.uniform(0, 2 * np.pi, self._tide_size.shape).astype(np.float32)
        self._tide_effects = sampler.rng.normal(0, [[0.1], [0.25], [0.08]], (3, sampler.ponds))
        self._ph_gain, self._ph_coupling = (
            sampler.sample_choice(0.3, sampler.sample_log_uniform(0.15, 1), 1.0),
            sampler.sample_log_uniform(0.05, 0.9),
        )
        self._ph_offset, self._ph_patch = np.zeros(sampler.ponds), _Noise(sampler, (1, 40), (0.004, 0.08))
        self._temp_patch = _Noise(sampler, (1, 30), (0.01, 0.25))
        self._resolution = {
            name: sampler.sample_choice(probability, 0.1, 0.01)
            for name, probability in _COARSE_PROBABILITIES.items()
        }

    def distort_readings(
        self, measured: dict[str, Values], ponds: Ponds, weather: Weather
    ) -> dict[str, Values]:
        """Return one step's readings with the artifacts added, and salinity."""
        self._hours += STEP_HOURS
        do, ph, temp = (lag.step(measured[name]) for name, lag in self._lags.items())
        volatility = self._base_volatility * np.exp(self._volatility.step())
        angles = (2 * np.pi * self._hours / _TIDE_HOURS).astype(np.float32) + self._tide_phase
        tide = (self._tide_size * np.sin(angles)).sum(axis=0)
        tide_do, tide_temp, tide_ph = self._tide_effects * tide

        transient = self._transient.step(volatility, weather.solar, tide) + tide_do
        do = do + np.maximum(do - 0.6 * self._daily_mean.step(do), 0) * np.expm1(self._peaks.step())
        do = self._do_gain * do * np.exp(_soft_clip(transient + self._drift.step(), start=0, headroom=0.6))

        recalibrated = _sample_events(self._sampler, per_day=0.03)
        self._ph_offset[recalibrated] = self._sampler.rng.normal(0, 0.15, recalibrated.sum())
        ph = 8.2 + self._ph_gain * (ph - 8.2 + self._ph_coupling * transient.clip(-2, 1)) + self._ph_offset
        values = {
            "do": _soft_clip(do, start=18, headroom=12),
            "water_temp": temp + volatility**0.5 * self._temp_patch.step() + tide_temp,
            "ph": ph + volatility * self._ph_patch.step() + tide_ph,
        }
        rounded = {name: (values[name] / step).round() * step for name, step in self._resolution.items()}
        salinity = np.where(np.isnan(do), np.nan, ponds.traits.salinity * (1 + 0.1 * tide))
        return rounded | {"salinity": salinity}


def _sample_events(sampler: ParameterSampler, per_day: Trait) -> Switches:
    return np.asarray(sampler.rng.random(sampler.ponds) < per_day * STEP_HOURS / 24)


def _soft_clip(values: Values, start: float, headroom: float) -> Values:
    """Saturate smoothly above `start`, at `start + headroom`."""
    return np.asarray(np.minimum(values, start + headroom * np.tanh((values - start).clip(0) / headroom)))
