"""Replays measured oxygen through the alert rules, a fixed threshold and a linear extrapolation."""

import argparse
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.pond_replay import FORECAST_INTERVAL_SECONDS, THRESHOLDS, build_pond_state
from pondcast.backtest.replay import Replay
from pondcast.domain.alerting.lifecycle import (
    OXYGEN_KINDS,
    Alert,
    AlertEvent,
    AlertKey,
    AlertKind,
    EscalationPolicy,
    apply_rule_result,
)
from pondcast.domain.alerting.rules import evaluate_pond_rules
from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import History
from pondcast.domain.times import DAY, HOUR, parse_timezone
from pondcast.models.catalog import CATALOG
from training.datasets import DATA_DIRECTORY, load_dataset

CRITICAL_DO = THRESHOLDS.do_critical
# A warning counts for a drop that follows it by at least MIN_LEAD_SECONDS and at most HORIZON_SECONDS.
MIN_LEAD_SECONDS, HORIZON_SECONDS = HOUR, 12 * HOUR


@dataclass(frozen=True, kw_only=True)
class EvaluationPeriod:
    history: History
    start: int
    end: int
    forecasts: dict[str, list[Forecast]]  # by pond

    def get_local_time(self, time: int) -> datetime:
        return datetime.fromtimestamp(time, parse_timezone(self.history.site.timezone))

    def get_night_index(self, time: int) -> int:
        """A night lasts from local noon to local noon."""
        return int(time + self.get_local_time(time).utcoffset().total_seconds() - 12 * HOUR) // DAY

    def iterate_readings(self, pond: str) -> Iterator[tuple[int, float]]:
        """Starts one day before `start`, as a warm-up for every method."""
        times, values = (
            self.history.ponds[pond].sensors.slice_time(self.start - DAY, self.end).get_valid("do")
        )
        return zip(times.tolist(), values.tolist(), strict=True)


@dataclass(frozen=True, kw_only=True)
class MethodOutput:
    warning_times: list[int]
    notification_times: list[int]


@dataclass(frozen=True, kw_only=True)
class MethodScore:
    drop_count: int
    recall: float
    median_lead_hours: float
    false_warnings_per_night: float
    notifications_per_night: float


type Method = Callable[[EvaluationPeriod, str], MethodOutput]


def load_period(directory: Path, is_validation: bool, max_days: int | None) -> EvaluationPeriod:
    dataset = load_dataset(directory, include_samples=False)
    history, start = dataset.history, dataset.test_start
    end = max(int(pond.sensors.times[-1]) for pond in history.ponds.values())
    if is_validation:
        start, end = start - 15 * DAY, start
    if max_days:
        end = min(end, start + max_days * DAY)
    replay = Replay(history, [CATALOG["pondnet"]])
    for now in range(start - DAY, end, FORECAST_INTERVAL_SECONDS):
        replay.advance(now)
    forecasts = {
        pond: [forecast for forecast in replay.forecasts if (forecast.pond, forecast.metric) == (pond, "do")]
        for pond in history.ponds
    }
    return EvaluationPeriod(history=history, start=start, end=end, forecasts=forecasts)


def run_alert_rules(
    period: EvaluationPeriod, pond: str, kinds: Collection[AlertKind] = OXYGEN_KINDS
) -> MethodOutput:
    """Notifications go to one person, who acknowledges immediately."""
    sensors, forecasts = period.history.ponds[pond].sensors, period.forecasts[pond]
    alerts: dict[AlertKey, Alert] = {}
    warning_times, notification_times = [], set()
    for now, _ in period.iterate_readings(pond):
        issued_count = bisect_right(forecasts, now, key=lambda forecast: forecast.issued_at)
        state = build_pond_state(pond, sensors, forecasts[issued_count - 1] if issued_count else None, now)
        for result in list(evaluate_pond_rules(state, alerts, now)):
            change = apply_rule_result(result, alerts, 1, EscalationPolicy([1], 300), now)
            if change is None:
                continue
            is_notified = bool(change.event and change.for_people)
            alerts[result.key] = replace(change.alert, acknowledged_at=now) if is_notified else change.alert
            if change.event is AlertEvent.CLEARED:
                del alerts[result.key]
            if is_notified and result.key.kind in kinds:
                notification_times.add(now)
                if change.event is not AlertEvent.CLEARED:
                    warning_times.append(now)
    return MethodOutput(warning_times=warning_times, notification_times=sorted(notification_times))


def run_threshold(period: EvaluationPeriod, pond: str, threshold: float) -> MethodOutput:
    """Notifies each crossing of `threshold`, in both directions."""
    crossing_times, is_low = [], False
    for now, value in period.iterate_readings(pond):
        if (value < threshold) != is_low:
            is_low = not is_low
            crossing_times.append(now)
    return MethodOutput(warning_times=crossing_times[::2], notification_times=crossing_times)


def run_extrapolation(period: EvaluationPeriod, pond: str, threshold: float) -> MethodOutput:
    """Hourly from 18:00, extrapolates the last three hours, and warns if DO reaches `threshold` by 06:00."""
    sensors = period.history.ponds[pond].sensors
    times_by_night: dict[int, int] = {}
    previous_hour = None
    for now, value in period.iterate_readings(pond):
        hour = period.get_local_time(now).hour
        if hour != previous_hour and not 6 <= hour < 18:
            earlier_value = sensors.forward_fill("do", np.array([now - 3 * HOUR]), HOUR)[0]
            if min(value, value + (value - earlier_value) / 3 * ((6 - hour) % 24)) < threshold:
                times_by_night.setdefault(period.get_night_index(now), now)
        previous_hour = hour
    times = list(times_by_night.values())
    return MethodOutput(warning_times=times, notification_times=times)


def find_drop_times(period: EvaluationPeriod, pond: str) -> list[int]:
    """Each night's first reading below `CRITICAL_DO` that follows three measured hours above it."""
    sensors, times_by_night = period.history.ponds[pond].sensors, {}
    for now, value in period.iterate_readings(pond):
        if value < CRITICAL_DO and now >= period.start:
            times, values = sensors.slice_time(now - 3 * HOUR - 1, now - 1).get_valid("do")
            if len(times) and now - times[0] >= 2 * HOUR and (values >= CRITICAL_DO).all():
                times_by_night.setdefault(period.get_night_index(now), now)
    return list(times_by_night.values())


def score_method(period: EvaluationPeriod, run_method: Method) -> MethodScore:
    leads, false_night_count, night_count, notification_count = [], 0, 0, 0
    for pond, history in period.history.ponds.items():
        output = run_method(period, pond)
        for drop_time in find_drop_times(period, pond):
            drop_leads = (drop_time - time for time in output.warning_times)
            leads.append(max((lead for lead in drop_leads if 0 <= lead <= HORIZON_SECONDS), default=-1))
        false_nights = set()
        for time in output.warning_times:
            _, later_values = history.sensors.slice_time(time - 1, time + HORIZON_SECONDS).get_valid("do")
            if (
                period.start <= time <= period.end - HORIZON_SECONDS
                and not (later_values < CRITICAL_DO).any()
            ):
                false_nights.add(period.get_night_index(time))
        false_night_count += len(false_nights)
        reading_times = (time for time, _ in period.iterate_readings(pond) if time >= period.start)
        night_count += len(set(map(period.get_night_index, reading_times)))
        notification_count += sum(time >= period.start for time in output.notification_times)
    timely_leads = [lead for lead in leads if lead >= MIN_LEAD_SECONDS]
    return MethodScore(
        drop_count=len(leads),
        recall=len(timely_leads) / len(leads) if leads else 0.0,
        median_lead_hours=float(np.median(timely_leads)) / HOUR if timely_leads else 0.0,
        false_warnings_per_night=false_night_count / night_count,
        notifications_per_night=notification_count / night_count,
    )


def match_extrapolation_recall(period: EvaluationPeriod, recall: float) -> tuple[float, MethodScore]:
    """Returns the lowest threshold that reaches `recall`, or else the one with the highest recall."""
    scores = {
        threshold: score_method(period, partial(run_extrapolation, threshold=threshold))
        for threshold in (index / 4 for index in range(49))
    }
    threshold = min(scores, key=lambda threshold: (-min(scores[threshold].recall, recall), threshold))
    return threshold, scores[threshold]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alerts", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA_DIRECTORY)
    parser.add_argument("--validation", action="store_true", help="the 15 days before the test days")
    parser.add_argument("--days", type=int, help="only the first DAYS of the period")
    options = parser.parse_args()
    print(
        "| Data set | Method | Drops | Warned an hour ahead | Median lead (h) | False warnings | Notifications |"
    )
    print("|---" * 7 + "|")
    for name in ("eluru", "ames"):
        period = load_period(options.data / name, options.validation, options.days)
        forecast_score = score_method(period, partial(run_alert_rules, kinds=[AlertKind.LOW_DO_FORECAST]))
        matched_threshold, matched_score = match_extrapolation_recall(period, forecast_score.recall)
        warning_do = THRESHOLDS.do_warning
        scores = {
            "pondcast": score_method(period, run_alert_rules),
            "pondcast, `low_do_forecast` alone": forecast_score,
            f"Threshold at {warning_do:g}": score_method(
                period, partial(run_threshold, threshold=warning_do)
            ),
            f"Line to {CRITICAL_DO:g}": score_method(
                period, partial(run_extrapolation, threshold=CRITICAL_DO)
            ),
            f"Line to {matched_threshold:g}, nearest to the forecast's recall": matched_score,
        }
        for method, score in scores.items():
            print(
                f"| `{name}` | {method} | {score.drop_count} | {score.recall:.0%} | {score.median_lead_hours:.1f} "
                f"| {score.false_warnings_per_night:.3f} | {score.notifications_per_night:.2f} |"
            )


if __name__ == "__main__":
    main()
