import numpy as np
import pytest

from pondcast.domain.history import History, PondHistory
from pondcast.domain.readings.series import Series
from pondcast.domain.times import HOUR
from pondcast.models import run
from pondcast.models.preprocessing.windows import (
    LEADS,
)
from testkit.histories import NOW, SITE, assert_valid_forecasts, select_rows


def test_yesterday_repeats_last_day_and_fills_gaps_from_earlier_day() -> None:
    times = NOW - HOUR * np.arange(72)[::-1]
    series = Series(times, {"do": 5 + np.arange(72) / 10})
    history = History(SITE, {"1": PondHistory(select_rows(series, ~np.isin(np.arange(72), (54, 55, 56))))})

    (forecast,) = assert_valid_forecasts(run.compute_forecasts("yesterday", None, history, NOW)[:1])

    assert forecast.times.tolist() == (NOW + LEADS).tolist()
    assert forecast.quantiles[[0, 7, 23], 1] == pytest.approx([9.8, 8.1, 12.1])
    assert forecast.quantiles[0] == pytest.approx([9.8 - 2.4, 9.8, 9.8 + 2.4])
