"""Judges a probe by a window of its raw values. A fault lasts until later values disprove it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pondcast.domain.alerting.lifecycle import Evidence, FaultKind
from pondcast.domain.alerting.pond_state import MONITORED_QUANTITIES, ProbeFault, list_monitored_quantities
from pondcast.domain.alerting.rules import MIN_RECOVERY_SECONDS
from pondcast.domain.farms import Farm, Probe
from pondcast.domain.quantities import OXYGEN_QUANTITIES
from pondcast.domain.readings.quality import flag_values
from pondcast.domain.readings.quality_checks import TOLERANCES, Mask
from pondcast.domain.readings.reading import READING_TTL_SECONDS
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.solar import compute_sun_height
from pondcast.domain.times import HOUR, MINUTE

MIN_FAULT_SECONDS = 19 * MINUTE
# Levels are in mg/L, and are multiplied by these factors.
_SCALES = {"do": 1.0, "do_pct": 12.5}
# The ranges, with a margin for rounding, within which no live pond stays for that long.
_STUCK_RANGE, _STUCK_SECONDS = 0.021, 4 * HOUR
_NOISY_STUCK_RANGE, _NOISY_STUCK_SECONDS = 0.051, 6 * HOUR
_MIN_STUCK_COUNT, _MIN_STUCK_SHARE = 5, 0.85  # A stuck probe gives outliers too.
_ERRATIC_STEP, _ERRATIC_REVERSALS = 3.0, 4
_PATTERN_COUNT = 9  # readings in which a pattern of errors or jumps is counted
_PERCENT_RANGE = 40, 450
_MAX_NIGHT_DO = 22  # six hours after sunset
# 100% is at most 14 mg/L, and no pond's oxygen changes by these factors between two readings.
_MIN_STEP_DOWN_RATIO, _MIN_STEP_UP_RATIO = 7, 5
_MAX_REPLAY_STEPS = 40


def detect_probe_fault(
    farm: Farm, probe: Probe, raw: Series, previous: Evidence | None, now: int
) -> ProbeFault | None:
    """`previous` is the evidence of the probe's open `sensor_fault` alert. An oxygen fault comes first."""
    if not (names := list_monitored_quantities(probe)):
        return None
    if previous is None or previous["time"] <= probe.retired_at:
        previous = Evidence()
    flags, easing_fault = flag_values(raw.values), None
    for name in MONITORED_QUANTITIES:
        is_oxygen, was_faulty = name in OXYGEN_QUANTITIES, previous.get("quantity") == name
        if name not in flags or (name != names[0] if is_oxygen else not (was_faulty or flags[name].any())):
            continue
        is_present = ~np.isnan(raw.values[name])
        times, values = raw.times[is_present], raw.values[name][is_present]
        is_invalid = flags[name][is_present] > 0
        if not len(times) or (now - times[-1] > READING_TTL_SECONDS and not was_faulty):
            continue
        known = previous if was_faulty else Evidence()
        # Retiring a probe declares that its unit is right from then on.
        start = times.searchsorted(probe.retired_at, side="right")
        was_suspected = known.get("fault") == "unit"
        if name == "do" and start < len(times) and (was_suspected or values[start:].max() > _MAX_NIGHT_DO):
            check = partial(_is_percent_suspected, farm)
            if _replay_check(check, times[start:], values[start:], was_faulty=was_suspected):
                return ProbeFault("unit", name, float(values[-1]), int(times[-1]))
        kind, value = _classify_oxygen(name, times, values, is_invalid, known) if is_oxygen else (None, 0)
        recent = is_invalid[_find_window_start(times, MIN_FAULT_SECONDS) :]
        has_window = len(times) > 1 and times[-1] - times[0] >= MIN_FAULT_SECONDS
        if kind or (is_invalid[-1] and (was_faulty or (has_window and recent.all()))):
            return ProbeFault(
                kind or "impossible", name, value if kind else float(values[-1]), int(times[-1])
            )
        if was_faulty and (recent.any() or not has_window):
            easing_fault = ProbeFault("impossible", name, known["value"], known["time"], is_easing=True)
            if is_oxygen:
                break
    return easing_fault


def _classify_oxygen(
    name: str, times: Times, values: Values, is_invalid: Mask, known: Evidence
) -> tuple[FaultKind | None, float]:
    """The fault, and the value that shows it."""
    kind, scale, valid = known.get("fault"), _SCALES[name], values[~is_invalid]
    if kind == "stuck" and not _has_moved(valid, known["value"], scale):
        return "stuck", known["value"]
    if _is_stuck(times[~is_invalid], valid, name):
        return "stuck", float(np.median(valid[-_MIN_STUCK_COUNT:]))
    has_jumps = (abs(np.diff(valid)) > _ERRATIC_STEP * scale).sum() > _ERRATIC_REVERSALS
    check, was_erratic = partial(_is_erratic, scale), kind == "erratic"
    if (has_jumps or was_erratic) and _replay_check(check, times[~is_invalid], valid, was_faulty=was_erratic):
        return "erratic", float(values[-1])
    if is_invalid.any() and _replay_check(
        _is_intermittent, times, is_invalid, was_faulty=kind == "intermittent"
    ):
        return "intermittent", float(values[is_invalid][-1])
    return None, 0


def _replay_check(
    check: Callable[[Times, Any, bool], bool], times: Times, values: NDArray[Any], *, was_faulty: bool
) -> bool:
    """Apply `check` as if the readings had arrived one by one, so that a batch hides no fault that began in it."""
    if was_faulty:
        return check(times, values, True)
    for end in range(len(times), 0, -max(1, len(times) // _MAX_REPLAY_STEPS))[::-1]:
        was_faulty = check(times[:end], values[:end], was_faulty)
    return was_faulty


def _is_percent_suspected(farm: Farm, times: Times, values: Values, was_suspected: bool) -> bool:
    """% saturation sent as mg/L is out of range by day, and looks plentiful exactly when oxygen is low."""
    high_indexes = np.flatnonzero((values > _PERCENT_RANGE[0]) & (values <= _PERCENT_RANGE[1]))
    if len(high_indexes) and (index := high_indexes[-1]) + 1 < len(values):
        is_step = 0 < values[index + 1] <= values[index] / _MIN_STEP_DOWN_RATIO
        if is_step and times[index + 1] - times[index] <= HOUR:
            return False
    has_run = (high_indexes[2:] - high_indexes[:-2] == 2).any()  # Single high values are error codes.
    if was_suspected or (has_run and np.ptp(times[high_indexes]) >= MIN_FAULT_SECONDS):
        return True
    if values[-1] <= _MAX_NIGHT_DO or values[-1] > _PERCENT_RANGE[1]:
        return False
    # The run of high values is confirmed as early as a recovery would be, so that it clears no low.
    start = max(np.flatnonzero(values <= _MAX_NIGHT_DO), default=-1) + 1
    if times[-1] - times[start] < MIN_RECOVERY_SECONDS or values[start:].max() > _PERCENT_RANGE[0]:
        return False
    if start and 0 < values[start - 1] <= values[start] / _MIN_STEP_UP_RATIO:
        return True
    hours = times[-1] - np.arange(7) * HOUR
    return bool(compute_sun_height(hours, farm.latitude, farm.longitude).max() < 0)


def _is_stuck(times: Times, values: Values, name: str) -> bool:
    if len(times) < _MIN_STUCK_COUNT or times[-1] - times[0] < _STUCK_SECONDS:
        return False
    window, scale = values[_find_window_start(times, _STUCK_SECONDS, _MIN_STUCK_COUNT) :], _SCALES[name]
    if (spread := window.max() - window.min()) <= _STUCK_RANGE * scale:
        return bool(spread == 0 or window[-1] > TOLERANCES[name].anoxic)  # Real anoxia barely varies.
    window = values[_find_window_start(times, _NOISY_STUCK_SECONDS) :]
    if times[-1] - times[0] < _NOISY_STUCK_SECONDS or len(window) < 2 * _MIN_STUCK_COUNT:
        return False
    is_level = abs(window - window[-1]) <= _STUCK_RANGE * scale
    has_single_outliers = is_level.mean() >= _MIN_STUCK_SHARE and (is_level[1:] | is_level[:-1]).all()
    is_flat = has_single_outliers or np.ptp(window) <= _NOISY_STUCK_RANGE * scale
    return bool(is_flat and window[-1] > TOLERANCES[name].anoxic)


def _has_moved(values: Values, level: float, scale: float) -> bool:
    """Two different values away from `level`. One may be an outlier, and two equal ones a new stuck level."""
    if len(values) < 2 or values[-1] == values[-2]:
        return False
    return bool((abs(values[-2:] - level) > _NOISY_STUCK_RANGE * scale).all())


def _is_erratic(scale: float, _times: Times, values: Values, was_erratic: bool) -> bool:
    steps = np.diff(values[-_PATTERN_COUNT:])
    if was_erratic:
        return len(steps) < _ERRATIC_REVERSALS or bool((abs(steps) > _ERRATIC_STEP * scale).sum() > 1)
    jumps = steps[abs(steps) > _ERRATIC_STEP * scale]
    return len(jumps) > _ERRATIC_REVERSALS and bool((jumps[1:] * jumps[:-1] < 0).sum() >= _ERRATIC_REVERSALS)


def _is_intermittent(times: Times, is_invalid: Mask, was_intermittent: bool) -> bool:
    recent = is_invalid[_find_window_start(times, HOUR, _PATTERN_COUNT) :]
    if was_intermittent:
        return bool(recent.mean() > 0.12)
    run_count = recent[0] + (recent[1:] & ~recent[:-1]).sum()
    return bool(run_count >= 3 and recent.mean() >= 1 / 3)


def _find_window_start(times: Times, seconds: int, min_count: int = 1) -> int:
    """The index from which `times` span `seconds` and number `min_count`, or 0."""
    return max(min(int(times.searchsorted(times[-1] - seconds, side="right")) - 1, len(times) - min_count), 0)
