"""Who acts on which farm, and when. The CLI and the API each build one, and pass it to a use case."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pondcast.domain.farms import Farm
    from pondcast.store.database import Database


@dataclass(frozen=True, slots=True, kw_only=True)
class FarmContext:
    database: Database
    farm: Farm
    now: int
    actor: str  # recorded with acknowledgements and manual switches
    trusted: bool  # whether URLs may point at the server's own network
