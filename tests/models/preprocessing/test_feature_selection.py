import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pondcast.models.preprocessing.feature_selection import (
    PrincipalComponents,
    compute_chi_square_tail,
    compute_correlation,
    compute_kmo,
    compute_relative_importance,
    fit_pca,
    run_bartlett_test,
)

_RNG = np.random.default_rng(0)
TABLE = _RNG.normal(size=(120, 5)) @ _RNG.normal(size=(5, 5)) * [1, 10, 100, 0.1, 1] + 7
SCORES = stats.zscore(TABLE)
EQUICORRELATED = np.full((3, 3), 0.5) + 0.5 * np.eye(3)


def compute_residual(target: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return target - columns @ np.linalg.lstsq(columns, target, rcond=None)[0]


def test_pca_matches_singular_value_decomposition() -> None:
    _, singular, directions = np.linalg.svd(SCORES, full_matrices=False)
    pca = fit_pca(compute_correlation(TABLE))
    assert_allclose(pca.eigenvalues, singular**2 / len(TABLE))
    assert_allclose(abs(directions @ pca.vectors), np.eye(5), atol=1e-9)


def test_component_count_by_variance_and_by_kaiser_rule() -> None:
    # The crab pond's shares: 48.1%, 24.5% and 13.7% make 86.3%.
    pca = PrincipalComponents(5 * np.array([0.481, 0.245, 0.137, 0.09, 0.047]), np.eye(5))
    assert pca.count_for_variance(0.85) == 3
    assert pca.count_by_kaiser_rule() == 2


def test_kmo_and_bartlett_of_a_worked_example() -> None:
    # Every r is 1/2, so every partial r is 1/3 and the determinant is 1/2.
    assert compute_kmo(EQUICORRELATED) == pytest.approx(0.25 / (0.25 + 1 / 9))
    statistic, p_value = run_bartlett_test(EQUICORRELATED, row_count=20)
    assert statistic == pytest.approx((19 - 11 / 6) * np.log(2))
    assert p_value == pytest.approx(stats.chi2.sf(statistic, 3))


def test_kmo_agrees_with_partial_correlations_from_regressions() -> None:
    plain = partial = 0.0
    for pair in np.column_stack(np.triu_indices(5, 1)):
        plain += stats.pearsonr(*SCORES[:, pair].T)[0] ** 2
        partial += (
            stats.pearsonr(*compute_residual(SCORES[:, pair], np.delete(SCORES, pair, axis=1)).T)[0] ** 2
        )
    assert compute_kmo(compute_correlation(TABLE)) == pytest.approx(plain / (plain + partial), rel=1e-5)


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 10, 15, 28])
def test_chi_square_tail_matches_scipy(degrees_of_freedom: int) -> None:
    for statistic in (0, 0.3, 5, 40, 900):
        assert compute_chi_square_tail(statistic, degrees_of_freedom) == pytest.approx(
            stats.chi2.sf(statistic, degrees_of_freedom)
        )


def test_relative_importance_matches_johnson_weights_and_sums_to_r_squared() -> None:
    target = stats.zscore(SCORES[:, :1] - SCORES[:, 3:4] + np.random.default_rng(1).normal(size=(120, 1)))
    left, _, right = np.linalg.svd(SCORES, full_matrices=False)
    orthogonal = left @ right / np.sqrt(len(TABLE))

    weights = compute_relative_importance(TABLE, target)

    assert_allclose(weights, ((SCORES.T @ orthogonal) ** 2 @ (orthogonal.T @ target) ** 2)[:, 0])
    assert weights.sum() == pytest.approx(1 - compute_residual(target, SCORES).var())


def test_repeated_and_constant_columns_give_finite_statistics() -> None:
    table = np.column_stack([TABLE[:, 0], TABLE[:, 0], np.ones(120)])
    matrix = compute_correlation(table)
    assert np.isfinite([compute_kmo(matrix), *run_bartlett_test(matrix, 120)]).all()
    assert compute_relative_importance(table, TABLE[:, :1]) == pytest.approx([0.5, 0.5, 0])
