"""Alarm levels. There is no accepted standard, so each species has a preset that a pond can override."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from itertools import pairwise

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.validation import validate_choice


@dataclass(frozen=True, slots=True)
class Thresholds:
    """The pH and the temperature levels are declared in ascending order."""

    do_warning: float = 4.0
    do_critical: float = 3.0
    ph_low_critical: float = 6.0
    ph_low_warning: float = 6.8
    ph_high_warning: float = 9.3
    ph_high_critical: float = 10.0
    water_temp_low_critical: float = 14.0
    water_temp_low_warning: float = 18.0
    water_temp_high_warning: float = 34.0
    water_temp_high_critical: float = 36.0
    nh3_warning: float = 0.2
    nh3_critical: float = 0.6


_COOL_WATER = Thresholds(
    ph_low_critical=5.5, ph_low_warning=6.5, water_temp_low_critical=0, water_temp_low_warning=2
)
SPECIES = {
    "shrimp": Thresholds(),
    "crab": Thresholds(water_temp_low_critical=0, water_temp_low_warning=3, water_temp_high_warning=33),
    "carp": replace(_COOL_WATER, do_critical=2.5),
    "catfish": replace(_COOL_WATER, do_warning=3, do_critical=2),
    "tilapia": replace(
        _COOL_WATER, do_warning=3, do_critical=2, water_temp_low_critical=12, water_temp_low_warning=16
    ),
}
DEFAULT_SPECIES = "shrimp"
THRESHOLD_NAMES = tuple(field.name for field in fields(Thresholds))
_ASCENDING_NAMES = (
    ("do_critical", "do_warning"),
    ("nh3_warning", "nh3_critical"),
    [name for name in THRESHOLD_NAMES if name.startswith("ph_")],
    [name for name in THRESHOLD_NAMES if name.startswith("water_temp_")],
)


def validate_species(species: str) -> str:
    validate_choice("species", name := species.strip().lower(), SPECIES)
    return name


def build_thresholds(species: str, overrides: Mapping[str, float]) -> Thresholds:
    return replace(SPECIES[species], **overrides) if overrides else SPECIES[species]


def validate_overrides(species: str, overrides: Mapping[str, float]) -> None:
    for name, level in overrides.items():
        validate_choice("threshold", name, THRESHOLD_NAMES)
        if not math.isfinite(level):
            raise InvalidInputError(f"{name} must be finite, got {level}")
        if name.startswith("do_") and not 0 < level <= 20:
            raise InvalidInputError(f"{name} must be above 0 and at most 20, got {level}")
    levels = asdict(build_thresholds(species, overrides))
    for lower, upper in (*pairwise(names) for names in _ASCENDING_NAMES):
        if levels[lower] > levels[upper]:
            raise InvalidInputError(
                f"{lower} ({levels[lower]:g}) cannot be above {upper} ({levels[upper]:g})"
            )
