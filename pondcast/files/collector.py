"""Collects a file's rows for the steps that need all of them: repeated DST hours and overlapping sheets."""

from collections import defaultdict
from itertools import pairwise
from typing import BinaryIO

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.files.external_sort import TIME_SPAN, ExternalSorter, KeyedRows
from pondcast.files.report import truncate_text
from pondcast.protocols.timestamps import Integers
from pondcast.protocols.zones import infer_folds


class RowCollector:
    def __init__(self, file: BinaryIO) -> None:
        self._sorter = ExternalSorter(file)
        # Rows with an ambiguous local time and their fold shifts, by probe, year and quantities.
        self._ambiguous = defaultdict[tuple[int, int, frozenset[str]], list[tuple[KeyedRows, Integers]]](list)
        self._direction = 0  # negative if most rows are newest first
        self._sheet_ranges = defaultdict[tuple[int, str], dict[str, tuple[int, int]]](dict)

    def add_rows(self, rows: KeyedRows, fold_shifts: Integers, sheet: str | None) -> None:
        """`rows` are in file order. `fold_shifts` are the seconds to a local time's second occurrence, or 0."""
        self._direction += int(np.sign(np.diff(rows.keys % TIME_SPAN)).sum())
        if sheet is not None:
            self._update_sheet_ranges(rows, sheet)
        ambiguous = np.flatnonzero(fold_shifts)
        self._sorter.add_rows(rows[np.flatnonzero(fold_shifts == 0)] if len(ambiguous) else rows)
        probes, times = np.divmod(rows.keys[ambiguous], TIME_SPAN)
        years = times.astype("datetime64[s]").astype("datetime64[Y]").astype(np.int64)
        for probe, year in set(zip(probes.tolist(), years.tolist(), strict=True)):
            group = ambiguous[(probes == probe) & (years == year)]
            self._ambiguous[probe, year, frozenset(rows.values)].append((rows[group], fold_shifts[group]))

    def finish_sorting(self) -> ExternalSorter:
        self._check_sheet_overlap()
        for batches in self._ambiguous.values():
            folds = infer_folds(np.concatenate([rows.keys for rows, _ in batches]), self._direction < 0)
            for rows, fold_shifts in batches:
                self._sorter.add_rows(KeyedRows(rows.keys + fold_shifts * folds[: len(rows)], rows.values))
                folds = folds[len(rows) :]
        return self._sorter

    def _update_sheet_ranges(self, rows: KeyedRows, sheet: str) -> None:
        for name, column in rows.values.items():
            probes, times = np.divmod(np.sort(rows.keys[~np.isnan(column)]), TIME_SPAN)
            distinct, starts, counts = np.unique(probes, return_index=True, return_counts=True)
            for probe, first, last in zip(distinct, times[starts], times[starts + counts - 1], strict=True):
                ranges = self._sheet_ranges[int(probe), name]
                start, end = ranges.get(sheet, (first, last))
                ranges[sheet] = min(start, first), max(end, last)

    def _check_sheet_overlap(self) -> None:
        """Consecutive sheets are periods of one pond. Sheets that overlap in time are different ponds."""
        for (_, name), ranges in self._sheet_ranges.items():
            for earlier, later in pairwise(sorted(ranges, key=ranges.__getitem__)):
                (start, end), (next_start, next_end) = ranges[earlier], ranges[later]
                overlap = min(end, next_end) - next_start
                if 2 * overlap > min(end - start, next_end - next_start) or start == next_start:
                    raise InvalidInputError(
                        f"sheets {truncate_text(earlier)!r} and {truncate_text(later)!r} both contain {name} for "
                        "the same time and pond; import each with --sheet NAME --pond POND"
                    )
