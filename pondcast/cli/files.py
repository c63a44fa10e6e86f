"""`pondcast import` and `pondcast export`."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option
lazy import msgspec

from pondcast.application.context import FarmContext
from pondcast.cli.file_options import FILE_TIMEZONE_HELP, parse_file_options
from pondcast.cli.injection import inject_options
from pondcast.cli.options import AsJson, open_farm
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import MAX_TIME, parse_time
from pondcast.files.options import FileOptions
lazy from pondcast.application.file_export import export_csv
lazy from pondcast.application.file_import import ImportReport, import_file

_MAX_PONDS_SHOWN = 12
_EXIT_INCOMPLETE = 3


@inject_options(options=parse_file_options, context=open_farm)
def import_readings(
    context: FarmContext,
    options: FileOptions,
    file: Annotated[Path, Argument(metavar="FILE", help="CSV, text or a workbook, as it was saved.")],
    replace: Annotated[bool, Option("--replace", help="Overwrite stored values with the file's.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only report what would be imported.")] = False,
    # Adds the short name, which is free here because the farm's own time zone comes from the store.
    file_timezone: Annotated[
        str | None, Option("--file-timezone", "--timezone", metavar="ZONE", help=FILE_TIMEZONE_HELP)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Store the readings of a logger's file or a spreadsheet."""
    arguments = context.database, context.farm, file, options, context.now
    try:
        with _show_progress() as progress:
            report = import_file(*arguments, replace=replace, dry_run=dry_run, progress=progress)
    except InvalidInputError as error:
        raise InvalidInputError(f"cannot import {file.name}: {error}") from None
    if as_json:
        print(msgspec.json.format(json.dumps(msgspec.to_builtins(report))))
    else:
        # A heading that the terminal cannot encode must not fail an import that has been stored.
        encoding = sys.stdout.encoding or "utf-8"
        print("\n".join(_format_report(report)).encode(encoding, "backslashreplace").decode(encoding))
    if not report.complete:
        print(f"pondcast: the import is incomplete: {report.file.describe_unused_oxygen()}", file=sys.stderr)
        raise Exit(_EXIT_INCOMPLETE)


@inject_options(context=open_farm)
def export_readings(
    context: FarmContext,
    pond: Annotated[str | None, Option(metavar="NAME", help="Only this pond, without the weather.")] = None,
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Inclusive.")] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Exclusive.")] = None,
) -> None:
    """Print a farm's raw readings and their flags, as CSV that `import` reads back."""
    zone = context.farm.zone
    first, last = parse_time(start, zone) if start else 0, parse_time(end, zone) if end else MAX_TIME
    # As bytes, so that the output is UTF-8 whatever the terminal's encoding is.
    sys.stdout.buffer.writelines(export_csv(context.database, context.farm, pond, first, last))
    sys.stdout.buffer.flush()


@contextmanager
def _show_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Silent for a small file. Otherwise one line that is rewritten on a terminal, or a few lines in a log."""
    is_terminal = sys.stderr.isatty()
    first_due_at = due_at = time.monotonic() + (0.5 if is_terminal else 2)

    def print_progress(stage: str, done: int, total: int) -> None:
        nonlocal due_at
        if time.monotonic() >= due_at:
            due_at = time.monotonic() + (0.2 if is_terminal else 5)
            line = f"{stage} {min(done / total, 1):.0%}"
            print(f"{line:16}\r" if is_terminal else f"{line}\n", end="", file=sys.stderr)

    try:
        yield print_progress
    finally:
        if is_terminal and due_at != first_due_at:
            print(" " * 16, end="\r", file=sys.stderr)


def _format_report(report: ImportReport) -> Iterator[str]:
    file = report.file
    ponds = ", ".join(report.ponds[:_MAX_PONDS_SHOWN])
    if len(report.ponds) > _MAX_PONDS_SHOWN:
        ponds += f" and {len(report.ponds) - _MAX_PONDS_SHOWN:,} more"
    repeats = f", without {report.repeats:,} repeats" if report.repeats else ""
    if report.conflicts:
        repeats += f"; at {report.conflicts:,} times they disagree, and the lowest plausible value is used"
    flagged = ", ".join(f"{name} {count:,}" for name, count in report.flagged.items())
    used = [column for column in file.columns if column.taken_as]
    first_rows = [[row.time, *(f"{k}={v:g}" for k, v in row.values.items())] for row in report.preview[:1]]
    stored = ["nothing, since this is a dry run"]
    if counts := report.stored:
        stored = [f"{counts.added:,} added, {counts.changed:,} changed, {counts.unchanged:,} unchanged"]
        if counts.differing:
            hint = "the lowest plausible one is used; --replace takes the file's"
            stored.append(f"{counts.differing:,} had other values in the store, and {hint}")
    sections = {
        "file": [file.format],
        "columns": [f"{c.taken_as} from {c.heading!r}, {c.detail}".removesuffix(", ") for c in used],
        "not used": file.describe_unused_columns(),
        "zone": file.zones,
        "dates": [file.date_order or ""],
        "ponds": [ponds],
        "taken": [f"{file.rows:,} rows, which give {report.readings:,} readings{repeats}"],
        "span": [f"{report.first} to {report.last}" if report.first else ""],
        "first": [" ".join(row) for row in first_rows],
        "left": [str(summary) for summary in file.left_rows + file.left_values],
        "flagged": [flagged and f"kept, though they cannot be a measurement: {flagged}"],
        "note": file.notes,
        "stored": stored,
    }
    for title, lines in sections.items():
        for index, line in enumerate(filter(None, lines)):
            yield f"{'' if index else title:10}{line}"
