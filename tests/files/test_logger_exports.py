"""Real logger exports, if present, and invented files in the same formats."""

from datetime import datetime
from pathlib import Path

import pytest

from testkit.files import ParsedFile, build_workbook, get_parse_error
from tests.files.samples import LOGGER_EXPORTS

EXPORTS = Path(__file__).parents[3] / "shared" / "data" / "exports"


@pytest.mark.parametrize("name", LOGGER_EXPORTS)
def test_logger_formats_are_parsed(name):
    assert ParsedFile(LOGGER_EXPORTS[name]).rows == [
        ("p", "", "2025-03-14T18:30:00+05:30", {"do": 4.5, "water_temp": 25})
    ]


def test_report_names_selected_oxygen_column():
    raw, adjusted = ParsedFile(LOGGER_EXPORTS["hobo.csv"]).report.columns[1:3]
    assert (raw.taken_as, adjusted.taken_as) == ("do", None)
    assert "do is taken from 'DO conc" in adjusted.detail


def test_thingspeak_error_names_both_causes():
    message = get_parse_error("created_at,entry_id,field1,status\n2025-03-14T06:00:00-03:00,1,26,5,\n")
    assert "no heading names a known quantity" in message and "decimal commas shift the columns" in message


def test_event_rows_are_skipped_and_reported():
    assert ParsedFile(LOGGER_EXPORTS["hobo-events.csv"]).skipped == {"rows with no reading": (1, "line 3")}


def test_export_with_saturation_only():
    content = (
        '"Time shown in UTC"\n"Date Time","% Saturation O₂ (% sat)"\n"2025-03-14 13:00:00.000","114.5"\n'
    )
    assert ParsedFile(content).rows == [("p", "", "2025-03-14T18:30:00+05:30", {"do_pct": 114.5})]


def test_workbook_duplicates_are_merged_and_impossible_values_kept():
    first, second = ["2025-03-14T13:00:00.000Z", 4.5, 7], ["2025-03-14T13:01:00.000Z", 70, 60]
    parsed = ParsedFile(
        build_workbook({"水質": [["輸入時間", "溶氧(mg/L)", "酸鹼值"], first, first, second]})
    )
    assert (parsed.report.rows, parsed.values) == (3, [{"do": 4.5, "ph": 7}, {"do": 70, "ph": 60}])


def test_station_export_without_year_is_rejected():
    assert "has no year" in get_parse_error(
        "断面名称,监测时间,水温(℃),溶解氧(mg/L)\n东湖,03-14 18:30,25,4.5\n"
    )


def read_real_export(name):
    if not EXPORTS.is_dir():
        pytest.skip("the real exports are not in ../shared/data/exports")
    return (EXPORTS / name).read_bytes()


@pytest.mark.parametrize(
    ("name", "rows", "first", "values"),
    [
        ("hobo.csv", 5017, "2018-10-11T17:01-04:00", {"do": 9.37, "water_temp": 15.72}),
        ("hobo-events.csv", 23, "2019-05-27T16:00Z", {"do": 11.33}),
        ("minidot.txt", 49, "2019-12-13T15:17Z", {"do": 9.654, "water_temp": 14.287}),
        (
            "korexo-utf16.csv",
            1149,
            "2021-09-08T11:48:37-04:00",
            {"do": 5.46, "ph": 6.95, "water_temp": 21.086},
        ),
        ("hydrovu-percent.csv", 255, "2023-08-15T21:32Z", {"do_pct": 114.515}),
        ("monitor-ist.csv", 1499, "2025-11-29T16:15:01+05:30", {"do": 11.71}),
    ],
)
def test_real_exports(name, rows, first, values):
    parsed = ParsedFile(read_real_export(name), "America/New_York")
    assert parsed.report.rows == len(parsed.readings) == rows
    assert parsed.readings[0].time == datetime.fromisoformat(first).timestamp()
    assert {name: parsed.values[0][name] for name in values} == pytest.approx(values, abs=1e-3)
    assert [count for count, _ in parsed.skipped.values()] == ([4] if name == "hobo-events.csv" else [])


def test_real_workbook():
    parsed = ParsedFile(read_real_export("farm-dirty.xlsx"), "UTC")
    assert (parsed.report.rows, len(parsed.readings)) == (19242, 18779)
    assert parsed.rows[1][2:] == ("2021-04-28T12:01:34+00:00", {"water_temp": 22.24, "do": 6.91, "ph": 7.96})
    assert max(values["do"] for values in parsed.values) > 60


@pytest.mark.parametrize(
    ("name", "cause"),
    [("thingspeak-shifted.csv", "decimal commas shift the columns"), ("station-no-year.csv", "has no year")],
)
def test_invalid_real_exports_are_rejected(name, cause):
    assert cause in get_parse_error(read_real_export(name))
