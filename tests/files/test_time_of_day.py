"""Manual logs: a few measurements a day, with repeated cells left empty."""

import pytest

from testkit.files import ParsedFile, get_parse_error

DAY = "2025-03-14"


def parse_rows(content, **options):
    return [(pond, time[8:16], values) for pond, _, time, values in ParsedFile(content, **options).rows]


@pytest.mark.parametrize(
    "content",
    [
        f"Date,DO AM,DO PM,pH (a.m.),pH (p.m.)\n{DAY},3,9,7,8",
        f"Date,Morning DO,Evening DO,Morning pH,Evening pH\n{DAY},3,9,7,8",
        f"Date,DO (6 AM),DO (4.00 PM),pH 06:00,pH at 16:00\n{DAY},3,9,7,8",
        f"日期,早上溶氧,下午溶氧,早上pH,下午pH\n{DAY},3,9,7,8",
        f"Date,DO (mg/L),,pH,\n,AM,PM,AM,PM\n{DAY},3,9,7,8",
        f",06:00,,16:00,\nDate,DO,pH,DO,pH\n{DAY},3,7,9,8",
        f"Date,Shift,DO,pH\n{DAY},Morning,3,7\n{DAY},Evening,9,8",
        f"Tanggal,Waktu,DO,pH\n{DAY},pagi,3,7\n,sore,9,8",
    ],
)
def test_time_of_day_is_read_from_heading_or_cell(content):
    assert parse_rows(content) == [
        ("p", "14T06:00", {"do": 3, "ph": 7}),
        ("p", "14T16:00", {"do": 9, "ph": 8}),
    ]
    assert any("06:00" in column.detail for column in ParsedFile(content).report.columns)


def test_column_option_sets_time_of_day():
    content = f"Date,DO AM,DO PM\n{DAY},3,9"
    assert parse_rows(content, columns=["DO AM=do@7 at 04:30"]) == [
        ("7", "14T04:30", {"do": 3}),
        ("p", "14T16:00", {"do": 9}),
    ]
    assert ParsedFile(content).report.rows == 1


def test_time_is_forward_filled_for_ponds_but_not_totals():
    content = f"Date,Time,Pond,DO\n{DAY},06:00,A,3\n,,B,4\n,,Average,3.5\n,15:00,A,8\n,,B,9\n"
    assert parse_rows(content) == [
        ("A", "14T06:00", {"do": 3}),
        ("A", "14T15:00", {"do": 8}),
        ("B", "14T06:00", {"do": 4}),
        ("B", "14T15:00", {"do": 9}),
    ]


def test_single_missing_time_is_not_forward_filled():
    rows = [f"{DAY} 06:{minute:02},{pond},5" for minute in range(10) for pond in "AB"]
    parsed = ParsedFile("\n".join(["time,pond,do", *rows, ",C,5"]))
    assert parsed.skipped == {"rows with no readable time": (1, "line 22")}


def test_entry_date_in_time_column_is_ignored():
    content = f"Date,Time,DO\n{DAY},2025-04-01 06:00:00,3\n2025-03-15,2025-04-01 07:00:00,4\n"
    assert parse_rows(content) == [("p", "14T06:00", {"do": 3}), ("p", "15T07:00", {"do": 4})]


def test_12_hour_clock_without_meridiem_is_rejected():
    rows = "".join(f"{DAY},{(hour - 1) % 12 + 1}:00,{hour}\n" for hour in range(24))
    assert "12-hour clock without AM or PM" in get_parse_error(f"date,time,do\n{rows}")
