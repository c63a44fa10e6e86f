import numpy as np
import pytest

from pondcast.models.learners.cross_fit import cross_fit, predict_corrections
from pondcast.models.learners.elm import Elm


@pytest.mark.parametrize(("signal", "minimum", "maximum"), [(1.0, 0.9, 1.0), (0.0, 0.0, 0.5)])
def test_shrinkage_follows_out_of_fold_accuracy(signal: float, minimum: float, maximum: float) -> None:
    rng = np.random.default_rng(0)
    inputs = rng.uniform(size=(90, 3))
    targets = signal * (inputs[:, :1] - 0.5) + rng.normal(0, 0.02, (90, 1))

    arrays, held_out_errors = cross_fit(Elm(10), inputs, targets, np.arange(90)[:, None], rng)

    assert minimum <= arrays["trust"][0] <= maximum
    assert abs(held_out_errors).mean() < 0.03
    assert abs(predict_corrections(Elm(10), arrays, inputs) - targets).mean() < 0.03
