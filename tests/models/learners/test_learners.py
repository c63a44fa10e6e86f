import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from pondcast.models.learners.cross_fit import Learner
from pondcast.models.learners.elm import Elm
from pondcast.models.learners.networks import BackPropagation, Lstm
from pondcast.models.published.pca_fnn_de import BP_LEARNER, DE_LEARNER

LEARNERS = {
    "lstm": Lstm(hidden=12, learning_rate=0.02, epochs=40),
    "bp": BackPropagation(hidden=15, learning_rate=0.75, epochs=150, max_steps=750),
    "elm": Elm(hidden=10),
    "fnn-de": DE_LEARNER,
    "fnn-bp": BP_LEARNER,
}


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=list(LEARNERS))
def test_learner_fits_two_outputs_with_missing_targets(learner: Learner) -> None:
    rng = np.random.default_rng(0)
    table = rng.uniform(size=(400, 3))
    targets = np.column_stack([table[:, 0] - table[:, 2], 1 + np.sin(2 * table[:, 1])])
    inputs = table[..., None] if isinstance(learner, Lstm) else table
    masked_targets = np.where(rng.random((300, 2)) < 1 / 3, np.nan, targets[:300])

    arrays = learner.fit(inputs[:300], masked_targets, rng)

    errors = learner.predict(arrays, inputs[300:]) - targets[300:]
    assert (np.sqrt((errors**2).mean(axis=0)) < 0.5 * targets.std(axis=0)).all()


def test_lstm_matches_gate_equations() -> None:
    rng = np.random.default_rng(0)
    inputs, learner = rng.uniform(size=(8, 5, 2)), Lstm(hidden=4, learning_rate=0.05, epochs=3)
    arrays = learner.fit(inputs, rng.normal(size=(8, 1)), rng)

    state = cell = np.zeros((8, 4))
    for step in 4 * (inputs.swapaxes(0, 1) - 0.5):
        gates = step @ arrays["lstm.weight_ih_l0"].T + state @ arrays["lstm.weight_hh_l0"].T
        input_gate, forget_gate, candidate, output_gate = np.split(
            gates + arrays["lstm.bias_ih_l0"] + arrays["lstm.bias_hh_l0"], 4, 1
        )
        cell = expit(forget_gate) * cell + expit(input_gate) * np.tanh(candidate)
        state = expit(output_gate) * np.tanh(cell)

    expected = state @ arrays["output.weight"].T + arrays["output.bias"]
    assert_allclose(learner.predict(arrays, inputs), expected, atol=1e-5)
