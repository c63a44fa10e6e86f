"""Trained weights as safetensors bytes with JSON settings. Loading them never runs code."""

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from pondcast.domain.errors import PondcastError

Arrays = dict[str, NDArray[Any]]
Settings = dict[str, Any]

# Increment when the meaning of saved weights changes.
_FORMAT = 1
_LENGTH_BYTES = 8


class CorruptWeightsError(PondcastError):
    """The weights are damaged, or belong to another model. Retraining replaces them."""


class WeightsFormatError(PondcastError):
    """Another release saved the weights, in a format other than `_FORMAT`. Expected after an upgrade."""


def pack(model: str, arrays: Arrays, settings: Settings) -> bytes:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    digest = _compute_digest(arrays, settings)
    metadata = {"model": model, "format": _FORMAT, "settings": settings, "sha256": digest}
    # A single key, because safetensors writes several in an order that changes from run to run.
    return save(arrays, metadata={"pondcast": json.dumps(metadata, allow_nan=False)})


def unpack(model: str, weights: bytes | None) -> tuple[Arrays, Settings]:
    weights = weights or b""
    try:
        arrays = load(weights)
        header_end = _LENGTH_BYTES + int.from_bytes(weights[:_LENGTH_BYTES], "little")
        metadata = json.loads(json.loads(weights[_LENGTH_BYTES:header_end])["__metadata__"]["pondcast"])
        # Checked before the digest, which another format may compute differently.
        if metadata["format"] != _FORMAT:
            raise WeightsFormatError(
                f"the saved weights of {model} have format {metadata['format']}, expected {_FORMAT}"
            )
        is_intact = metadata["sha256"] == _compute_digest(arrays, metadata["settings"])
        is_same_model = metadata["model"] == model
    except SafetensorError, ValueError, KeyError, TypeError:
        is_intact = is_same_model = False
    if not (is_intact and is_same_model):
        fault = "come from another model" if is_intact else "are damaged"
        raise CorruptWeightsError(f"the saved weights of {model} {fault}; it has to be trained again")
    return arrays, metadata["settings"]


def add_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Namespace the arrays of one submodel, so that several submodels fit in one file."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def select_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `add_prefix`."""
    prefix += "/"
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _compute_digest(arrays: Arrays, settings: Settings) -> str:
    digest = hashlib.sha256(json.dumps(settings).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
