import pytest

from pondcast.files import tokenizer
from testkit.files import ParsedFile, build_timed_csv, build_workbook, get_parse_error

CHICAGO = "America/Chicago"


@pytest.mark.parametrize(
    "text",
    [
        "2025-03-14T18:30:00+05:30",
        "2025-03-14 13:00:00.000Z",
        "2025-03-14 08:00:00 -0500",
        "2025-03-14 13:00 UTC",
        "2025-03-14 09:00 EDT",
        "2025-03-14T21:00+08",
        "2025/3/14 18:30",
        "2025.03.14 18.30.00",
        "2025-03-14_18-30-00",
        "14/03/2025 18:30",
        "14.3.2025, 18h30",
        "3/14/2025 6:30:00 PM",
        "03/14/25 06:30 p.m.",
        "18:30 14-03-2025",
        "14-Mar-25 18:30",
        "14 MARCH 2025 18:30",
        "Friday, March 14th, 2025 at 6:30pm",
        "Fri Mar 14 13:00:00 UTC 2025",
        "Fri Mar 14 2025 18:30:00 GMT+0530 (India Standard Time)",
        "Fri, 14 Mar 2025 13:00:00 GMT",
        "2025年3月14日 18时30分",
        "2025/3/14 下午 06:30:00",
        "20250314T183000",
        "20250314183000",
        "202503141830",
        "1741957200",
        "1741957200.25",
        "1741957200000",
        "1741957200000000000",
        "45730.7708333333",
    ],
)
def test_timestamp_formats(text):
    assert ParsedFile(build_timed_csv(text)).times == ["2025-03-14T18:30:00+05:30"]


@pytest.mark.parametrize(
    ("heading", "text"),
    [
        ("Date;Time", "2025-03-14;18:30"),
        ("Time;Date", "6:30 PM;14/03/2025"),
        ("Date;Time", "2025-03-14 00:00:00;18:30:00"),
        ("Date;Time", "20250314;1830"),
        ("Date;Time", "45730;18:30"),
        ("Date;Time;AM/PM", "2025-03-14;6:30;PM"),
        ("日期;时间", "2025年3月14日;18:30"),
        ("Tag;Uhr", "14.03.2025;18:30"),
        ("Year;Month;Day;Hour;Minute", "2025;3;14;18;30"),
        ("Year;Month;Day;Time", "2025;3;14;18:30"),
        ("Date;Hour;Min", "2025-03-14;18;30"),
        ("datetime;tz_cd", "2025-03-14 08:00;EST"),
        ("Upload time;Sample time", "2025-03-15 09:00;2025-03-14 18:30"),
        ("Upload time;Date;Time", "2025-03-15 09:00;2025-03-14;18:30"),
        ("Time (local);Time (UTC)", "2025-03-14 08:00;2025-03-14 13:00"),
        ("Elapsed time;Date;Time", "00:15:00;2025-03-14;18:30"),
        ("Date Time, GMT-04:00", "2025-03-14 09:00"),
        ("Time (UTC+5.5)", "2025-03-14 18:30"),
        ("timestamp_utc", "2025-03-14 13:00"),
        ("Time (Asia/Shanghai)", "2025-03-14 21:00"),
        ("Time (Eastern Standard Time)", "2025-03-14 08:00"),
        ("Last time", "2025-03-14 18:30"),
        ("Time zone: UTC+8\ntime", "2025-03-14 21:00"),
        ("Exported 2025-04-01 09:00 UTC\ntime", "2025-03-14 18:30"),
    ],
)
def test_time_columns_and_zone_are_detected(heading, text):
    assert ParsedFile(build_timed_csv(text, heading=heading)).times == ["2025-03-14T18:30:00+05:30"]


def test_midnight_and_noon():
    parsed = ParsedFile(
        build_timed_csv("2025-03-14 12:05 AM", "2025-03-14 12:05 PM", "2025-03-14 24:00", "2025-03-16")
    )
    assert [time[8:16] for time in parsed.times] == ["14T00:05", "14T12:05", "15T00:00", "16T00:00"]


@pytest.mark.parametrize(
    ("heading", "text", "message"),
    [
        ("time", "04-01 08:00", "line 2: '04-01 08:00' has no year"),
        ("time", "18:30", "line 2: '18:30' is not a date and time"),
        ("time", "1.74196E+09", "is not a date and time"),
        ("time", "2025-03-14 25:00", "is not a date and time"),
        ("time", "2025-03-14 18:30 XYZ", "is not a date and time"),
        ("Time (sec)", "15", "is not a date and time"),
        ("Date;Time", "2025-03-14;after rain", "'2025-03-14 after rain' is not a date and time"),
    ],
)
def test_invalid_time_is_rejected(heading, text, message):
    assert message in get_parse_error(build_timed_csv(text, heading=heading))


def test_missing_time_of_day_is_not_midnight():
    parsed = ParsedFile(
        build_timed_csv(
            *(f"2025-03-14;{clock}" for clock in ("6:00", "", "8:00", "9:00")), heading="date;time"
        )
    )
    assert (len(parsed.rows), parsed.skipped) == (3, {"rows with no readable time": (1, "line 3")})


def test_ambiguous_zone_abbreviation_needs_farm_zone_or_option():
    content = build_timed_csv("2025-01-14 08:00", heading="Time (CST)")
    assert ParsedFile(content, "Asia/Shanghai").times == ["2025-01-14T08:00:00+08:00"]
    assert ParsedFile(content, CHICAGO).times == ["2025-01-14T08:00:00-06:00"]
    assert "--file-timezone" in get_parse_error(content)
    assert ParsedFile(content, timezone="+08:00").times == ["2025-01-14T05:30:00+05:30"]
    assert "unknown time zone" in get_parse_error(content, timezone="Mars")


DST_END_TIMES = ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]


@pytest.mark.parametrize("block_size", [tokenizer.BLOCK_CHARACTERS, 1], ids=["one block", "line by line"])
@pytest.mark.parametrize(
    "order", [range(6), range(5, -1, -1), [0, 1, 3, 2, 4, 5]], ids=["old", "new", "sorted"]
)
def test_repeated_dst_hour_loses_no_reading(order, block_size, monkeypatch):
    monkeypatch.setattr(tokenizer, "BLOCK_CHARACTERS", block_size)
    rows = [f"{pond},2025-11-02 {DST_END_TIMES[n]},{n}" for n in order for pond in "ab"]
    parsed = ParsedFile("\n".join(["pond,time,do", *rows]), CHICAGO)
    assert [values["do"] for values in parsed.values] == [0, 1, 2, 3, 4, 5] * 2
    assert [time[-6:] for time in parsed.times[:6]] == ["-05:00"] * 3 + ["-06:00"] * 3


def test_nonexistent_local_time_suggests_standard_offset():
    content = build_timed_csv("2025-03-09 01:30", "2025-03-09 02:30", "2025-03-09 03:30")
    message = get_parse_error(content, zone=CHICAGO)
    assert message.startswith("line 3: '2025-03-09 02:30'") and "--file-timezone=-06:00" in message
    assert [time[11:] for time in ParsedFile(content, CHICAGO, timezone="-06:00").times] == [
        "01:30:00-06:00",
        "03:30:00-05:00",
        "04:30:00-05:00",
    ]


@pytest.mark.parametrize(
    ("heading", "text"),
    [
        ("time", "2025-03-14 18"),
        ("time", "2025-03-14T18"),
        ("time", "14/03/2025 18"),
        ("time", "2025-03-14T18+05:30"),
        ("time", "2025031418"),
        ("Date (DDMMYY);Time", "140325;180000"),
        ("Year;Month;Day;Hour", "2025;3;14;18"),
    ],
)
def test_hour_without_minutes_and_compact_dates(heading, text):
    assert ParsedFile(build_timed_csv(text, heading=heading)).times == ["2025-03-14T18:00:00+05:30"]


@pytest.mark.parametrize(
    "content",
    [
        "Time,DO\n2025-03-14,\n18:00,5\n23:00,4\n2025-03-15,\n06:00,3\n",
        "Date: 14/03/2025\nTime,DO\n18:00,5\n23:00,4\n\nDate: 15/03/2025\nTime,DO\n06:00,3\n",
        "Date,March 14 2025\nPrinted,2025-04-01\nTime,DO\n18:00,5\n23:00,4\nMarch 15 2025\n06:00,3\n",
        build_workbook(
            {
                "2025-03-14": [["Time", "DO"], ["18:00", 5], ["23:00", 4]],
                "2025-03-15": [["Time", "DO"], ["06:00", 3]],
            }
        ),
    ],
    ids=["date rows", "titles", "month names", "sheet names"],
)
def test_date_above_rows_applies_to_them(content):
    assert [time[8:16] for time in ParsedFile(content).times] == ["14T18:00", "14T23:00", "15T06:00"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Date: 2025-03-14\nTime,DO\n23:00,5\n00:00,4\n", "line 4: '2025-03-14 00:00' is earlier than"),
        ("Export date: 2025-03-14\nTime,DO\n23:00,5\n", "'23:00' is not a date and time"),
        ("Date: 2025-03-14\nDate,Time,DO\n03-15,23:00,5\n", "has no year"),
    ],
)
def test_date_above_rows_is_not_applied_to_other_days(content, message):
    assert message in get_parse_error(content)
