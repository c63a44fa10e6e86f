"""The options and size limits of the file reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MAX_COLUMNS = 500
MAX_LINE_LENGTH = 65536
MAX_PREAMBLE_ROWS = 500
MAX_PREAMBLE_CELLS = 3000
MAX_ROWS_PER_TIME = 1000  # for one probe
MAX_UNPACKED_BYTES = 512 * 2**20  # of a workbook
MAX_WORKBOOK_MEMORY_BYTES = 2**30

DateOrder = Literal["dmy", "mdy", "ymd"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True, slots=True)
class FileOptions:
    pond: str | None = None
    probe: str | None = None
    timezone: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: Sequence[str] = ()  # each as HEADING=MEANING
