import json

import pytest
from typer.testing import CliRunner

from pondcast.cli import app
from pondcast.domain.errors import InvalidInputError
from testkit.farm import load_stored_values, sqlite_only
from tests.files.samples import MANUAL_LOG, UNKNOWN_OXYGEN_CSV


@pytest.fixture
def run_command(database, farm, tmp_path):
    (tmp_path / "log.csv").write_text(MANUAL_LOG, encoding="utf-8")

    def run_command(command):
        words = [str(tmp_path / word) if word == "log.csv" else word for word in command.split()]
        options = ["--farm", farm.name, "--data", str(database.data)]
        return CliRunner().invoke(app, [*words, *options], catch_exceptions=False).stdout

    return run_command


@sqlite_only
def test_import_error_names_file_line_and_option(run_command):
    with pytest.raises(InvalidInputError, match=r"cannot import log\.csv: line 2: .* --date-order dmy"):
        run_command("import log.csv --pond 7")


@sqlite_only
def test_import_prints_report_and_export_prints_rows(run_command):
    assert run_command("import log.csv --pond 7 --date-order dmy").splitlines() == [
        "file      text in utf-8 with commas",
        "columns   time from 'Date'",
        "          do from 'DO', assumed to be in mg/L",
        "          water_temp from 'Temp °F', converted from F to °C",
        "not used  'Notes'",
        "zone      Asia/Kolkata, the farm's",
        "dates     day first, given by --date-order",
        "ponds     7",
        "taken     2 rows, which give 2 readings",
        "span      2025-02-01T06:00:00+05:30 to 2025-02-02T06:00:00+05:30",
        "first     2025-02-01T06:00:00+05:30 do=3.5 water_temp=25",
        "left      rows of totals: 1, the first on line 4: 'Total,8,163'",
        "stored    2 added, 0 changed, 0 unchanged",
    ]
    _, row = run_command("export --pond 7 --from 2025-02-02").splitlines()
    assert row.startswith("7,,2025-02-02T06:00:00+05:30,4.5,,30.0,")


@sqlite_only
def test_dry_run_prints_json_and_stores_nothing(run_command, database):
    report = json.loads(
        run_command("import log.csv --pond 7 --date-order mdy --timezone UTC --dry-run --json")
    )
    assert (report["first"], report["stored"], load_stored_values(database)) == (
        "2025-01-02T11:30:00+05:30",
        None,
        {},
    )


@sqlite_only
@pytest.mark.parametrize(("options", "exit_code"), [([], 3), (["--json"], 3), (["--column", "3=skip"], 0)])
def test_unused_oxygen_column_sets_exit_status(database, farm, tmp_path, options, exit_code):
    (path := tmp_path / "log.csv").write_text(UNKNOWN_OXYGEN_CSV)
    arguments = ["import", str(path), "--pond", "7", "--farm", farm.name, "--data", str(database.data)]
    result = CliRunner().invoke(app, arguments + options)
    assert (result.exit_code, "'Oxygen east' may contain oxygen" in result.stderr) == (
        exit_code,
        bool(exit_code),
    )
    assert list(load_stored_values(database).values()) == [{"ph": 7.5}]
