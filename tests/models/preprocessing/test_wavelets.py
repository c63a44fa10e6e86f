import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose

from pondcast.models.preprocessing.wavelets import WAVELETS, denoise, select_wavelet

WAVE = np.sin(np.linspace(0, 4 * np.pi, 96))


def test_haar_denoising_matches_reference_implementation() -> None:
    values = np.random.default_rng(0).normal(size=16) + 20 * (np.arange(16) >= 7)

    def decompose(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (signal[::2] + signal[1::2]) / 2**0.5, (signal[::2] - signal[1::2]) / 2**0.5

    def reconstruct(approximation: np.ndarray, detail: np.ndarray) -> np.ndarray:
        shrunk = pywt.threshold(detail, threshold, "soft")
        return np.column_stack([approximation + shrunk, approximation - shrunk]).ravel() / 2**0.5

    middle, fine = decompose(values)
    approximation, coarse = decompose(middle)
    threshold = np.median(abs(fine)) / 0.6745 * np.sqrt(2 * np.log(16))
    assert 0 < (abs(fine) > threshold).sum() < len(fine)
    assert_allclose(denoise(values, "haar"), reconstruct(reconstruct(approximation, coarse), fine))


@pytest.mark.parametrize("wavelet", [name for name in WAVELETS if name != "haar"])
def test_denoising_reduces_error(wavelet: str) -> None:
    noisy = WAVE + np.random.default_rng(0).normal(0, 0.2, (50, 96))
    assert (denoise(noisy, wavelet) - WAVE).std() < 0.65 * (noisy - WAVE).std()


def test_denoising_preserves_trend_at_window_end() -> None:
    assert_allclose(denoise(np.arange(96.0), "sym4"), np.arange(96.0), atol=1e-6)


def test_haar_is_selected_for_steps_but_not_for_sine() -> None:
    assert select_wavelet(np.repeat([0.0, 3, 1, 4, 2, 5], 16)) == "haar"
    assert select_wavelet(WAVE) != "haar"
