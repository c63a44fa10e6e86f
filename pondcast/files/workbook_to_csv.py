"""A script that writes each sheet of a workbook as CSV, and prints the sheets as JSON or else the error."""

import csv
import json
import sys
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path

import python_calamine as calamine


def format_cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, datetime):
        # Excel stores a time as a fraction of a day, which can be just below the whole second.
        return (value + timedelta(seconds=0.5)).isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    if isinstance(value, timedelta):
        seconds = round(value.total_seconds())
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    # Without line breaks, line numbers equal row numbers.
    return " ".join(str(value).splitlines())


def write_sheet(book: calamine.CalamineWorkbook, name: str, path: Path) -> None:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # in .ods
        sheet, merged_ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False)
    # A date or pond cell is often merged over the rows that it applies to.
    for (top, left), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(format_cell, row) for row in rows)


def convert_workbook(workbook: Path, output_directory: Path, max_memory: int, max_output_bytes: int) -> None:
    with suppress(ImportError, ValueError, OSError):  # not every platform has resource limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_output_bytes, max_output_bytes))
        resource.setrlimit(resource.RLIMIT_AS, (max_memory, max_memory))
    # Given a path, the parser selects the format by the extension, which an upload lacks.
    with workbook.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
    entries = []
    for index, sheet in enumerate(book.sheets_metadata):
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet:
            write_sheet(book, sheet.name, path := output_directory / f"sheet-{index}.csv")
            entries.append((sheet.name, sheet.visible == calamine.SheetVisibleEnum.Visible, path.name))
            if (max_output_bytes := max_output_bytes - path.stat().st_size) < 0:
                raise OverflowError("its sheets are too large")
    print(json.dumps(entries))


if __name__ == "__main__":
    try:
        convert_workbook(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
    except Exception as error:
        print(error, end="")
        sys.exit(1)
