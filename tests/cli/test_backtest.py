import csv
import json
import subprocess
import sys
from collections.abc import Mapping
from datetime import UTC
from pathlib import Path
from xml.etree import ElementTree
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import typer
from typer.testing import CliRunner, Result

from pondcast.cli.backtest import run_backtest
from pondcast.domain.errors import PondcastError
from pondcast.domain.readings.series import Series
from pondcast.domain.times import DAY, HOUR, format_time
from pondcast.models import run
from pondcast.models.catalog import CATALOG
from testkit.histories import (
    NOW,
    SITE,
    assert_valid_forecasts,
    build_farm_history,
    drop_quantities,
)

ZONE = ZoneInfo(SITE.timezone)
START = NOW - 2 * DAY
FARM = drop_quantities(build_farm_history(days=6, samples=14), "cod_mn")
SHARED = Path(__file__).parents[3] / "shared"
APP = typer.Typer()
APP.command()(run_backtest)


def write_readings(path: Path, ponds: Mapping[str, Series]) -> None:
    names = list(next(iter(ponds.values())).values)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["pond", "time", *names])
        for pond, series in ponds.items():
            for row, time in enumerate(series.times):
                writer.writerow(
                    [pond, format_time(time, ZONE), *(series.values[name][row] for name in names)]
                )


@pytest.fixture(autouse=True)
def input_files(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    write_readings(Path("readings.csv"), {name: pond.sensors for name, pond in FARM.ponds.items()})
    write_readings(Path("samples.csv"), {name: pond.lab for name, pond in FARM.ponds.items()})
    write_readings(Path("weather.csv"), {"": FARM.weather})


def invoke_backtest(options: str, readings: object = "readings.csv") -> Result:
    """If an option is given twice, the later value applies."""
    site_options = f"--latitude {SITE.latitude} --longitude {SITE.longitude} --timezone {SITE.timezone}"
    arguments = f"{site_options} --from {format_time(START, ZONE)} --out out.csv {options}".split()
    return CliRunner().invoke(APP, [str(readings), *arguments], catch_exceptions=False)


def read_output() -> list[dict[str, str]]:
    with Path("out.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def parse_table(result: Result) -> dict[tuple[str, str], list[str]]:
    return {(cells[0], cells[1]): cells[2:] for cells in map(str.split, result.stdout.splitlines()[1:])}


def test_output_matches_service_forecast_and_is_scored_against_yesterday() -> None:
    result = invoke_backtest(
        "--model elm --weather weather.csv --every 6h --data nowhere --database postgresql://none"
    )

    rows = read_output()
    assert len(rows) == 9 * 2 * 24
    later = START + DAY + 6 * HOUR
    expected = assert_valid_forecasts(
        run.compute_forecasts("elm", run.train_model("elm", FARM, START + DAY), FARM, later), later
    )[0]
    actual = [row for row in rows if (row["pond"], row["origin"]) == ("0", format_time(later, ZONE))]
    assert [row["time"] for row in actual] == [format_time(time, ZONE) for time in expected.times]
    np.testing.assert_allclose([float(row["q50"]) for row in actual], expected.quantiles[:, 1], atol=1e-4)
    assert list(parse_table(result)) == [("water_temp", "elm"), ("water_temp", "yesterday")]
    assert "origin 9 of 9" in result.stderr
    assert not Path("nowhere").exists()


def test_table_mae_matches_input_file() -> None:
    result = invoke_backtest(f"--model yesterday --compare elm --to {format_time(START, ZONE)}")

    changes = [
        pond.sensors.values["do"][-48:-24] - pond.sensors.values["do"][-72:-48]
        for pond in FARM.ponds.values()
    ]
    count, mae, *_, ratio = parse_table(result)["do", "yesterday"]
    assert (count, mae, ratio) == ("2", f"{np.abs(changes).mean():.3f}", "1.000")
    assert ("water_temp", "elm") in parse_table(result)
    assert {row["model"] for row in read_output()} == {"yesterday"}


def test_default_uses_first_served_model_per_metric() -> None:
    invoke_backtest(f"--to {format_time(START, ZONE)}")

    served = [entry for entry in reversed(CATALOG.values()) if entry.served and not entry.sampled]
    expected = {metric: entry.name for entry in served for metric in entry.metrics}
    assert {(row["metric"], row["model"]) for row in read_output()} == set(expected.items())


def test_lab_samples_are_scored_against_last_sample() -> None:
    result = invoke_backtest(
        f"--model pca-lstm --samples samples.csv --to {format_time(START, ZONE)} --report report.html"
    )

    assert list(parse_table(result)) == [("tan", "pca-lstm"), ("tan", "last")]
    assert [float(row["low95"]) < float(row["q50"]) < float(row["high95"]) for row in read_output()] == [
        True
    ] * 2
    assert Path("report.html").read_text().count("<svg") == 2


def test_file_options_apply_to_readings_file_and_skipped_values_are_reported() -> None:
    sensors = FARM.ponds["0"].sensors
    rows = [
        f"{format_time(time, UTC)[:19]},{value},3.3"
        for time, value in zip(sensors.times, sensors.values["do"], strict=True)
    ]
    rows[0] = rows[0][:19] + ",error,3.3"
    Path("logger.csv").write_text("\n".join(["created_at,field1,battery", *rows]))
    with pytest.raises(PondcastError, match="--column"):
        invoke_backtest("--model yesterday", "logger.csv")
    invoke_backtest("--model yesterday")
    expected = [row["q50"] for row in read_output() if (row["pond"], row["metric"]) == ("0", "do")]

    options = "--column field1=do --pond east --file-timezone UTC --weather weather.csv"
    result = invoke_backtest(f"--model yesterday {options}", "logger.csv")

    assert [row["q50"] for row in read_output() if row["pond"] == "east"] == expected
    assert "logger.csv: did not use 'battery'" in result.stderr
    assert (
        "logger.csv: skipped values of 'field1' that are not numbers: 1, the first on line 2" in result.stderr
    )
    with pytest.raises(PondcastError, match=r"apply to readings\.csv only"):
        invoke_backtest("--model yesterday --weather logger.csv")


def test_report_has_chart_per_metric_and_pond_and_escapes_names() -> None:
    write_readings(Path("readings.csv"), {"A&B": FARM.ponds["0"].sensors})

    invoke_backtest("--model yesterday --report report.html")

    page = Path("report.html").read_text()
    body = ElementTree.fromstring(page[page.index("<body>") : page.index("</html>")])
    titles = [chart.get("aria-label") for chart in body.iter("{http://www.w3.org/2000/svg}svg")]
    assert len(titles) == 3 * 3
    assert titles.count("Pond A&B") == 3
    assert "nan" not in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model arima", "there is no model 'arima'"),
        ("--model elm --compare fnn-bp", "different quantities"),
        ("--every soon", "must be a duration"),
        ("--every 0h", "must be a duration"),
        ("--timezone Mars/Olympus", "unknown time zone"),
        ("--latitude 91", "latitude"),
        ("--from tomorrow", "neither ISO 8601"),
        ("--from 2031-01-01", "no origin lies among the readings"),
        ("--to 2020-01-01", "earlier than --from"),
        ("--weather absent.csv", "there is no file"),
        ("--weather samples.csv", "contains no weather"),
        ("--out readings.csv", "would overwrite"),
        ("--out no/such/folder.csv", "cannot write"),
        ("--model pca-lstm", "the file has no tan or cod_mn"),
        (
            f"--model elm --from 2020-01-01 --to {format_time(NOW - 5 * DAY, ZONE)}",
            "needs 3 days of water_temp",
        ),
    ],
)
def test_invalid_input_is_rejected_with_cause(options: str, cause: str) -> None:
    with pytest.raises(PondcastError, match=cause):
        invoke_backtest(options)
    assert not Path("out.csv").exists()


def test_command_module_imports_neither_numpy_nor_torch() -> None:
    script = "import sys, pondcast.cli.backtest; print(*{'numpy', 'torch'} & sys.modules.keys())"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).strip() == ""


@pytest.mark.skipif(not (SHARED / "data/eluru").is_dir(), reason="../shared has no Eluru readings")
def test_external_scorer_reproduces_reference_score_for_yesterday() -> None:
    dataset = SHARED / "data/eluru"
    start = json.loads((dataset / "case.json").read_text())["test_from"]

    invoke_backtest(f"--model yesterday --from {start}", dataset / "readings.csv")

    scorer = [sys.executable, str(SHARED / "bench/score.py"), str(dataset), "out.csv", "--json"]
    actual = json.loads(subprocess.check_output(scorer))
    expected = json.loads((dataset / "anchors.json").read_text())["yesterday"]
    for name in ("do.mae", "water_temp.mae", "ph.mae"):
        assert actual[name] == pytest.approx(expected[name], rel=0.08)
