import numpy as np
import pytest

from pondcast.backtest.scores import score_forecasts
from pondcast.domain.forecasts import Forecast
from pondcast.domain.history import History, PondHistory, Site
from pondcast.domain.readings.series import Series
from pondcast.domain.scoring import compute_score, score_forecast
from pondcast.domain.times import DAY, HOUR, MINUTE

ORIGIN = 1_799_089_200
DAY_AHEAD = Forecast(
    "1", "do", "yesterday", ORIGIN, ORIGIN + HOUR * np.arange(1, 25), np.tile([4, 5, 7], (24, 1))
)
NEXT_SAMPLE = Forecast("1", "tan", "pca-lstm", ORIGIN, np.array([ORIGIN + DAY]), np.array([[0.2, 0.3, 0.4]]))


def build_series(metric, values_by_minute):
    times = ORIGIN + MINUTE * np.array(list(values_by_minute))
    return Series(times, {metric: np.array(list(values_by_minute.values()), float)})


def score_live_and_in_backtest(forecast, pond):
    """Assert that both give the same score, and return it."""
    score = score_forecast(forecast, pond, forecast is NEXT_SAMPLE)
    evaluations = score_forecasts(History(Site(0, 0, "UTC"), {"1": pond}), {"model": [forecast]})
    assert (evaluations[forecast.metric][0].score_leads() if evaluations else None) == score
    return score


def test_score_skips_missing_observations():
    score = compute_score(np.array([6, 3, np.nan]), np.tile([4, 5, 7], (3, 1)))
    assert score == pytest.approx((2, 1.5, (0.2 + 0.5 + 0.1 + 0.9 + 1 + 0.4) / 6, 0.5))


@pytest.mark.parametrize(("distance_minutes", "expected_points"), [(33, 2), (35, 2), (36, 1)])
def test_reading_matches_within_35_minutes(distance_minutes, expected_points):
    pond = PondHistory(build_series("do", {60 - distance_minutes: 6, 120: 6}))
    assert score_live_and_in_backtest(DAY_AHEAD, pond).scored_points == expected_points


def test_time_after_newest_reading_is_not_scored():
    assert score_live_and_in_backtest(DAY_AHEAD, PondHistory(build_series("do", {0: 6, 50: 6}))) is None


@pytest.mark.parametrize(("lab_minute", "expected_mae"), [(4000, 0.1), (1400, 0.5)])
def test_nearest_later_sample_is_scored_and_lab_wins_ties(lab_minute, expected_mae):
    pond = PondHistory(build_series("tan", {0: 9, 1400: 0.4}), build_series("tan", {lab_minute: 0.8}))
    assert score_live_and_in_backtest(NEXT_SAMPLE, pond).mae == pytest.approx(expected_mae)
