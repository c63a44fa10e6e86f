import random
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pondcast.application import file_import
from pondcast.application.farms import create_farm, delete_farm
from pondcast.application.file_import import WriteCounts, import_file
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.farms import Farm
from pondcast.domain.times import DAY, HOUR, format_time
from pondcast.files import external_sort, tokenizer
from pondcast.files.options import FileOptions
from pondcast.store import schema
from pondcast.store.repositories.farms import PONDS, PROBES
from testkit.farm import START_TIME, build_context, load_stored_values, sqlite_only

BASE_TIME = START_TIME - 3 * DAY


@pytest.fixture
def import_rows(database, farm, tmp_path):
    def import_rows(*rows, header="pond,time,do", replace=False, dry_run=False, **options):
        (path := tmp_path / "file.csv").write_text("\n".join([header, *rows, ""]))
        return import_file(
            database, farm, path, FileOptions(**options), START_TIME, replace=replace, dry_run=dry_run
        )

    return import_rows


@pytest.fixture
def small_batches(monkeypatch):
    for module, name in (
        (tokenizer, "BLOCK_CHARACTERS"),
        (external_sort, "RUN_CELLS"),
        (external_sort, "INDEX_STRIDE"),
        (file_import, "MERGE_ROWS"),
    ):
        monkeypatch.setattr(module, name, 4)
    monkeypatch.setattr(file_import, "APPEND_ROWS", 3)


def dump_tables(database):
    with database.connect() as connection:
        tables = (schema.readings, schema.displaced, schema.probes)
        return [sorted(map(repr, connection.execute(table.select()))) for table in tables]


@pytest.mark.parametrize("replace", [False, True])
def test_import_is_idempotent(import_rows, database, replace):
    rows = [
        f"7,{BASE_TIME},5",
        f"7,{BASE_TIME},5",
        f"7,{BASE_TIME + 60},6",
        f"7,{BASE_TIME + 60},4",
        f"8,{BASE_TIME},7",
    ]
    report = import_rows(*rows, replace=replace)
    assert (report.file.rows, report.readings, report.repeats, report.conflicts) == (5, 3, 2, 1)
    assert report.stored == WriteCounts(added=3)
    assert load_stored_values(database) == {
        ("7", "", BASE_TIME): {"do": 5},
        ("7", "", BASE_TIME + 60): {"do": 4},
        ("8", "", BASE_TIME): {"do": 7},
    }
    before = dump_tables(database)
    assert import_rows(*rows, replace=replace).stored == WriteCounts(unchanged=3)
    assert dump_tables(database) == before


def test_only_replace_raises_a_stored_value(import_rows, database):
    import_rows(f"7,{BASE_TIME},2,7.5", header="pond,time,do,ph")
    report = import_rows(f"7,{BASE_TIME},6")
    assert report.stored == WriteCounts(unchanged=1, differing=1)
    assert load_stored_values(database) == {("7", "", BASE_TIME): {"do": 2, "ph": 7.5}}
    assert import_rows(f"7,{BASE_TIME},6", replace=True).stored == WriteCounts(changed=1)
    assert load_stored_values(database) == {("7", "", BASE_TIME): {"do": 6, "ph": 7.5}}


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("pair", [(3, 6), (6, 3)])
def test_conflicts_are_resolved_across_batches(import_rows, database, small_batches, replace, pair):
    between = [f"7,{BASE_TIME + n},5" for n in range(-10, 10) if n]
    import_rows(f"7,{BASE_TIME},{pair[0]}", *between, f"7,{BASE_TIME},{pair[1]}", replace=replace)
    assert load_stored_values(database) == {
        ("7", "", BASE_TIME + n): {"do": 5 if n else 3} for n in range(-10, 10)
    }


def test_probe_summary_is_equal_for_append_and_merge(import_rows, database, small_batches):
    rows = [f"{BASE_TIME + n},{n},{7 if n < 5 else ''}" for n in range(9)]
    import_rows(*rows, header="time,do,ph", pond="appended")
    for part in (rows[::2], rows):
        import_rows(*part, header="time,do,ph", pond="merged")
    with database.connect() as connection:
        summaries = [
            (p.first_time, p.last_time, p.newest, p.last_do, p.row_count)
            for p in PROBES.list_rows(connection)
        ]
    assert summaries == [(BASE_TIME, BASE_TIME + 8, {"do": BASE_TIME + 8, "ph": BASE_TIME + 4}, 8, 9)] * 2


@sqlite_only
def test_error_on_last_line_stores_nothing(import_rows, database, small_batches):
    with pytest.raises(InvalidInputError, match="line 22: the row names no pond"):
        import_rows(*(f"7,{BASE_TIME + n},5" for n in range(20)), f",{BASE_TIME},5")
    assert dump_tables(database) == [[], [], []]


@sqlite_only
def test_file_exceeding_pond_limit_stores_nothing(import_rows, database, monkeypatch):
    monkeypatch.setattr(file_import, "MAX_PONDS", 2)
    import_rows(f"1,{BASE_TIME},5")
    with pytest.raises(InvalidInputError, match="a farm has at most"):
        import_rows(f"1,{BASE_TIME + 1},5", f"2,{BASE_TIME},5", f"3,{BASE_TIME},5")
    assert len(load_stored_values(database)) == 1


@sqlite_only
def test_dry_run_previews_and_stores_nothing(import_rows, database, farm):
    report = import_rows(
        *(f"7,{BASE_TIME + n},{70 if n == 8 else n}" for n in range(8, -1, -1)), dry_run=True
    )
    assert [row.values["do"] for row in report.preview] == [0, 1, 2, 3, 4]
    assert (report.first, report.last) == (
        format_time(BASE_TIME, farm.zone),
        format_time(BASE_TIME + 8, farm.zone),
    )
    assert (report.ponds, report.flagged, report.stored) == (["7"], {"do": 1}, None)
    assert dump_tables(database) == [[], [], []]


@sqlite_only
def test_rows_outside_time_range_are_skipped_and_reported(import_rows, database):
    invalid_rows = ["7,1970-01-01 00:00,5", "7,2000-01-01 00:15,5", f"7,{START_TIME + HOUR},5"]
    skipped = import_rows(*invalid_rows, f"7,{BASE_TIME},5").file.left_rows
    assert [(skip.reason, skip.count, skip.place) for skip in skipped] == [
        ("rows dated before 2005", 2, "line 2"),
        ("rows dated in the future", 1, "line 4"),
    ]
    assert list(load_stored_values(database)) == [("7", "", BASE_TIME)]
    with pytest.raises(InvalidInputError, match="no row gives a reading"):
        import_rows(*invalid_rows)


@sqlite_only
def test_existing_pond_keeps_its_spelling(import_rows, database):
    import_rows(f"North,{BASE_TIME},5")
    assert import_rows(f"NORTH,{BASE_TIME + 1},5").ponds == ["North"]
    with database.connect() as connection:
        assert [pond.name for pond in PONDS.list_rows(connection)] == ["North"]


def test_only_current_low_raises_alert(import_rows, harness):
    import_rows(*(f"7,{START_TIME - hours * HOUR},{0.5 + hours % 5 / 10}" for hours in range(3, 48)))
    harness.advance_minutes(10, every=5)
    assert harness.list_alerts() == []
    import_rows(f"7,{START_TIME},0.5")
    harness.run_until_idle()
    assert [alert.kind for alert in harness.list_alerts()] == ["low_do"]


@sqlite_only
def test_long_import_pauses_between_transactions(import_rows, database, small_batches, monkeypatch):
    row_counts = []

    def write_concurrently(_):
        with database.begin():
            row_counts.append(len(load_stored_values(database)))

    monkeypatch.setattr(file_import, "_WRITE_SECONDS", -1)
    monkeypatch.setattr(file_import, "sleep", write_concurrently)
    import_rows(*(f"7,{BASE_TIME + n},5" for n in range(12)))
    assert (
        len(row_counts) >= 4
        and max(b - a for a, b in zip(row_counts, [*row_counts[1:], 12], strict=True)) <= 3
    )


@sqlite_only
def test_second_import_waits_for_lock(import_rows, database, monkeypatch):
    first, stored_while_waiting = database.create_lock("import"), []

    def release_first_lock(_):
        stored_while_waiting.append(load_stored_values(database))
        first.release()

    assert first.try_acquire()
    monkeypatch.setattr(file_import, "sleep", release_first_lock)
    assert import_rows(f"7,{BASE_TIME},5").stored == WriteCounts(added=1)
    assert stored_while_waiting[0] == {}
    assert first.try_acquire()
    first.release()


ROW = st.tuples(
    st.sampled_from("78"),
    st.integers(START_TIME - 5, START_TIME),
    st.sampled_from(["", "0", "3.5", "6", "70"]),
    st.sampled_from(["0", "27", "85"]),
)


@sqlite_only
@settings(max_examples=30)
@given(rows=st.lists(ROW, min_size=1, max_size=15), seed=st.integers())
def test_stored_values_are_independent_of_order_split_and_duplicates(database, rows, seed):
    def import_into_new_farm(*files):
        farm = create_farm(database, Farm("delta", 16.7, 81.1, "Asia/Kolkata"))
        with tempfile.TemporaryDirectory() as directory:
            for index, part in enumerate(files):
                lines = ["pond,time,do,temp", *(",".join(map(str, row)) for row in part)]
                (path := Path(directory, str(index))).write_text("\n".join(lines))
                import_file(database, farm, path, FileOptions(), START_TIME)
        stored = load_stored_values(database)
        delete_farm(build_context(database, farm))
        return stored

    generator = random.Random(seed)
    shuffled = generator.sample(rows + generator.choices(rows, k=3), len(rows) + 3)
    split, expected = generator.randrange(1, len(shuffled)), import_into_new_farm(rows)
    with (
        patch.object(tokenizer, "BLOCK_CHARACTERS", 1),
        patch.multiple(external_sort, RUN_CELLS=9, INDEX_STRIDE=2),
    ):
        assert import_into_new_farm(shuffled[split:], shuffled[:split], shuffled[:2]) == expected
