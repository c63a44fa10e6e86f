"""Resolves each row's pond and probe."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.farms import MAX_PROBES
from pondcast.domain.validation import sanitize_text
from pondcast.files.export_format import unescape_formula
from pondcast.files.options import FileOptions
from pondcast.files.report import RowLocator, truncate_text
from pondcast.protocols.payloads.native import parse_name, parse_probe_name
from pondcast.protocols.timestamps import Integers, factorize_cells

type ProbeName = tuple[str | None, str]  # the pond, or None for the weather, and the probe
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\u200b-\u200f\u2060]")  # ANSI colours and zero-width characters
_MAX_NOTES = 20


class Labels(NamedTuple):
    role: str
    texts: Sequence[str] | str  # one per row, or one for all rows


class RestartScanError(Exception):
    """A later row changed how the earlier rows must be parsed."""


class ProbeRegistry:
    def __init__(self, options: FileOptions, default_pond: str | None) -> None:
        self._pond, self._probe = parse_name("pond", options.pond), parse_probe_name(options.probe)
        self._default_pond, self._indexes = default_pond, dict[ProbeName, int]()
        self._first_site = self._first_device = ""
        self._has_several_devices = False
        self._spellings = defaultdict[str, Counter[str]](Counter)

    def resolve_names(self, known_ponds: Collection[str], notes: list[str]) -> list[ProbeName]:
        """The probes in index order. A pond gets the farm's spelling, or else the file's most frequent one."""
        if self._pond and self._spellings and _normalize_name(self._pond) not in self._spellings:
            notes.append("--pond was not used, since every row names its own pond")
        names = {key: counts.most_common(1)[0][0] for key, counts in self._spellings.items()}
        # An integer column with a missing value is often saved as 1.0, 2.0.
        if all(re.fullmatch(r"\d+(\.0+)?", name) for name in names.values()):
            names = {key: name.partition(".")[0] for key, name in names.items()}
        known = {_normalize_name(name): name for name in known_ponds}
        for key, name in names.items():
            if name not in known_ponds:
                names[key] = name = known.get(key, name)
            variants = [repr(text) for text in self._spellings[key] if text != name]
            if variants and len(notes) < _MAX_NOTES:
                notes.append(f"{', '.join(variants[:5])} taken for pond {name!r}")
        return [(pond and names.get(pond, pond), probe) for pond, probe in self._indexes]

    def assign_indexes(
        self, rows: Integers, ponds: Labels | None, probes: Labels, locate: RowLocator, exact_names: bool
    ) -> Integers:
        """The probe index of each of `rows`. `ponds` is None for the weather."""
        (pond_texts, pond_codes), (probe_texts, probe_codes) = _encode(ponds, rows), _encode(probes, rows)
        pairs = np.unique_all(pond_codes * len(probe_texts) + probe_codes)
        indexes = np.zeros(len(pairs.values), np.int64)
        for pair in np.argsort(pairs.indices).tolist():
            pond_code, probe_code = divmod(int(pairs.values[pair]), len(probe_texts))
            try:
                pond = self._resolve_pond(ponds.role, pond_texts[pond_code]) if ponds else None
                if pond and not exact_names:
                    spelling, pond = (unicodedata.normalize("NFC", pond), _normalize_name(pond))
                    self._spellings[pond][spelling] += int(pairs.counts[pair])
                probe = pond, self._resolve_probe(probes.role, probe_texts[probe_code])
                indexes[pair] = self._indexes.setdefault(probe, len(self._indexes))
                if len(self._indexes) > MAX_PROBES:
                    raise InvalidInputError(f"the file names more than the {MAX_PROBES:,} probes of a farm")
            except InvalidInputError as error:
                raise InvalidInputError(f"{locate(rows[pairs.indices[pair]])[0]}: {error}") from None
        return indexes[pairs.inverse_indices]

    def _resolve_pond(self, role: str, text: str) -> str:
        name = parse_name("pond", _clean_label(text))
        if name and role != "pond" and self._pond:
            # --pond overrides a logger's site or a title, unless that would merge ponds.
            self._first_site = self._first_site or name
            if _normalize_name(name) != _normalize_name(self._first_site):
                cause = f"{truncate_text(name)!r} is another site than {truncate_text(self._first_site)!r}"
                raise InvalidInputError(f"{cause}; leave out --pond, or add --column NAME=probe")
            return self._pond
        # An empty cell in a pond column must not create the default pond.
        if name := name or self._pond or ("" if role == "pond" else self._default_pond or ""):
            return name
        raise InvalidInputError("the row names no pond; add --pond POND, or --column NAME=pond")

    def _resolve_probe(self, role: str, text: str) -> str:
        name = parse_probe_name(_clean_label(text))
        if name and role == "device" and not self._has_several_devices:
            # A single logger's serial number must not create a second probe in the pond.
            self._first_device = self._first_device or name
            if name != self._first_device:
                self._has_several_devices = True
                self._indexes.clear()
                raise RestartScanError
            name = ""
        return name or self._probe


@lru_cache(maxsize=4096)
def _normalize_name(name: str) -> str:
    return re.sub(r"(?<=\d)\.0+$|(?<=.)\.$", "", unicodedata.normalize("NFKC", name).casefold())


def _clean_label(text: str) -> str:
    return unescape_formula(sanitize_text(_INVISIBLE.sub("", text)).strip())


def _encode(labels: Labels | None, rows: Integers) -> tuple[list[str], Integers]:
    if isinstance(texts := labels.texts if labels else "", str):
        return [texts], np.zeros(len(rows), np.int64)
    distinct, codes = factorize_cells(texts)
    return distinct, codes[rows]
