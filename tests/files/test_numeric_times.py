import pytest

from testkit.files import ParsedFile, build_timed_csv, get_parse_error


def build_csv(heading, cells):
    return build_timed_csv(*(f"2025-03-14;{cell}" for cell in cells.split()), heading=f"Date;{heading}")


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("Time", "6.00 6.25 6.50 6.75", "06:00 06:15 06:30 06:45"),
        ("Time", "6.00 6.50 7.00", "06:00 06:30 07:00"),
        ("Time", "6,5 7 7,5 8", "06:30 07:00 07:30 08:00"),
        ("Time", "6.17 6.33 6.50 6.67", "06:10 06:20 06:30 06:40"),
        ("Hour", "6.5 18.75", "06:30 18:45"),
        ("Time (decimal hours)", "6.50", "06:30"),
        ("Time", "6.30 6.50 16.15", "06:30 06:50 16:15"),
        ("Time", "6.3 7 16.45", "06:30 07:00 16:45"),
        ("Time (hh.mm)", "6.50", "06:50"),
        ("Time", "0.25 0.2708333 0.75", "06:00 06:30 18:00"),
        ("Time", "６．２５ 6.50 6.75", "06:15 06:30 06:45"),
        ("Time", "50000 51500 100000", "05:00 05:15 10:00"),
        ("Time", "0 6 22", "00:00 06:00 22:00"),
        ("Time", "0 15 45 100 2315", "00:00 00:15 00:45 01:00 23:15"),
        ("Time", "0 1500 220000 230000", "00:00 00:15 22:00 23:00"),
    ],
)
def test_numeric_time_format_is_detected_from_whole_column(heading, cells, expected):
    assert [time[11:16] for time in ParsedFile(build_csv(heading, cells)).times] == expected.split()


@pytest.mark.parametrize(("meaning", "expected"), [("time:hours", "06:30"), ("time:hh.mm", "06:50")])
def test_ambiguous_decimal_time_requires_option(meaning, expected):
    content = build_csv("Time", "6.50 18.00")
    message = get_parse_error(content)
    assert "decimal hours or hours.minutes, as in 6.50" in message and f"--column 2={meaning}" in message
    assert ParsedFile(content, columns=[f"2={meaning}"]).times[0][11:16] == expected


@pytest.mark.parametrize(("last", "expected"), [("6.75", ["06:30", "06:45"]), ("7.15", ["06:50", "07:15"])])
def test_decimal_time_in_date_cell(last, expected):
    parsed = ParsedFile(build_timed_csv("2025-03-14 6.50", f"2025-03-14 {last}"))
    assert [time[11:16] for time in parsed.times] == expected


def test_duration_column_is_not_a_time_of_day():
    assert ParsedFile(build_csv("Aeration time (h)", "6")).times == ["2025-03-14T00:00:00+05:30"]
