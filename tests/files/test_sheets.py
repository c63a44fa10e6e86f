import io
import zipfile
from datetime import datetime, time

from pondcast.files import sheets
from testkit.files import ParsedFile, build_workbook, get_parse_error


def build_sheet(*days):
    return [["Time", "DO"], *([datetime.fromisoformat(f"2025-03-{day:02} 06:10"), day] for day in days)]


def test_date_cells_merged_cells_and_text_numbers():
    rows = [
        ["Farm build_sheet"],
        [],
        [None, "Pond", "Date", "Time", "DO", "Turbidity"],
        [None, 7, datetime.fromisoformat("2025-03-14"), time(6, 10), "3,5", 1.234],
        [None, None, None, time(18, 20), 9, None],
    ]
    assert ParsedFile(build_workbook({"Log": rows}, merged=["B4:B5", "C4:C5"])).rows == [
        ("7", "", "2025-03-14T06:10:00+05:30", {"do": 3.5, "turbidity": 1.234}),
        ("7", "", "2025-03-14T18:20:00+05:30", {"do": 9}),
    ]


def test_consecutive_sheets_form_one_series():
    book = {
        "Notes": [["Ask Ravi"]],
        "Week 1": build_sheet(1, 2),
        "Week 2": build_sheet(8, 9),
        "Old": build_sheet(20),
        "Empty": [],
    }
    parsed = ParsedFile(build_workbook(book, hidden=["Old"]))
    assert [values["do"] for values in parsed.values] == [1, 2, 8, 9]
    assert parsed.times[0] == "2025-03-01T06:10:00+05:30"
    assert parsed.report.format == "workbook: Week 1, Week 2"
    assert parsed.report.notes[0].startswith("sheet 'Notes' was skipped")


def test_overlapping_sheets_are_never_merged():
    book = build_workbook({"East": build_sheet(1, 3), "West": build_sheet(2, 4, 1)})
    assert "sheets 'East' and 'West' both contain do" in get_parse_error(book)
    assert len(ParsedFile(book, sheet="west").rows) == 3
    assert "East, West" in get_parse_error(book, sheet="North")
    assert ParsedFile(build_workbook({"Pond 1": build_sheet(1), "Pond 2": build_sheet(1)})).probes == [
        ("1", ""),
        ("2", ""),
    ]
    assert "both contain do" in get_parse_error(
        build_workbook({"East": build_sheet(1), "West": build_sheet(1)})
    )


def test_percentage_stored_as_fraction_is_rejected():
    book = build_workbook({"Log": [["Time", "DO %"], [datetime.fromisoformat("2025-03-14 06:00"), 0.85]]})
    message = get_parse_error(book)
    assert message.startswith("row 2 of sheet 'Log': '0.85'") and "--column 2=do_pct:100" in message
    assert ParsedFile(book, columns=["2=do_pct:100"]).values == [{"do_pct": 85}]


def test_partly_swapped_dates_are_rejected():
    """Opened with the opposite date order, 12/03 became 3 December, and 13/03 stayed text."""
    rows = [
        ["Time", "DO"],
        [datetime.fromisoformat("2025-11-03 06:00"), 4],
        [datetime.fromisoformat("2025-12-03 06:00"), 5],
        ["13/03/2025 06:00", 6],
    ]
    assert "swapped" in get_parse_error(build_workbook({"Log": rows}))
    rows[1][0], rows[2][0] = (
        datetime.fromisoformat("2025-03-11 06:00"),
        datetime.fromisoformat("2025-03-12 06:00"),
    )
    assert len(ParsedFile(build_workbook({"Log": rows})).rows) == 3


def test_zip_bomb_is_rejected_before_parsing(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(sheets.subprocess, "run", None)
    assert "unpacks to 4 MiB" in get_parse_error(
        build_workbook({"Log": build_sheet(1)}, extra_members={"xl/big.xml": " " * 2**22})
    )


def test_distant_cells_cannot_exhaust_memory():
    far_apart = '<row r="1"><c r="A1"><v>1</v></c></row><row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    assert "cannot be read as a workbook" in get_parse_error(build_workbook({"Log": far_apart}))


def test_corrupt_workbook_is_rejected():
    assert "cannot be read as a workbook" in get_parse_error(build_workbook({"Log": build_sheet(1)})[:300])


def test_ods_workbook():
    rows = [
        [("string", "string-value", "time"), ("string", "string-value", "do")],
        [("date", "date-value", "2025-03-14T06:30:00"), ("float", "value", 3.5)],
    ]
    cell = '<table:table-cell office:value-type="{}" office:{}="{}"/>'
    table = "".join(
        f"<table:table-row>{''.join(cell.format(*fields) for fields in row)}</table:table-row>"
        for row in rows
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="Log">{table}</table:table>')
    assert ParsedFile(buffer.getvalue()).rows == [("p", "", "2025-03-14T06:30:00+05:30", {"do": 3.5})]
