"""The extreme learning machine: random sigmoid units, and output weights by least squares."""

from dataclasses import dataclass

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.models.weights import Arrays

# Random units are nearly collinear; this keeps the solution finite.
_RIDGE = 1e-3


@dataclass(frozen=True, slots=True)
class Elm:
    hidden: int

    def fit(self, inputs: Values, targets: Values, rng: np.random.Generator) -> Arrays:
        weights = rng.uniform(-1, 1, (inputs.shape[1], self.hidden))
        arrays: Arrays = {"weights": weights, "biases": rng.uniform(-1, 1, self.hidden)}
        activations = _compute_activations(arrays, inputs)
        columns = []
        for target in targets.T:
            is_valid = ~np.isnan(target)
            gram = activations[is_valid].T @ activations[is_valid] + _RIDGE * np.eye(self.hidden)
            columns.append(np.linalg.solve(gram, activations[is_valid].T @ target[is_valid]))
        return arrays | {"output": np.column_stack(columns)}

    def predict(self, arrays: Arrays, inputs: Values) -> Values:
        return np.asarray(_compute_activations(arrays, inputs) @ arrays["output"])


def _compute_activations(arrays: Arrays, inputs: Values) -> Values:
    return np.asarray(1 / (1 + np.exp(-(inputs @ arrays["weights"] + arrays["biases"]))))
