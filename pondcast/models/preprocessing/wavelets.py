"""Wavelet threshold denoising, for many windows at once. Time is the last axis."""

import numpy as np
import pywt

from pondcast.domain.readings.series import Values

WAVELETS = ("haar", "db2", "db4", "sym4", "sym6", "coif1", "coif2")
_LEVELS = 2
# Continues a trend past the window's end. Mirroring would flatten the newest values.
_PADDING_MODE = "antireflect"
_MEDIAN_OF_ABS_NORMAL = 0.6745


def denoise(values: Values, wavelet: str) -> Values:
    """Soft-threshold the details at σ√(2 ln n), with each row's σ from its finest details."""
    length = values.shape[-1]
    approximation, *details = pywt.wavedec(values, wavelet, _PADDING_MODE, _LEVELS)
    sigma = np.median(abs(details[-1]), axis=-1, keepdims=True) / _MEDIAN_OF_ABS_NORMAL
    threshold = sigma * np.sqrt(2 * np.log(length))
    shrunk = [np.sign(detail) * np.maximum(abs(detail) - threshold, 0) for detail in details]
    return np.asarray(pywt.waverec([approximation, *shrunk], wavelet, _PADDING_MODE)[..., :length])


def select_wavelet(values: Values) -> str:
    """Select the wavelet with the sparsest detail coefficients, which thresholding relies on."""

    def compute_detail_norm(wavelet: str) -> float:
        _, *details = pywt.wavedec(values, wavelet, _PADDING_MODE, _LEVELS)
        return float(sum(abs(detail).mean() for detail in details))

    return min(WAVELETS, key=compute_detail_norm)
