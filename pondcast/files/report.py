"""Which parts of a file were used or skipped, and the errors that reject it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.validation import sanitize_text
from pondcast.files.options import MAX_COLUMNS

type RowLocator = Callable[[int], tuple[str, str]]  # from a row's index to its location and its time cell
TOTALS = re.compile(
    r"(?i)\b(?:(?:sub)?totals?|sum|average|avg|mean|min(?:imum)?|max(?:imum)?|std|count)\b|合计|合計|总计|平均|最[大小]"
)


class ParseError(InvalidInputError):
    def __init__(self, location: str, text: str, cause: str) -> None:
        super().__init__(f"{location}: {truncate_text(text)!r} {cause}")


@dataclass(frozen=True, slots=True)
class ColumnUsage:
    heading: str
    taken_as: str | None  # None for a skipped column
    detail: str = ""


@dataclass(slots=True)
class SkipSummary:
    """The rows or values skipped for one reason, with the location and text of the first."""

    reason: str
    count: int
    place: str
    text: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.count:,}, the first on {self.place}: {self.text!r}"


@dataclass(slots=True)
class FileReport:
    format: str = ""
    columns: list[ColumnUsage] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)
    date_order: str | None = None  # with its evidence; None if no date is ambiguous
    rows: int = 0  # that gave a reading
    left_rows: list[SkipSummary] = field(default_factory=list)
    left_values: list[SkipSummary] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unused_oxygen_columns: list[str] = field(default_factory=list)  # their headings

    def add_column(self, usage: ColumnUsage) -> None:
        if len(self.columns) < MAX_COLUMNS and usage not in self.columns:
            self.columns.append(usage)

    def add_zone(self, zone: str) -> None:
        if zone not in self.zones:
            self.zones.append(zone)

    def add_unused_oxygen(self, heading: str) -> None:
        heading = truncate_text(heading)
        if heading not in self.unused_oxygen_columns and len(self.unused_oxygen_columns) < MAX_COLUMNS:
            self.unused_oxygen_columns.append(heading)

    def describe_unused_oxygen(self) -> str:
        headings = ", ".join(map(repr, self.unused_oxygen_columns))
        hint = "add --column HEADING=do (or do_pct, or do@POND/PROBE) to import it, or --column HEADING=skip"
        return f"{headings} may contain oxygen, and gave no readings; {hint}"

    def add_skipped(self, reason: str, count: int, location: str, text: str, *, values: bool = False) -> None:
        summaries = self.left_values if values else self.left_rows
        if existing := next((summary for summary in summaries if summary.reason == reason), None):
            existing.count += count
        else:
            summaries.append(SkipSummary(reason, count, location, truncate_text(text)))

    def describe_unused_columns(self) -> list[str]:
        unused = [column for column in self.columns if not column.taken_as]
        unknown = ", ".join(repr(column.heading) for column in unused if not column.detail)
        explained = [f"{column.heading!r}: {column.detail}" for column in unused if column.detail]
        return [*explained, unknown] if unknown else explained

    def list_warnings(self) -> list[str]:
        """The short form, for commands that do not print the whole report."""
        unused = [f"did not use {text}" for text in self.describe_unused_columns()]
        return unused + [f"skipped {summary}" for summary in self.left_rows + self.left_values] + self.notes


def truncate_text(text: str) -> str:
    text = sanitize_text(text.strip()[:200])
    return text if len(text) <= 80 else text[:77] + "..."
