"""Recognizes a quantity in a field's path, such as `sensors.do`, `do_bottom` or `dissolved_oxygen_mg_l`.

Every other word of the name must be a unit, a position or a filler, so `do_setpoint` is not recognized.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from pondcast.domain.quantities import WEATHER_NAMES, find_quantity, normalize_spelling
from pondcast.domain.units import Conversion, find_conversion


def _build_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_CHINESE_POSITIONS = "底层 底層 底部 表层 表層 水面 中层 中層 上层 上層 下层 下層 进水 出水"
_POSITIONS = _build_word_set(
    "bottom bot btm surface surf top middle mid deep shallow inlet outlet inflow outflow north south "
    f"east west left right center centre edge primary secondary backup a b {_CHINESE_POSITIONS}"
)
_VALUE_WORDS = _build_word_set("value val v reading measurement measured result state 值")
# `do_v` is a voltage, and `do_state` a status code.
_FILLERS = _VALUE_WORDS - {"v", "state"} | _build_word_set(
    "sensor probe water pond level conc concentration avg average mean per"
)
_DIAGNOSTICS = _build_word_set(
    "rssi snr signal csq wifi battery batt bat vbat voltage vcc uptime heap seq sequence count counter cnt fcnt "
    "id version fw firmware interval lat lon lng latitude longitude"
)
# A value below one of these levels is a setting, a statistic or the state of the device's own hardware.
_EXCLUDED_PARENTS = _DIAGNOSTICS - {"id"} | _build_word_set(
    "setpoint set target alarm alert threshold limit config configuration cfg setting calibration cal offset min "
    "max low high raw adc mv error err fault flag unit previous prev yesterday forecast desired relay output "
    "cpu mcu esp chip board sys system modem enclosure box cabinet internal"
)
_CHINESE_WORD = f"{_CHINESE_POSITIONS.replace(' ', '|')}|值"
_WORD = re.compile(rf"\d+(?:c?m|ft)(?![a-z])|\d+|%|{_CHINESE_WORD}|(?:(?!{_CHINESE_WORD})[^\W\d_])+")
_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_DEPTH_OR_ORDINAL = re.compile(r"\d{1,2}|\d+(?:c?m|ft)")
_MAX_WORDS = 8
# Tasmota's spelling.
_MISSPELLING = re.compile(r"(?i)dis+olve?d?(?=[\W_]*o)")


class FieldName(NamedTuple):
    quantity: str
    unit: str
    position: str  # such as "bottom" or "2"; it names a probe
    rank: int  # 0 for the canonical name, 1 for a usual spelling, more for an inferred one


@lru_cache(maxsize=8192)
def parse_field_path(path: str) -> FieldName | None:
    # The dots of `D.O.` separate no levels.
    *parents, leaf = [path] if find_quantity(path) else path.split(".")
    levels = [level for level in parents if not level.isdigit()] + [leaf]
    # The longer name is tried first, so that `air.temperature` is not read as `temperature`.
    for depth in (2, 1) if len(levels) > 1 else (1,):
        if name := _parse_name(" ".join(levels[-depth:])):
            outer = [word for level in levels[:-depth] for word in _split_words(level)]
            if any(word.removesuffix("s") in _EXCLUDED_PARENTS for word in outer):
                return None
            positions = [word for word in outer if word in _POSITIONS and len(word) > 1]
            position = "-".join(filter(None, [*positions, name.position]))
            if position and (name.quantity in WEATHER_NAMES or name.quantity == "aerators"):
                return None
            return name._replace(position=position, rank=name.rank + bool(parents) * 4)
    return None


@lru_cache(maxsize=8192)
def is_value_key(key: str) -> bool:
    """Whether `key`, such as `measurementValue`, leaves it to a sibling to name the quantity."""
    return _VALUE_WORDS.issuperset(_split_words(key))


@lru_cache(maxsize=8192)
def is_diagnostic_path(path: str) -> bool:
    return not _DIAGNOSTICS.isdisjoint(_split_words(path))


def _split_words(text: str) -> list[str]:
    return _WORD.findall(_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", text)).casefold())


def _parse_name(text: str) -> FieldName | None:
    if quantity := find_quantity(_MISSPELLING.sub("dissolved", text)):
        return FieldName(quantity, "", "", normalize_spelling(text) != normalize_spelling(quantity))
    words = _split_words(_MISSPELLING.sub("dissolved", text))
    if not 1 < len(words) <= _MAX_WORDS:
        return None
    for start, first_word in enumerate(words):
        for end in range(len(words), start, -1):
            spelling = "".join(words[start:end])
            if (quantity := find_quantity(spelling)) and (
                name := _parse_qualifiers(quantity, words[:start] + words[end:])
            ):
                # `temp2` is as likely an enclosure's temperature as the water's.
                return None if name.position.isdigit() and spelling.startswith("temp") else name
        if first_word not in _FILLERS and not _is_position(first_word):
            break
    return None


def _parse_qualifiers(quantity: str, words: list[str]) -> FieldName | None:
    words = [word for word in words if word not in _FILLERS]
    positions = list(filter(_is_position, words))
    # The digit of `w_m2` or `mg_l_1` belongs to the unit.
    for unit, position in (
        ("".join(words), ""),
        ("".join(word for word in words if word not in positions), "-".join(positions)),
    ):
        if conversion := find_conversion(quantity, unit):
            is_converted = conversion != Conversion(conversion.quantity)
            return FieldName(conversion.quantity, unit, position, 2 + is_converted)
    return None


def _is_position(word: str) -> bool:
    return word in _POSITIONS or bool(_DEPTH_OR_ORDINAL.fullmatch(word))
