"""The options of every command that reads a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Option

from pondcast.files.options import DateOrder, DecimalMark, FileOptions

FILE_TIMEZONE_HELP = "Of the file's times without an offset, such as UTC, Asia/Kolkata or +08:00."
_COLUMN_HELP = (
    "What a column, named or numbered, contains: time[:hours|:hh.mm], pond, probe, skip, or "
    "QUANTITY[:UNIT][@POND[/PROBE]][ at HH:MM]. Repeatable."
)


@contextmanager
def parse_file_options(
    pond: Annotated[str | None, Option(metavar="NAME", help="The pond of rows that name none.")] = None,
    probe: Annotated[str | None, Option(metavar="NAME", help="Their probe; `lab` for samples.")] = None,
    file_timezone: Annotated[str | None, Option(metavar="ZONE", help=FILE_TIMEZONE_HELP)] = None,
    date_order: Annotated[DateOrder | None, Option(help="How to read a date such as 01/02/24.")] = None,
    decimal: Annotated[DecimalMark | None, Option(help="The decimal separator.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as big5 or cp1251.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Only this sheet of a workbook.")] = None,
    column: Annotated[list[str] | None, Option(metavar="HEADING=MEANING", help=_COLUMN_HELP)] = None,
) -> Iterator[FileOptions]:
    yield FileOptions(pond, probe, file_timezone, date_order, decimal, encoding, sheet, column or ())
