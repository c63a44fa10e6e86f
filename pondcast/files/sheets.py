"""Opens a file as sheets: a text file is one sheet, and a workbook is converted to one CSV file per sheet."""

import codecs
import io
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import chardet

from pondcast.domain.errors import InvalidInputError
from pondcast.files.options import MAX_UNPACKED_BYTES, MAX_WORKBOOK_MEMORY_BYTES, FileOptions
from pondcast.files.report import truncate_text
from pondcast.files.tokenizer import Grid, tokenize_file

_WORKBOOK_SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # ZIP and OLE
_SAMPLE_BYTES = 2**18
_WORKBOOK_TIMEOUT_SECONDS = 300
# Mostly numeric text cannot distinguish many code pages: Big5 would match every "°C".
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")


@dataclass(frozen=True, slots=True)
class Sheet:
    path: Path
    encoding: str
    name: str | None = None  # None for a text file

    def format_location(self, line: int) -> str:
        return f"line {line}" if self.name is None else f"row {line} of sheet {truncate_text(self.name)!r}"

    def iter_grids(self, separator: str, on_read: Callable[[int], None] = lambda _: None) -> Generator[Grid]:
        """`on_read` receives the number of bytes read for each grid."""
        with self.path.open("rb") as raw, io.TextIOWrapper(raw, self.encoding) as file:
            position = line = 0
            try:
                for grid in tokenize_file(file, separator):
                    yield grid
                    on_read(raw.tell() - position)
                    position, line = raw.tell(), int(grid.lines[-1])
            except UnicodeError:
                cause = f"the text from line {line + 1} on is not valid {self.encoding}"
                raise InvalidInputError(f"{cause}; add --encoding, such as gb18030 or cp1252") from None


def open_sheets(path: Path, temp_directory: Path, options: FileOptions) -> list[Sheet]:
    if not path.exists() or path.is_dir():
        raise InvalidInputError(f"there is no file {path}")
    if not path.is_file():  # a pipe can be read only once
        with path.open("rb") as pipe, (path := temp_directory / "piped").open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
    if not head.strip():
        raise InvalidInputError("the file is empty")
    if head.startswith(_WORKBOOK_SIGNATURES):
        return _convert_workbook(path, temp_directory, options.sheet)
    if options.sheet is not None:
        raise InvalidInputError("--sheet is for workbooks, and this file is text")
    if not (encoding := options.encoding or chardet.detect(head, include_encodings=_ENCODINGS)["encoding"]):
        raise InvalidInputError("the file is neither text nor a workbook; for text, add --encoding utf-8")
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError, ValueError:
        raise InvalidInputError(f"unknown encoding {truncate_text(encoding)!r}; try gb18030") from None
    return [Sheet(path, codecs.lookup(encoding).name.replace("ascii", "utf-8"))]


def _convert_workbook(path: Path, output_directory: Path, sheet_name: str | None) -> list[Sheet]:
    _check_unpacked_size(path)
    # In a subprocess: two distant cells make the parser allocate gigabytes, and abort if that fails.
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_to_csv.py"))]
    command += map(str, (path.absolute(), output_directory, MAX_WORKBOOK_MEMORY_BYTES, MAX_UNPACKED_BYTES))
    try:
        child = subprocess.run(command, capture_output=True, timeout=_WORKBOOK_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise InvalidInputError(f"the workbook took over {error.timeout} s to open; save it as CSV") from None
    if child.returncode:
        output = truncate_text(child.stdout.decode(errors="replace"))
        cause = output or f"it needs over {MAX_WORKBOOK_MEMORY_BYTES >> 20} MiB"
        raise InvalidInputError(f"the file cannot be read as a workbook ({cause}); save it as CSV")
    entries: list[tuple[str, bool, str]] = json.loads(child.stdout)
    sheets = [
        Sheet(output_directory / file, "utf-8", name)
        for name, visible, file in entries
        if (visible if sheet_name is None else name.strip().casefold() == sheet_name.strip().casefold())
    ]
    if not sheets:
        names = truncate_text(", ".join(name for name, _, _ in entries))
        raise InvalidInputError(f"--sheet must name one of the workbook's sheets: {names}")
    return sheets


def _check_unpacked_size(path: Path) -> None:
    # An .xls file is no ZIP archive, and the parser reports a corrupt one.
    with suppress(BadZipFile, NotImplementedError, ValueError, OSError), ZipFile(path) as book:
        if (size := sum(member.file_size for member in book.infolist())) > MAX_UNPACKED_BYTES:
            sizes = f"{size >> 20:,} MiB, over the limit of {MAX_UNPACKED_BYTES >> 20}"
            raise InvalidInputError(f"the workbook unpacks to {sizes}; save it as CSV")
