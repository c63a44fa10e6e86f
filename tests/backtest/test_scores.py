import csv
from dataclasses import replace
from io import StringIO
from zoneinfo import ZoneInfo

from pondcast.backtest.scores import write_forecasts
from pondcast.domain.forecasts import Outlook
from pondcast.models import run
from testkit.histories import (
    NOW,
    SITE,
    assert_valid_forecasts,
    build_farm_history,
    drop_quantities,
)

ZONE = ZoneInfo(SITE.timezone)
FARM = drop_quantities(build_farm_history(days=6, samples=14), "cod_mn")


def test_outlook_is_repeated_on_each_row() -> None:
    forecast = assert_valid_forecasts(run.compute_forecasts("yesterday", None, FARM, NOW))[0]
    file = StringIO()
    write_forecasts(file, [replace(forecast, outlook=Outlook((1.0, 2.5, 4.0), NOW, 3.0, 0.25, 0.5))], ZONE)
    rows = list(csv.DictReader(file.getvalue().splitlines()))
    assert {(row["risk"], row["min_12h"]) for row in rows} == {("0.25", "2.5000")}
