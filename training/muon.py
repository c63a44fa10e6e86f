"""Muon: momentum, with each matrix's update made nearly orthogonal.

torch's own does this in bfloat16, which is 30 times slower on a processor that lacks it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05
# Newton-Schulz coefficients. Five iterations bring every singular value near 1.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_ITERATION_COUNT = 5


class Muon:
    def __init__(self, matrices: Iterable[Tensor]) -> None:
        self._velocities = {matrix: torch.zeros_like(matrix) for matrix in matrices}

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for matrix, velocity in self._velocities.items():
            assert matrix.grad is not None
            velocity.lerp_(matrix.grad, 1 - _MOMENTUM)
            direction = _orthogonalize(matrix.grad.lerp(velocity, _MOMENTUM))
            # Sized like Adam's steps, so that one rate serves both.
            matrix.mul_(1 - learning_rate * _WEIGHT_DECAY).sub_(
                direction, alpha=learning_rate * 0.2 * max(matrix.shape) ** 0.5
            )


def _orthogonalize(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = matrix / matrix.square().sum().sqrt().clamp(min=1e-7)
    for _ in range(_ITERATION_COUNT):
        gram = matrix @ matrix.T
        matrix = _LINEAR * matrix + (_CUBIC * gram + _QUINTIC * gram @ gram) @ matrix
    return matrix
