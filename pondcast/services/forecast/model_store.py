"""Trained weights on disk: one file for each farm and model."""

import shutil
from collections.abc import Collection
from pathlib import Path

from pondcast.runtime.atomic_file import write_file_atomically


class ModelStore:
    def __init__(self, data_directory: Path, installation_key: str) -> None:
        self._directory = data_directory / "models" / installation_key[:8]

    def has_weights(self, farm_id: int, model: str) -> bool:
        return self._get_path(farm_id, model).exists()

    def load_weights(self, farm_id: int) -> dict[str, bytes]:
        return {path.stem: path.read_bytes() for path in self._directory.glob(f"{farm_id}/[!.]*.safetensors")}

    def save_weights(self, farm_id: int, model: str, weights: bytes) -> None:
        write_file_atomically(self._get_path(farm_id, model), weights)

    def delete_weights(self, farm_id: int, model: str) -> None:
        self._get_path(farm_id, model).unlink(missing_ok=True)

    def delete_other_farms(self, farm_ids: Collection[int]) -> None:
        for directory in self._directory.glob("[0-9]*/"):
            if directory.name.isdecimal() and int(directory.name) not in farm_ids:
                shutil.rmtree(directory)

    def _get_path(self, farm_id: int, model: str) -> Path:
        return self._directory / str(farm_id) / f"{model}.safetensors"
