"""PCA-FNN-DE for dissolved oxygen, and its paper's baseline, trained by back-propagation alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.models.learners.differential_evolution import DifferentialEvolution
from pondcast.models.learners.fuzzy import FuzzyNetwork
from pondcast.models.preprocessing.feature_selection import compute_correlation, fit_pca, is_informative
from pondcast.models.preprocessing.seasonal_baseline import SeasonalBaseline
from pondcast.models.preprocessing.windows import STEPS_PER_DAY, STEPS_PER_HOUR, Windows
from pondcast.models.published.day_ahead import DayAheadModel
from pondcast.models.weights import Settings

METRIC = "do"
# In order of preference: of two factors that load equally on a component, the earlier is its key.
FACTORS = ("ph", "water_temp", "tan", "turbidity", "pressure")
_EXPLAINED_VARIANCE = 0.85


def select_key_factors(candidates: Mapping[str, Values]) -> list[str]:
    """Select one factor for each of the principal components that together explain 85% of the variance."""
    names = [name for name, values in candidates.items() if is_informative(values)]
    if not names:
        return []
    pca = fit_pca(compute_correlation(np.column_stack([candidates[name] for name in names])))
    return [names[index] for index in pca.select_key_factors(pca.count_for_variance(_EXPLAINED_VARIANCE))]


@dataclass(frozen=True, slots=True)
class KeyFactorEncoder:
    """The factors that PCA picks, with recent oxygen and the time of day."""

    candidates: tuple[str, ...] = FACTORS

    def fit(self, windows: Windows, baseline: SeasonalBaseline, targets: Values) -> Settings:
        return {"inputs": select_key_factors({name: rows[:, -1] for name, rows in windows.inputs.items()})}

    def encode_windows(self, settings: Settings, windows: Windows, baseline: SeasonalBaseline) -> Values:
        # A factor enters as its change since yesterday, which is comparable across ponds and seasons.
        factors = [windows.inputs[name] for name in settings["inputs"]]
        changes = [rows[:, -1] - rows[:, -1 - STEPS_PER_DAY] for rows in factors]
        latest, last_hours = baseline.residuals[:, -1], baseline.residuals[:, -6 * STEPS_PER_HOUR :]
        recent = [latest, last_hours.mean(axis=1), baseline.residuals[:, :-STEPS_PER_DAY].mean(axis=1)]
        return np.column_stack([*changes, *np.tanh(np.array(recent) / 3), windows.encode_time_of_day()])


DE_LEARNER = FuzzyNetwork(steps=20, evolution=DifferentialEvolution(generations=60))
# As many steps as evolution spends on back-propagation, on average.
BP_LEARNER = FuzzyNetwork(steps=600)

PCA_FNN_DE = DayAheadModel("pca-fnn-de", METRIC, KeyFactorEncoder(), DE_LEARNER)
FNN_BP = DayAheadModel("fnn-bp", METRIC, KeyFactorEncoder(), BP_LEARNER)
