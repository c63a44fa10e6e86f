"""Reads a backtest's files, and forecasts at past origins with models that are retrained daily as in `serve`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import History, Site, build_history
from pondcast.domain.readings.reading import LAB_PROBE, Reading
from pondcast.domain.times import DAY, HOUR, format_time, parse_timezone
from pondcast.files.options import FileOptions
from pondcast.files.reader import read_file
from pondcast.models import run
from pondcast.models.catalog import Entry
from pondcast.models.interface import NotEnoughDataError
from pondcast.models.readiness import check_forecast_data


def load_history(
    site: Site,
    options: FileOptions,
    readings: Path,
    weather: Path | None,
    samples: Path | None,
    on_message: Callable[[str], None],
) -> History:
    zone = parse_timezone(site.timezone)

    def read_rows(path: Path, options: FileOptions) -> list[Reading]:
        on_message(f"reading {path}")
        return list(read_file(path, zone, readings.stem, options=options, warn=on_message))

    def read_secondary_rows(path: Path, has_ponds: bool) -> list[Reading]:
        """Another instrument wrote this file, so it has its own columns, time zone and encoding."""
        try:
            rows = read_rows(path, FileOptions(options.pond, date_order=options.date_order))
        except InvalidInputError as error:
            raise InvalidInputError(
                f"{error}. File options other than --pond and --date-order apply to {readings.name} only; "
                "to use one here, `pondcast import` this file and pass the export"
            ) from None
        if not (rows := [row for row in rows if (row.pond is not None) == has_ponds]):
            raise InvalidInputError(f"{path} contains no {'readings' if has_ponds else 'weather'}")
        return rows

    if not (rows := read_rows(readings, options)):
        raise InvalidInputError(f"{readings} contains no readings")
    if weather:
        rows += read_secondary_rows(weather, has_ponds=False)
    if samples:
        rows += [row._replace(probe=LAB_PROBE) for row in read_secondary_rows(samples, has_ponds=True)]
    return build_history(site, rows)


def list_origins(history: History, first: int, last: int | None, step: int) -> range:
    ponds = history.ponds.values()
    if not (spans := [series.times for pond in ponds for series in (pond.sensors, pond.lab) if len(series)]):
        raise InvalidInputError("the file contains weather, but no readings of a pond")
    oldest, newest = min(int(times[0]) for times in spans), max(int(times[-1]) for times in spans)
    if last is not None and last < first:
        raise InvalidInputError("--to is earlier than --from")
    # Origins before the first reading are dropped, and the rest keep their times.
    first += max(-((first - oldest) // step), 0) * step
    if not (origins := range(first, min(newest if last is None else last, newest + HOUR) + 1, step)):
        zone = parse_timezone(history.site.timezone)
        span = f"{format_time(oldest, zone)} to {format_time(newest, zone)}"
        raise InvalidInputError(f"no origin lies among the readings, from {span}")
    return origins


@dataclass(slots=True)
class Replay:
    """For each pond and metric, the forecast of the first of `entries` that has one."""

    history: History
    entries: Sequence[Entry]
    seed: int = 0
    forecasts: list[Forecast] = field(default_factory=list)
    # Per pond: the number of origins at which a measured metric had no forecast, and the last reason.
    gap_counts: Counter[str] = field(default_factory=Counter)
    last_reason: dict[str, str] = field(default_factory=dict)
    _trained: dict[str, tuple[int, bytes]] = field(default_factory=dict)

    def advance(self, now: int) -> None:
        """Forecast from `now`, which must be later than the previous origin."""
        past = self.history.slice_time(-inf, now)
        selected: dict[tuple[str, str], Forecast] = {}
        gap_reasons: dict[tuple[str, str], str] = {}
        for entry in self.entries:
            reasons = {
                (name, metric): check_forecast_data(entry, pond, metric, now)
                for name, pond in past.ponds.items()
                for metric in entry.metrics
                if (name, metric) not in selected
                and (metric in pond.sensors.values or metric in pond.lab.values)
            }
            # Skip training if no remaining pond is ready for this model.
            if None in reasons.values():
                weights, untrained_reason = self._refresh_weights(entry, now)
                for result in run.compute_forecasts(entry.name, weights, past, now, untrained_reason):
                    key = result.pond, result.metric
                    if isinstance(result, Forecast):
                        selected.setdefault(key, result)
                    elif key in reasons:
                        reasons[key] = result.reason
            gap_reasons |= {key: reason for key, reason in reasons.items() if reason}
        self.forecasts += [selected[key] for key in sorted(selected)]
        gaps = {key[0]: gap_reasons[key] for key in sorted(gap_reasons.keys() - selected.keys())}
        self.gap_counts.update(gaps.keys())
        self.last_reason |= gaps

    def _refresh_weights(self, entry: Entry, now: int) -> tuple[bytes | None, str | None]:
        """Retrain if due. Return the weights in use at `now`, or the reason why there are none."""
        trained_at, weights = self._trained.get(entry.name, (-inf, None))
        if entry.training_length and now - trained_at >= DAY:
            try:
                weights = run.train_model(entry.name, self.history, now, self.seed)
            except NotEnoughDataError as error:
                return weights, None if weights else str(error)
            self._trained[entry.name] = now, weights
        return weights, None
