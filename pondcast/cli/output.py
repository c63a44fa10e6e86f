"""Results go to standard output, and messages to standard error."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

lazy import msgspec
lazy from rich.cells import cell_len, set_cell_size

from pondcast.domain.validation import sanitize_text


def print_message(message: str) -> None:
    print(message, file=sys.stderr)


def print_views(
    views: Sequence[Any], as_json: bool, columns: str, **getters: Callable[[Any], object]
) -> None:
    """A table of the attributes named in `columns`, or every attribute as JSON."""
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(views).decode()))
        return
    names = columns.split()
    rows = [[name.upper() for name in names]] + [
        [_format_cell(getters[name](view) if name in getters else getattr(view, name)) for name in names]
        for view in views
    ]
    # rich's Table would wrap or crop cells to the terminal's width, which breaks `grep` and `awk`.
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(set_cell_size, row, widths, strict=True)).rstrip())


def _format_cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        value = [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, list):
        value = " ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:g}"
    return "-" if value in (None, "") else sanitize_text(str(value))
