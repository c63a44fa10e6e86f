"""Farms, ponds and probes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from pondcast.domain.alerting.thresholds import (
    DEFAULT_SPECIES,
    Thresholds,
    build_thresholds,
    validate_overrides,
    validate_species,
)
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import DAY, HOUR, MINUTE, parse_timezone
from pondcast.domain.validation import validate_choice, validate_path_name, validate_range

LANGUAGES = ("en", "zh")
MAX_PONDS = 2000
MAX_PROBES = 5 * MAX_PONDS
MAX_PROBES_PER_POND = 100  # not counting retired ones
MAX_SHELVING_SECONDS = DAY
# Someone may be at the water after shelving a pond, so no rule starts a machine for this long.
SHELVING_LOCKOUT_SECONDS = HOUR


@dataclass(frozen=True, slots=True)
class Farm:
    name: str
    latitude: float
    longitude: float
    timezone: str
    species: str = DEFAULT_SPECIES
    language: str = "en"
    altitude: float = 0.0  # metres; gives the air pressure where no barometer does
    outlook_at: str | None = None  # local HH:MM
    outlook_sent_at: int = 0
    heartbeat_url: str | None = None
    heartbeat_trusted: bool = False  # whether the server's owner set it
    heartbeat_error: str | None = None
    control: bool = False
    escalate_after: int = 5 * MINUTE
    silent_after: int | None = None  # None follows each probe's own interval
    revision: int = 0  # incremented by each change, other than a reading, that the alert rules must see
    created_at: int = 0
    id: int = 0

    @property
    def zone(self) -> ZoneInfo:
        return parse_timezone(self.timezone)

    def validate(self) -> None:
        if validate_path_name("farm", self.name) != self.name:
            raise InvalidInputError(f"a farm's name cannot have extra spaces: {self.name!r}")
        parse_timezone(self.timezone)
        validate_species(self.species)
        validate_range("latitude", self.latitude, -90, 90)
        validate_range("longitude", self.longitude, -180, 180)
        validate_range("altitude", self.altitude, -500, 5000)
        validate_range("the escalation delay in seconds", self.escalate_after, 1, HOUR)
        if self.silent_after is not None:
            validate_range("the silence timeout in seconds", self.silent_after, 1, DAY)
        validate_choice("language", self.language, LANGUAGES)
        if self.outlook_at is not None and not re.fullmatch(
            r"([01]?[0-9]|2[0-3]):[0-5][0-9]", self.outlook_at
        ):
            raise InvalidInputError(f"outlook_at must look like 18:30, got {self.outlook_at!r}")


@dataclass(frozen=True, slots=True)
class Pond:
    farm_id: int
    name: str
    species: str | None = None  # None follows the farm
    overrides: Mapping[str, float] = field(default_factory=dict)
    salinity: float = 0.0
    probe_compensates: bool = True
    shelved_until: int = 0
    empty: bool = False
    stocked_at: int = 0
    shelved_at: int = 0
    revision: int = 0  # incremented by each change, other than a reading, that the rules must see
    id: int = 0

    @property
    def lockout_until(self) -> int:
        """End of the part of a shelving in which no rule starts a machine."""
        return min(self.shelved_at + SHELVING_LOCKOUT_SECONDS, self.shelved_until)

    def is_shelved(self, now: float) -> bool:
        return now < self.shelved_until

    def get_thresholds(self, farm: Farm) -> Thresholds:
        return build_thresholds(self.species or farm.species, self.overrides)

    def validate(self, farm: Farm) -> None:
        validate_overrides(validate_species(self.species or farm.species), self.overrides)
        validate_range("salinity", self.salinity, 0, 80)


@dataclass(frozen=True, slots=True)
class Probe:
    """A source of readings, with a summary of them that is kept up to date as they are written."""

    id: int
    farm_id: int
    pond_id: int | None  # None for the farm's weather
    name: str
    gateway_id: int | None  # None if it has only been imported, or is orphaned
    first_time: int
    last_time: int
    newest: Mapping[str, int]  # the time of each quantity's newest value
    last_do: float | None  # approximate; it only orders the evaluation of ponds
    row_count: int
    revision: int  # incremented by every change to its readings
    retired_at: int  # its `last_time` when it was retired
    ahead_since: int | None = None  # its readings from here on claimed a time ahead of the server's
    detached: bool = False  # whether a gateway that fed it has been removed
    clock: Mapping[str, Any] | None = None  # a `ClockEstimate` as JSON, while its readings are not on time

    @property
    def retired(self) -> bool:
        return self.last_time <= self.retired_at

    @property
    def clock_offset(self) -> int:
        """Seconds by which its device's clock is slow. Negative if it is fast."""
        return int(self.clock.get("offset", 0)) if self.clock else 0

    @property
    def is_orphaned(self) -> bool:
        return self.detached and self.gateway_id is None
