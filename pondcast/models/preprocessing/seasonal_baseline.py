"""The seasonal baseline that the networks learn to correct.

Residuals scaled by a pond's typical daily change are comparable across ponds, so one network serves a farm.
"""

from dataclasses import dataclass

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.domain.times import HOUR
from pondcast.models.preprocessing.cleaning import compute_nanmean, fill_from_daily_cycle
from pondcast.models.preprocessing.windows import GRID_SECONDS, LEADS, STEPS_PER_DAY, STEPS_PER_HOUR

# The weight of each day relative to the next.
_DAILY_DECAY = 0.7
# Candidate time constants of the current residual. Temperature residuals last longer than those of DO.
_DECAY_HOURS = (3, 6, 12, 24, 48, 96, 1000)
# About a sensor's resolution. It keeps the interval of a constant series wider than 0.
MIN_CHANGE = {"do": 0.05, "water_temp": 0.05, "ph": 0.01}
_LEAD_SLOTS = LEADS // GRID_SECONDS - 1


@dataclass(frozen=True, slots=True)
class SeasonalBaseline:
    at_leads: Values
    spread: Values  # the typical day-to-day change at each lead's time of day
    residuals: Values  # at each past step, divided by `unit`
    unit: Values  # (window, 1): the mean day-to-day change

    def predict_path(self, decay_hours: int) -> Values:
        decay = np.exp(-LEADS / HOUR / decay_hours)
        return np.asarray(self.at_leads + self.unit * self.residuals[:, -1:] * decay)

    def select_decay(self, observed: Values) -> int:
        errors = [np.nansum(abs(observed - self.predict_path(hours)) / self.unit) for hours in _DECAY_HOURS]
        return _DECAY_HOURS[np.argmin(errors)]


def fit_seasonal_baseline(measured: Values, metric: str) -> SeasonalBaseline:
    """`measured` has a row of whole days per origin, with NaN in the gaps."""
    filled = fill_from_daily_cycle(measured, STEPS_PER_DAY)
    cumulative = np.cumsum(filled, axis=1)
    level = (cumulative[:, STEPS_PER_DAY:] - cumulative[:, :-STEPS_PER_DAY]) / STEPS_PER_DAY
    # Imputed steps matter only where a time of day was never measured.
    weight = np.where(np.isnan(measured[:, STEPS_PER_DAY:]), 0.01, 1.0)
    cycle = _smooth_cycle(_average_by_slot(filled[:, STEPS_PER_DAY:] - level, weight), radius=STEPS_PER_HOUR)
    cycle -= cycle.mean(axis=1, keepdims=True)
    baseline = level[:, -1:] + cycle
    residuals = filled - np.tile(baseline, filled.shape[1] // STEPS_PER_DAY)
    # A step is the mean of the half hour before it, so a lead lies between two steps.
    at_leads = (baseline + np.roll(baseline, -1, axis=1))[:, _LEAD_SLOTS] / 2

    change = abs(measured[:, STEPS_PER_DAY:] - measured[:, :-STEPS_PER_DAY])
    # Before two days overlap there is no change to measure, so the cycle's amplitude is used.
    change = np.where(np.isnan(change), 0.5 * cycle.std(axis=1, keepdims=True), change)
    by_slot = _smooth_cycle(_average_by_slot(change, weight), radius=2 * STEPS_PER_HOUR) + MIN_CHANGE[metric]
    unit = by_slot.mean(axis=1, keepdims=True)
    return SeasonalBaseline(at_leads, 0.75 * by_slot[:, _LEAD_SLOTS] + 0.25 * unit, residuals / unit, unit)


def _average_by_slot(values: Values, weight: Values) -> Values:
    shape = (len(values), -1, STEPS_PER_DAY)
    days = values.reshape(shape)
    recency = _DAILY_DECAY ** np.arange(days.shape[1])[::-1, None]
    return compute_nanmean(days, axis=1, weights=weight.reshape(shape) * recency)[:, 0]


def _smooth_cycle(day: Values, radius: int) -> Values:
    return np.asarray(np.mean([np.roll(day, shift, axis=1) for shift in range(-radius, radius + 1)], axis=0))
