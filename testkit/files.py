"""Builds small input files, and parses them without a store."""

import io
import tempfile
import zipfile
from datetime import datetime
from pathlib import Path
from xml.sax.saxutils import escape
from zoneinfo import ZoneInfo

import pytest

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import format_time
from pondcast.files.contents import open_validated_file
from pondcast.files.options import FileOptions

INDIA = "Asia/Kolkata"
_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'


class ParsedFile:
    """`rows` are (pond, probe, time in the farm's zone, values), sorted."""

    def __init__(self, content, zone=INDIA, default_pond="p", **options):
        with tempfile.TemporaryDirectory() as directory:
            (path := Path(directory, "file")).write_bytes(encode_content(content))
            with open_validated_file(path, ZoneInfo(zone), FileOptions(**options), default_pond) as contents:
                self.report = contents.report
                self.readings = [
                    reading for chunk in contents.iter_chunks() for reading in chunk.iter_readings()
                ]
        self.readings.sort(key=lambda reading: (reading.pond or "", reading.probe, reading.time))
        self.rows = [(r.pond, r.probe, format_time(r.time, ZoneInfo(zone)), r.values) for r in self.readings]
        self.times = [time for _, _, time, _ in self.rows]
        self.values = [values for *_, values in self.rows]
        self.probes = [(pond, probe) for pond, probe, _, _ in self.rows]
        self.skipped = {skip.reason: (skip.count, skip.place) for skip in self.report.left_rows}


def get_parse_error(content, **options):
    with pytest.raises(InvalidInputError) as error:
        ParsedFile(content, **options)
    return str(error.value)


def build_timed_csv(*times, heading="time"):
    return f"{heading};do\n" + "".join(f"{time};{value}\n" for value, time in enumerate(times, 1))


def encode_content(content):
    return content.encode() if isinstance(content, str) else content


def build_workbook(sheets, hidden=(), merged=(), extra_members=None):
    """An .xlsx from {name: rows}. Rows may also be the sheet's XML."""
    entries = "".join(
        f'<sheet name="{name}" sheetId="{n}" r:id="r{n}" state="{"hidden" if name in hidden else "visible"}"/>'
        for n, name in enumerate(sheets, 1)
    )
    links = "".join(
        f'<Relationship Id="r{n}" Type="{_RELATIONS}/worksheet" Target="worksheets/sheet{n}.xml"/>'
        for n, _ in enumerate(sheets, 1)
    )
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    parts = {
        "_rels/.rels": f'<Relationships {_PACKAGE}><Relationship Id="r" Type="{_RELATIONS}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><sheets>{entries}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships {_PACKAGE}>{links}</Relationships>",
        "xl/styles.xml": f'<styleSheet {_MAIN}><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/>'
        '<xf numFmtId="21"/></cellXfs></styleSheet>',
    }
    for n, rows in enumerate(sheets.values(), 1):
        data = (
            rows if isinstance(rows, str) else "".join(_format_row(r, row) for r, row in enumerate(rows, 1))
        )
        parts[f"xl/worksheets/sheet{n}.xml"] = (
            f"<worksheet {_MAIN}><sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells></worksheet>"
        )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (parts | (extra_members or {})).items():
            archive.writestr(name, text)
    return buffer.getvalue()


def _format_row(number, values):
    cells = (
        _format_cell(f"{chr(65 + i)}{number}", value) for i, value in enumerate(values) if value is not None
    )
    return f'<row r="{number}">{"".join(cells)}</row>'


def _format_cell(reference, value):
    if isinstance(value, str):
        return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    if isinstance(value, datetime):
        days = (value - datetime.fromisoformat("1899-12-30")).total_seconds() / 86400
        return f'<c r="{reference}" s="1"><v>{days:.10f}</v></c>'
    if hasattr(value, "hour"):
        return f'<c r="{reference}" s="2"><v>{(value.hour * 60 + value.minute) / 1440:.10f}</v></c>'
    return f'<c r="{reference}"><v>{value}</v></c>'
