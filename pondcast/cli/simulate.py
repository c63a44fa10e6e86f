"""`pondcast simulate`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from pondcast.cli.file_options import parse_file_options
from pondcast.cli.injection import inject_options
from pondcast.cli.options import StoreAddress, define_setting, locate_store
from pondcast.cli.output import print_message
from pondcast.domain.errors import InvalidInputError
from pondcast.domain.times import parse_timezone
from pondcast.files.options import FileOptions
from pondcast.protocols.mqtt.url import parse_broker_url
from pondcast.server.logging import configure_logging
from pondcast.server.process import handle_stop_signals
lazy from pondcast.domain.history import Site
lazy from pondcast.files.reader import read_file
lazy from pondcast.gateway_sim.clock import SimulationClock
lazy from pondcast.gateway_sim.live import LiveFarm, replay_readings
lazy from pondcast.gateway_sim.publisher import Publisher


@inject_options(options=parse_file_options, _store=locate_store)
def simulate_gateway(
    options: FileOptions,
    _store: StoreAddress,
    broker: Annotated[str, define_setting("broker", "URL", "mqtt://GATEWAY:SECRET@HOST:PORT")],
    ponds: Annotated[int, Option(min=1, max=2000, metavar="N")] = 6,
    replay: Annotated[Path | None, Option(metavar="FILE", help="Publish this file as live data.")] = None,
    speed: Annotated[float, Option(min=0.01, metavar="X", help="Speed-up, at most one step a second.")] = 1,
    history: Annotated[float, Option(min=0, max=3660, metavar="DAYS", help="Backfill this much first.")] = 0,
    once: Annotated[bool, Option("--once", help="Stop when all that is due has been acknowledged.")] = False,
    seed: Annotated[int, Option(min=0, metavar="N")] = 0,
    latitude: Annotated[float, Option(min=-66, max=66, metavar="LAT")] = 16.7,
    longitude: Annotated[float, Option(min=-180, max=180, metavar="LON")] = 81.1,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="The farm's. Default: this host's.")] = None,
) -> None:
    """Act as a farm's gateway, for simulated ponds or a real file. It does not use the store."""
    stopping = handle_stop_signals()
    configure_logging()
    publisher = Publisher(parse_broker_url(broker), stopping)
    zone = parse_timezone(timezone) if timezone else datetime.now().astimezone().tzinfo or UTC
    if not replay and options != FileOptions():
        raise InvalidInputError("--pond and the other options that describe a file need --replay FILE")
    readings = list(read_file(replay, zone, options=options, warn=print_message)) if replay else None
    with publisher:
        clock = SimulationClock(speed, stopping)
        if readings is not None:
            replay_readings(publisher, readings, clock, live=not once)
            return
        farm = LiveFarm(publisher, clock, Site(latitude, longitude, str(zone)), ponds, history, seed)
        farm.send_history()
        if not once:
            publisher.on_command = farm.obey
            farm.run()
