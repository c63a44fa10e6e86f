import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from pondcast.models.preprocessing.cleaning import (
    fill_from_daily_cycle,
    find_outliers,
    interpolate_gaps,
    smooth_outliers,
)
from pondcast.models.preprocessing.scaling import fit_ranges, scale_inputs

GAP = np.nan
STEADY_VALUES = [5.0, 6.0] * 10


def test_outliers_match_z_score_with_sample_deviation() -> None:
    values = np.random.default_rng(0).standard_t(2, (200, 15))
    scores = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, ddof=1, keepdims=True)
    assert find_outliers(values).any()
    assert_array_equal(find_outliers(values), abs(scores) > 3)


def test_outlier_is_replaced_by_neighbour_mean_across_gap() -> None:
    assert_array_equal(smooth_outliers(np.array([*STEADY_VALUES, GAP, 40, 5])), [*STEADY_VALUES, GAP, 5.5, 5])


def test_newest_outlier_is_kept() -> None:
    assert find_outliers(np.array([*STEADY_VALUES, 0.5]))[-1]
    assert smooth_outliers(np.array([*STEADY_VALUES, 0.5]))[-1] == 0.5


def test_interpolation_agrees_with_numpy() -> None:
    rng = np.random.default_rng(0)
    values = np.where(rng.random((20, 30)) < 0.6, GAP, rng.normal(size=(20, 30)))
    for row, filled in zip(values, interpolate_gaps(values), strict=True):
        valid_indices = np.flatnonzero(~np.isnan(row))
        assert_allclose(filled, np.interp(np.arange(30), valid_indices, row[valid_indices]))


def test_interpolation_with_limit_fills_only_short_inner_gaps() -> None:
    values = np.array([GAP, 1, GAP, 3, GAP, GAP, 6, GAP])
    assert_array_equal(interpolate_gaps(values, max_gap=1), [GAP, 1, 2, 3, GAP, GAP, 6, GAP])


def test_long_gap_is_filled_from_daily_cycle() -> None:
    days = np.array([[1, 5, 9, 5, 1, GAP, GAP, GAP, 1, 5, GAP, GAP], [GAP] * 12])
    assert_array_equal(fill_from_daily_cycle(days, steps_per_day=4), [[1, 5, 9, 5] * 3, [GAP] * 12])


def test_scaling_uses_training_range_and_imputes_mean() -> None:
    ranges = fit_ranges(np.array([[10, 7], [20, 7], [GAP, 7]]))
    assert_allclose(
        scale_inputs(np.array([[12, 7], [GAP, GAP], [500, 7]]), ranges), [[0.2, 0], [0.5, 0], [1.25, 0]]
    )
