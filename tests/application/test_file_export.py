import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from pondcast.application import file_export
from pondcast.application.farms import create_farm, delete_farm
from pondcast.application.file_export import export_csv
from pondcast.application.file_import import import_file
from pondcast.domain.errors import NotFoundError
from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.reading import Reading
from pondcast.domain.times import DAY, HOUR, MINUTE, format_time, parse_time
from pondcast.files.options import FileOptions
from pondcast.store.repositories.readings_write import ReadingBatch, upsert_readings
from testkit.farm import START_TIME, build_context, load_stored_values, sqlite_only

BASE_TIME = START_TIME - 30 * DAY
NAMES = [
    "=1+1",
    "+7",
    "-7",
    "@sum",
    "'=x",
    "'a",
    'a,"b"',
    "a;=1+1",
    "＝1",
    "东塘",
    "a",
    "A",
    "7.0",
    "NA",
    "Total",
]


def store_readings(database, farm, readings):
    with database.begin() as connection:
        upsert_readings(connection, [ReadingBatch(farm.id, None, readings)])


def export_text(database, farm, *filters):
    return b"".join(export_csv(database, farm, *filters)).decode()


def parse_rows(text):
    return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(io.StringIO(text))]


def test_empty_farm_exports_importable_header(database, farm, tmp_path):
    text = export_text(database, farm)
    assert text == f"pond,probe,time,{','.join(QUANTITIES)},flags\n"
    (path := tmp_path / "empty.csv").write_text(text)
    assert import_file(database, farm, path, FileOptions(), START_TIME).readings == 0


def test_rows_contain_raw_values_and_flags(database, farm):
    oxygen = [Reading("7", "", BASE_TIME + n * MINUTE, {"do": do}) for n, do in enumerate([7.5, 1.0, 7.25])]
    oxygen[1].values["water_temp"] = 85.0
    store_readings(
        database,
        farm,
        [
            Reading(None, "", BASE_TIME, {"rain": 0.0}),
            *oxygen,
            Reading("7", "lab", BASE_TIME, {"tan": 0.3}, 5),
        ],
    )
    first, second, third = (format_time(BASE_TIME + n * MINUTE, farm.zone) for n in range(3))
    assert first.endswith("+05:30")
    assert parse_rows(export_text(database, farm)) == [
        {"pond": "7", "time": first, "do": "7.5"},
        {
            "pond": "7",
            "time": second,
            "do": "1.0",
            "water_temp": "85.0",
            "flags": "do:spike water_temp:sentinel",
        },
        {"pond": "7", "time": third, "do": "7.25"},
        {"pond": "7", "probe": "lab", "time": first, "tan": "0.3", "flags": "time:wrong_clock"},
        {"time": first, "rain": "0.0"},
    ]
    (row,) = parse_rows(export_text(database, farm, "7", BASE_TIME + MINUTE, BASE_TIME + 2 * MINUTE))
    assert row["flags"] == "do:spike water_temp:sentinel"
    with pytest.raises(NotFoundError):
        export_csv(database, farm, "8")


@sqlite_only
def test_flags_are_independent_of_page_size(database, farm, monkeypatch):
    oxygen = np.random.default_rng(0).choice([1.0, 7.0, 7.5], 250).tolist()
    store_readings(
        database,
        farm,
        [Reading("7", "", BASE_TIME + n * 1800, {"do": do, "ph": 8.0}) for n, do in enumerate(oxygen)],
    )
    expected = export_text(database, farm)
    assert all(flag in expected for flag in ("do:spike", "do:rate_of_change", "ph:flat_line"))
    monkeypatch.setattr(file_export, "PAGE_ROWS", 7)
    assert export_text(database, farm) == expected


@sqlite_only
def test_utc_offsets_follow_dst_transitions(database, farm):
    farm = replace(farm, timezone="America/Chicago")
    times = [parse_time("2025-11-02T00:30", farm.zone) + n * HOUR for n in range(-30, 30)]
    store_readings(database, farm, [Reading("7", "", time, {"do": 5.0}) for time in times])
    assert [row["time"] for row in parse_rows(export_text(database, farm))] == [
        format_time(time, farm.zone) for time in times
    ]


def test_export_round_trips_and_contains_no_formula(database, farm, tmp_path):
    random = np.random.default_rng(1)
    readings = [
        Reading(
            pond,
            probe,
            BASE_TIME + n,
            {"do": random.normal(5, 4), "tan": 1e-7, "turbidity": 1.234},
            n or None,
        )
        for n in range(2)
        for pond, probe in zip(NAMES, NAMES[::-1], strict=True)
    ]
    store_readings(
        database,
        farm,
        [
            *readings,
            Reading(None, "roof", BASE_TIME, {"pressure": 1.013}),
            Reading("a", "", BASE_TIME, {"nh3": 0.0}),
        ],
    )
    before, text = load_stored_values(database), export_text(database, farm)
    for separator in ",;":
        cells = [cell.strip() for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
        assert [
            cell for cell in cells if cell[:1] in tuple("=+-@＝") and not cell[1:].replace(".", "").isdigit()
        ] == []
    delete_farm(build_context(database, farm))
    farm = create_farm(database, farm)
    (path := tmp_path / "export.csv").write_text(text, encoding="utf-8")
    import_file(database, farm, path, FileOptions(), START_TIME)
    assert (load_stored_values(database), export_text(database, farm)) == (before, text)
