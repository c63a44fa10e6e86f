"""An external merge sort of rows by probe and time, in constant memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from pondcast.domain.readings.series import Values
from pondcast.protocols.timestamps import Integers

TIME_SPAN = 2**33  # key = probe index * TIME_SPAN + Unix time
RUN_CELLS = 2**20
INDEX_STRIDE = 64


@dataclass(frozen=True, slots=True)
class KeyedRows:
    keys: Integers
    values: Mapping[str, Values]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Integers) -> KeyedRows:
        return KeyedRows(self.keys[rows], {name: column[rows] for name, column in self.values.items()})

    def get_column(self, name: str) -> Values:
        return self.values[name] if name in self.values else np.full(len(self), np.nan)


@dataclass(frozen=True, slots=True)
class _Run:
    file_offset: int
    row_count: int
    names: tuple[str, ...]
    sparse_index: Integers  # the key of every INDEX_STRIDE-th row


class ExternalSorter:
    def __init__(self, file: BinaryIO) -> None:
        file.truncate(0)
        self._file, self._runs, self._names = file, list[_Run](), set[str]()
        self._buffer, self._buffered_rows = list[KeyedRows](), 0

    def add_rows(self, rows: KeyedRows) -> None:
        self._buffer.append(rows)
        self._buffered_rows += len(rows)
        self._names.update(rows.values)
        if self._buffered_rows >= self._rows_per_run or len(self._buffer) > 2000:
            self._write_run()

    def iter_sorted(self) -> Iterator[KeyedRows]:
        """Yield batches in key order. Rows with equal keys are in one batch."""
        self._write_run()
        if self._runs:
            keys = np.sort(np.concatenate([run.sparse_index for run in self._runs]))
            boundaries = np.unique(keys[:: max(1, self._rows_per_run // INDEX_STRIDE // 2)]).tolist()
            for low, high in pairwise([*boundaries, 2**62]):
                yield _merge_batches([self._read_range(run, low, high) for run in self._runs])

    @property
    def _rows_per_run(self) -> int:
        return RUN_CELLS // (1 + len(self._names))

    def _write_run(self) -> None:
        if self._buffered_rows:
            rows, offset = _merge_batches(self._buffer), self._file.seek(0, 2)
            self._file.write(np.column_stack([rows.keys.view(float), *rows.values.values()]).data)
            self._runs.append(_Run(offset, len(rows), tuple(rows.values), rows.keys[::INDEX_STRIDE].copy()))
        self._buffer, self._buffered_rows = [], 0

    def _read_range(self, run: _Run, low: int, high: int) -> KeyedRows:
        after, until = run.sparse_index.searchsorted([low, high]).tolist()
        first, last = max(after - 1, 0) * INDEX_STRIDE, min(until * INDEX_STRIDE, run.row_count)
        width = 1 + len(run.names)
        self._file.seek(run.file_offset + first * width * 8)
        keys, *columns = np.frombuffer(self._file.read((last - first) * width * 8)).reshape(-1, width).T
        rows = KeyedRows(keys.view(np.int64), dict(zip(run.names, columns, strict=True)))
        return rows[slice(*rows.keys.searchsorted([low, high]))]


def _merge_batches(batches: Sequence[KeyedRows]) -> KeyedRows:
    names = dict.fromkeys(name for batch in batches for name in batch.values)
    order = np.argsort(keys := np.concatenate([batch.keys for batch in batches]), kind="stable")
    columns = {name: np.concatenate([batch.get_column(name) for batch in batches])[order] for name in names}
    return KeyedRows(keys[order], columns)
