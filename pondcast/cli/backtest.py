"""`pondcast backtest`."""

import sys
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pondcast.cli.file_options import parse_file_options
from pondcast.cli.injection import inject_options
from pondcast.cli.options import StoreAddress, locate_store
from pondcast.cli.output import print_message
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import format_time, parse_duration, parse_time, parse_timezone
from pondcast.domain.validation import validate_range
from pondcast.files.options import FileOptions
lazy from pondcast.backtest.replay import Replay, list_origins, load_history
lazy from pondcast.backtest.report import render_report
lazy from pondcast.backtest.scores import BASELINE, format_error_table, score_forecasts, write_forecasts
lazy from pondcast.domain.history import Site
lazy from pondcast.models.catalog import SERVED_ENTRIES, get_entry

_MAX_GAP_MESSAGES = 10


@inject_options(options=parse_file_options, _store=locate_store)
def run_backtest(
    options: FileOptions,
    _store: StoreAddress,
    readings: Annotated[Path, Argument(metavar="READINGS.csv", help="The ponds' readings.")],
    latitude: Annotated[float, Option(metavar="LAT", help="Degrees north.")],
    longitude: Annotated[float, Option(metavar="LON", help="Degrees east.")],
    timezone: Annotated[str, Option(metavar="ZONE", help="The farm's time zone, such as Asia/Kolkata.")],
    start: Annotated[str, Option("--from", metavar="TIME", help="The first origin.")],
    out: Annotated[Path, Option(metavar="FORECASTS.csv", help="Where to write every forecast.")],
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Default: the last reading.")] = None,
    every: Annotated[str, Option(metavar="STEP", help="Time between origins, such as 30m, 3h or 1d.")] = "3h",
    weather: Annotated[Path | None, Option(metavar="FILE", help="The farm's weather.")] = None,
    samples: Annotated[Path | None, Option(metavar="FILE", help="Lab samples.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Default: what `serve` would use.")] = None,
    compare: Annotated[list[str] | None, Option(metavar="NAME", help="Also score this. Repeatable.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write charts.")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The random seed of training.")] = 0,
) -> None:
    """Replay a file through the models, and score them against yesterday. It needs no server or store."""
    zone, step = parse_timezone(timezone), parse_duration("--every", every)
    validate_range("latitude", latitude, -90, 90)
    validate_range("longitude", longitude, -180, 180)
    first, last = parse_time(start, zone), None if end is None else parse_time(end, zone)
    label, entries = model or "default", [get_entry(model)] if model else SERVED_ENTRIES
    baselines = {name: [get_entry(name)] for name in [*(compare or []), BASELINE] if name != model}
    for name in compare or []:
        if not any(set(entry.metrics) & set(get_entry(name).metrics) for entry in entries):
            raise InvalidInputError(
                f"{name} and {model} forecast different quantities, so they cannot be compared"
            )
    _validate_outputs([out, report], [readings, weather, samples])

    site = Site(latitude, longitude, timezone)
    history = load_history(site, options, readings, weather, samples, on_message=print_message)
    origins = list_origins(history, first, last, step)
    replays = {name: Replay(history, models, seed) for name, models in {label: entries, **baselines}.items()}
    for origin in _report_progress(origins, zone):
        for replay in replays.values():
            replay.advance(origin)

    forecasts = replays[label].forecasts
    _report_gaps(replays[label], len(origins), entries[0].metrics if model else ())
    with out.open("w", encoding="utf-8", newline="") as file:
        write_forecasts(file, forecasts, zone)
    print_message(f"wrote {len(forecasts):,} forecasts to {out}")
    scores = score_forecasts(history, {name: replay.forecasts for name, replay in replays.items()})
    print(format_error_table(scores))
    if not scores:
        print_message("no reading follows these forecasts, so there is nothing to score")
    if report:
        page = render_report(f"Backtest of {readings.name}", history, forecasts, scores, zone)
        report.write_text(page, encoding="utf-8")
        print_message(f"wrote {report}")


def _validate_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path | None]) -> None:
    """Fail before the replay, which can take minutes."""
    used_paths = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in used_paths:
            raise InvalidInputError(f"writing {path} would overwrite another file of this backtest")
        if path.is_dir() or not path.parent.is_dir():
            raise InvalidInputError(f"cannot write {path}: give a file in a directory that exists")
        used_paths.add(path.resolve())


def _report_progress(origins: range, zone: tzinfo) -> Iterator[int]:
    """One line that is rewritten on a terminal, or ten lines in a log."""
    is_terminal = sys.stderr.isatty()
    for count, origin in enumerate(origins, 1):
        yield origin
        if is_terminal or count * 10 // len(origins) > (count - 1) * 10 // len(origins):
            ending = "\r" if is_terminal and count < len(origins) else "\n"
            line = f"origin {count} of {len(origins)}: {format_time(origin, zone)}"
            print(line, end=ending, file=sys.stderr)


def _report_gaps(replay: Replay, origin_count: int, metrics: Sequence[str]) -> None:
    messages = [
        f"pond {pond} lacks a forecast at {count} of {origin_count} origins; last, {replay.last_reason[pond]}"
        for pond, count in replay.gap_counts.most_common()
    ]
    if not replay.forecasts:
        missing = f"the file has no {' or '.join(metrics) or 'quantity that a model forecasts'}"
        raise InvalidInputError(f"nothing could be forecast; {messages[0] if messages else missing}")
    for message in messages[:_MAX_GAP_MESSAGES]:
        print_message(message)
    if len(messages) > _MAX_GAP_MESSAGES:
        print_message(f"and {len(messages) - _MAX_GAP_MESSAGES} more like these")
