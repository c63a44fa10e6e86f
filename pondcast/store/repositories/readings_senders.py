"""Keeps two gateways from sharing a pond's unnamed probe, where healthy readings would hide low ones."""

from collections.abc import Mapping
from functools import cache

from sqlalchemy import Connection

from pondcast.domain.quantities import OXYGEN_QUANTITIES
from pondcast.domain.readings.reading import MAIN_PROBE, READING_TTL_SECONDS
from pondcast.store.repositories.logins import GATEWAYS
from pondcast.store.repositories.probes import ProbeKey, ProbeSummary, lock_summaries
from pondcast.store.repositories.readings_timing import Message

type Sender = tuple[ProbeKey, int | None]  # with the gateway's ID


def reassign_shared_probes(
    connection: Connection, messages: Mapping[Sender, list[Message]], summaries: dict[ProbeKey, ProbeSummary]
) -> dict[Sender, ProbeKey]:
    """Give a second gateway's oxygen a probe named after that gateway, which is added to `summaries`.

    A gateway takes the unnamed probe over only if its owner has been removed, or has no current oxygen reading.
    """
    reassigned: dict[Sender, ProbeKey] = {}
    owner_ids: dict[ProbeKey, int] = {}
    find_gateway = cache(lambda id: GATEWAYS.find(connection, id=id))
    for (key, gateway_id), received in messages.items():
        if key[2] != MAIN_PROBE or not gateway_id or (main := summaries.get(key)) is None:
            continue
        if main.gateway_id == gateway_id and owner_ids.setdefault(key, gateway_id) == gateway_id:
            continue
        readings = (reading for _, group in received for reading in group)
        if not (
            times := [row.time for row in readings if not row.values.keys().isdisjoint(OXYGEN_QUANTITIES)]
        ):
            continue
        oxygen_time = max(main.newest.get(name, 0) for name in OXYGEN_QUANTITIES)
        if main.gateway_id and (received[-1][0] or max(times)) - oxygen_time <= READING_TTL_SECONDS:
            owner_ids.setdefault(key, main.gateway_id)
        if (gateway := find_gateway(gateway_id)) is None:
            continue
        own_key = key[0], key[1], gateway.name
        if own_key in summaries or owner_ids.setdefault(key, gateway_id) != gateway_id:
            if own_key not in summaries:
                summaries |= lock_summaries(connection, [own_key]) | summaries
            if own_key in summaries:  # unless the pond is at its limit
                reassigned[key, gateway_id] = own_key
    return reassigned
