"""A copy of the logins, thresholds and channels, for use while the store is unavailable."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from pondcast.application.routing import RoutingTable, load_routing_table
from pondcast.domain.alerting.channels import Channel
from pondcast.domain.auth import Gateway, hash_secret
from pondcast.domain.farms import Farm, Pond
from pondcast.runtime.atomic_file import write_file_atomically
from pondcast.store.database import Connection
from pondcast.store.repositories.channels import list_farm_channels
from pondcast.store.repositories.farms import FARMS, PONDS


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedFarm:
    farm: Farm
    channels: list[Channel]
    ponds: dict[str, Pond]


class SettingsCache:
    """The channels are saved in `data` too, so that a server that cannot open its store can still say so."""

    def __init__(self, data: Path, database_url: str | None) -> None:
        self._path = data / f"channels-{hash_secret(database_url or '')[:12]}.json"
        self._saved_key: object = None
        self.routing = RoutingTable(gateways={}, grants=[], zones={}, devices={})
        self.farms: dict[int, CachedFarm] = {}

    def load_saved_channels(self) -> None:
        with suppress(OSError, msgspec.MsgspecError):
            self.farms = msgspec.json.decode(self._path.read_bytes(), type=dict[int, CachedFarm])

    def refresh_routing(self, connection: Connection) -> None:
        self.routing = load_routing_table(connection)

    def refresh_farms(self, connection: Connection) -> None:
        farms = {}
        for farm in FARMS.list_rows(connection):
            cached = self.farms.get(farm.id) if self._saved_key is not None else None
            if cached is None or cached.farm.revision != farm.revision:
                ponds = {pond.name: pond for pond in PONDS.list_rows(connection, farm_id=farm.id)}
                cached = CachedFarm(farm=farm, channels=list_farm_channels(connection, farm.id), ponds=ponds)
            farms[farm.id] = cached
        self.farms = farms
        key = [(row.farm.language, [(c.url, c.language) for c in row.channels]) for row in farms.values()]
        if key != self._saved_key:
            self._saved_key = key
            content = {id: replace(row, ponds={}) for id, row in farms.items() if row.channels}
            with suppress(OSError):  # A host without a writable data directory keeps the copy in memory.
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_file_atomically(self._path, msgspec.json.encode(content))

    def find_gateway(self, secret: str) -> Gateway | None:
        secret_hash = hash_secret(secret)
        return next((row for row in self.routing.gateways.values() if row.secret_hash == secret_hash), None)
