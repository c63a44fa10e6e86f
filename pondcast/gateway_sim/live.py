"""Publishes readings in real time: a simulated farm's over a GPRS link, or those of a file."""

import logging
from bisect import bisect_right
from collections.abc import Iterable
from itertools import groupby

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.history import Site
from pondcast.domain.readings.reading import Reading
from pondcast.domain.times import DAY, HOUR
from pondcast.gateway_sim.clock import SimulationClock
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.link import GprsLink
from pondcast.gateway_sim.publisher import Publisher, encode_readings
from pondcast.gateway_sim.random_processes import STEP
from pondcast.gateway_sim.relays import Relays

log = logging.getLogger(__name__)


class LiveFarm:
    def __init__(
        self, publisher: Publisher, clock: SimulationClock, site: Site, ponds: int, days: float, seed: int
    ) -> None:
        self._publisher, self._clock = publisher, clock
        self._farm = SimulatedFarm(site, ponds, clock.start - (round(days * DAY / STEP) + 1) * STEP, seed)
        self._link, self._relays = GprsLink(seed), Relays(self._farm)

    def send_history(self, crashed_pond: int | None = None) -> None:
        """Publish the readings up to now. The algae at index `crashed_pond` die 4 hours before the end."""

        def simulate_step() -> list[Reading]:
            if crashed_pond is not None and self._farm.time == self._clock.start - 4 * HOUR:
                self._farm.crash_algae(crashed_pond)
            return self._farm.step()

        readings = (*simulate_step() for _ in range(self._farm.time, self._clock.start, STEP))
        reading_count = self._publisher.publish_backlog(readings)
        log.info("sent %d readings of %d ponds, up to now", reading_count, len(self._farm.names))

    def run(self) -> None:
        while (timestamp := self._clock.sleep_until(self._farm.time + STEP)) is not None:
            self._relays.update_outputs(self._clock.now())
            readings = [reading._replace(time=timestamp) for reading in self._farm.step()]
            for payload in self._link.transmit(encode_readings(readings)):
                self._publisher.publish_payload(payload)

    def obey(self, command: bytes) -> bytes | None:
        return self._relays.obey(command, self._clock.now()) if self._link.is_connected else None


def shift_to_present(readings: Iterable[Reading], now: int) -> list[Reading]:
    """Shift by whole days, which preserves the time of day, to end within 24 hours after `now`."""
    if not (ordered := sorted(readings, key=lambda reading: reading.time)):
        raise InvalidInputError("the --replay file contains no readings")
    shift_seconds = ((now - ordered[-1].time) // DAY + 1) * DAY
    return [reading._replace(time=reading.time + shift_seconds) for reading in ordered]


def replay_readings(publisher: Publisher, rows: list[Reading], clock: SimulationClock, live: bool) -> None:
    readings = shift_to_present(rows, clock.start)
    due_count = bisect_right(readings, clock.start, key=lambda reading: reading.time)
    publisher.publish_backlog(readings[:due_count])
    log.info("sent %d past rows; %d future rows remain", due_count, len(readings) - due_count)
    for time, group in groupby(readings[due_count:] if live else (), key=lambda reading: reading.time):
        if (timestamp := clock.sleep_until(time)) is None:
            return
        publisher.publish_payload(encode_readings(reading._replace(time=timestamp) for reading in group))
    publisher.wait_for_acknowledgements()
