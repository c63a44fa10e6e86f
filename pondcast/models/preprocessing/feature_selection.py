"""Statistics for feature selection. A table has shape (observation, feature)."""

from dataclasses import dataclass
from math import erfc, exp, lgamma, log, sqrt

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.models.preprocessing.cleaning import compute_nanmean

_EPSILON = 1e-9


@dataclass(frozen=True, slots=True)
class PrincipalComponents:
    """Principal components of a correlation matrix, largest first."""

    eigenvalues: Values
    vectors: Values  # a column for each component

    def count_for_variance(self, fraction: float) -> int:
        """Return the smallest number of components that explain `fraction` of the variance."""
        explained = np.cumsum(self.eigenvalues) / self.eigenvalues.sum()
        return int(np.searchsorted(explained, fraction - _EPSILON)) + 1

    def count_by_kaiser_rule(self) -> int:
        return max(int((self.eigenvalues > 1 + _EPSILON).sum()), 1)

    def select_key_factors(self, count: int) -> list[int]:
        """For each of the first `count` components, select the unused column with the largest loading."""
        selected: list[int] = []
        for loadings in abs(self.vectors.T[:count]).round(9):
            selected.append(next(int(i) for i in np.argsort(-loadings, kind="stable") if i not in selected))
        return selected


def is_informative(values: Values) -> bool:
    """Whether a feature is present in at least a third of the observations, and not constant."""
    valid = values[~np.isnan(values)]
    return 3 * valid.size >= values.size > 0 and float(np.ptp(valid)) > 1e-6


def standardize_columns(table: Values) -> Values:
    """Scale each column to mean 0 and variance 1. NaN and constant columns become 0."""
    centered = np.nan_to_num(table - compute_nanmean(table, axis=0))
    return np.asarray(centered / np.maximum(centered.std(axis=0), _EPSILON))


def compute_correlation(table: Values) -> Values:
    scores = standardize_columns(table)
    matrix: Values = scores.T @ scores / len(table)
    np.fill_diagonal(matrix, 1.0)
    return matrix


def fit_pca(matrix: Values) -> PrincipalComponents:
    eigenvalues, vectors = np.linalg.eigh(matrix)
    vectors = vectors[:, ::-1]
    # An eigenvector's sign is arbitrary, and differs between linear algebra libraries.
    signs = np.sign(vectors[abs(vectors).round(9).argmax(axis=0), np.arange(len(matrix))])
    return PrincipalComponents(eigenvalues[::-1].clip(min=0), vectors * signs)


def compute_kmo(matrix: Values) -> float:
    """Return the Kaiser-Meyer-Olkin sampling adequacy. Below 0.5, PCA is unsuitable."""
    inverse = np.linalg.inv(matrix + _EPSILON * np.eye(len(matrix)))
    partial = inverse / np.sqrt(np.outer(np.diag(inverse), np.diag(inverse)))
    pairs = ~np.eye(len(matrix), dtype=bool)
    shared = (matrix[pairs] ** 2).sum()
    return float(shared / max(shared + (partial[pairs] ** 2).sum(), _EPSILON))


def run_bartlett_test(matrix: Values, row_count: int) -> tuple[float, float]:
    """Return χ² and the p-value of Bartlett's test of sphericity."""
    size = len(matrix)
    log_determinant = np.log(np.linalg.eigvalsh(matrix).clip(min=_EPSILON)).sum()
    statistic = float(-(row_count - 1 - (2 * size + 5) / 6) * log_determinant)
    return statistic, compute_chi_square_tail(statistic, size * (size - 1) // 2)


def compute_chi_square_tail(statistic: float, degrees_of_freedom: int) -> float:
    """Return P(χ² > `statistic`), from the finite series for integer degrees of freedom."""
    half = statistic / 2
    if half <= 0 or degrees_of_freedom == 0:
        return 1.0
    powers = np.arange(degrees_of_freedom % 2 / 2, degrees_of_freedom / 2)
    series = sum(exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return min(series + (erfc(sqrt(half)) if degrees_of_freedom % 2 else 0.0), 1.0)


def compute_relative_importance(table: Values, targets: Values) -> Values:
    """Return Johnson's relative weights: each column's share of R², averaged over `targets`."""
    pca = fit_pca(compute_correlation(table))
    roots = np.sqrt(pca.eigenvalues)
    inverse_roots = np.where(roots > 1e-4, 1 / np.maximum(roots, 1e-4), 0.0)
    cross_correlation = standardize_columns(table).T @ standardize_columns(targets) / len(table)
    betas = (pca.vectors * inverse_roots) @ pca.vectors.T @ cross_correlation
    loadings = (pca.vectors * roots) @ pca.vectors.T
    return np.asarray((loadings**2 @ betas**2).mean(axis=1))
