"""Repairs stored periods after the server's clock has stepped back."""

from collections.abc import Iterable

from pondcast.domain.control import Actuator
from pondcast.domain.farms import Pond
from pondcast.domain.times import MINUTE
from pondcast.store.database import Connection
from pondcast.store.repositories.actuators import ACTUATORS
from pondcast.store.repositories.farms import PONDS
from pondcast.store.repositories.revisions import mark_ponds_changed

_TOLERANCE_SECONDS = MINUTE  # between the clocks of two hosts


def has_future_periods(ponds: Iterable[Pond], actuators: Iterable[Actuator], now: int) -> bool:
    starts = [max(pond.shelved_at, pond.stocked_at) for pond in ponds] + [row.manual_at for row in actuators]
    return max(starts, default=0) > now + _TOLERANCE_SECONDS


def restart_future_periods(connection: Connection, farm_id: int, now: int) -> None:
    """Restart each shelving and override at `now`. Ending it instead could start a machine beside a person."""
    mark_ponds_changed(connection, farm_id)
    for pond in PONDS.list_rows(connection, farm_id=farm_id):
        if (shift := pond.shelved_at - now) > 0:
            PONDS.update(connection, pond.id, shelved_at=now, shelved_until=pond.shelved_until - shift)
        if pond.stocked_at > now:
            PONDS.update(connection, pond.id, stocked_at=now)
    for actuator in ACTUATORS.list_rows(connection, farm_id=farm_id):
        if (shift := actuator.manual_at - now) > 0:
            ACTUATORS.update(
                connection, actuator.id, manual_at=now, manual_until=actuator.manual_until - shift
            )
