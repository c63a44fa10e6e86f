"""The checks behind `pondcast doctor`. Each failure says how to fix it."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from pondcast.application.context import FarmContext
from pondcast.application.devices import list_devices
from pondcast.application.ponds import list_ponds
from pondcast.application.setup_warnings import get_setup_warnings
from pondcast.domain.errors import PondcastError
from pondcast.domain.readings.clock_offset import describe_clock_offset
from pondcast.domain.times import DAY, MAX_CLOCK_SKEW_SECONDS, MINUTE, format_time
from pondcast.migrations import open_store
from pondcast.protocols.mqtt.url import BrokerUrl
from pondcast.runtime.mqtt_client import configure_client
from pondcast.store import timescale
from pondcast.store.database import SQLITE_FILE, Connection, Database
from pondcast.store.repositories.farms import FARMS, PONDS, PROBES
from pondcast.store.repositories.forecasts import get_trainings
from pondcast.store.repositories.logins import GATEWAYS
from pondcast.store.repositories.messages import find_last_message, list_rejected_messages
from pondcast.store.repositories.outbox import list_pending_entries

MIN_FREE_BYTES = 500 * 2**20
BROKER_TIMEOUT_SECONDS = 5


class Check(NamedTuple):
    ok: bool
    text: str


def run_diagnostics(data: Path, url: str | None, broker: BrokerUrl | None, now: int) -> Iterator[Check]:
    yield from _check_host(data)
    if broker:
        yield _check_broker(broker)
    if not url and not (data / SQLITE_FILE).exists():
        yield Check(False, f"There is no store in {data}. Check --data, or start with `pondcast farm add`.")
        return
    try:
        with closing(open_store(data, url)) as database, database.connect() as connection:
            yield from _check_store(database, connection, now)
            if not (farms := FARMS.list_rows(connection)):
                yield Check(False, "There is no farm. Add one with `pondcast farm add`.")
            for farm in farms:
                context = FarmContext(database=database, farm=farm, now=now, actor="doctor", trusted=True)
                problems = [Check(False, text) for text in _list_farm_problems(context, connection)]
                yield from problems or [Check(True, f"Farm {farm.name} is monitored, and has a channel.")]
    except PondcastError as error:
        yield Check(False, f"{str(error)[:1].upper()}{str(error)[1:]}")


def _check_host(data: Path) -> Iterator[Check]:
    directory = next(path for path in (data, *data.resolve().parents) if path.exists())
    free_bytes = shutil.disk_usage(directory).free
    yield Check(free_bytes >= MIN_FREE_BYTES, f"The disk of {data} has {free_bytes / 2**30:.1f} GiB free.")
    if not os.access(directory, os.W_OK):
        yield Check(False, f"This user cannot write to {directory}.")
    result = subprocess.run([sys.executable, "-c", "import torch"], capture_output=True, text=True)
    cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
    failure = f"Torch does not load, so only `yesterday` forecasts: {cause}"
    yield Check(not result.returncode, failure if result.returncode else "Torch loads.")


def _check_broker(url: BrokerUrl) -> Check:
    client = configure_client(Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5), url)
    reason_codes = []
    client.on_connect = lambda _client, _data, _flags, reason, _properties: reason_codes.append(reason)
    try:
        client.connect(url.host, url.port)
    except OSError as error:
        return Check(False, f"The broker at {url} cannot be reached: {error}")
    deadline = time.monotonic() + BROKER_TIMEOUT_SECONDS
    while not reason_codes and time.monotonic() < deadline and not client.loop(0.5):
        pass
    client.disconnect()
    if not reason_codes or reason_codes[0].is_failure:
        cause = reason_codes[0] if reason_codes else "no CONNACK"
        return Check(False, f"The broker at {url} refuses an MQTT 5 login: {cause}")
    return Check(True, f"The broker at {url} accepts the login.")


def _check_store(database: Database, connection: Connection, now: int) -> Iterator[Check]:
    yield Check(True, "The store opens.")
    if not database.is_sqlite and not timescale.has_hypertable(connection):
        yield Check(False, "This is plain PostgreSQL: TimescaleDB was not loaded when the store was created.")
    if not database.is_sqlite and not timescale.has_durable_commits(connection):
        yield Check(
            False, "PostgreSQL has fsync or synchronous_commit off, and can lose acknowledged readings."
        )
    is_running = not (lock := database.create_lock("forecast")).try_acquire()
    lock.release()
    failure = "No forecast service is running, so there will be no forecasts. Start `pondcast serve`."
    yield Check(is_running, "The forecast service is running." if is_running else failure)
    if count := sum(now - entry.created_at > 5 * MINUTE for entry in list_pending_entries(connection)):
        yield Check(False, f"Notifications that have been undelivered for over 5 minutes: {count}.")
    for gateway, entry in list_rejected_messages(connection, None, 100):
        if not gateway and now - entry.received_at < DAY:
            yield Check(False, f"Messages on {entry.topic} are rejected: {entry.outcome}.")
            break


def _list_farm_problems(context: FarmContext, connection: Connection) -> Iterator[str]:
    farm = context.farm
    yield from get_setup_warnings(connection, farm, context.now).values()
    if not (gateways := GATEWAYS.list_rows(connection, farm_id=farm.id)):
        yield f"Farm {farm.name} has no gateway. Add one with `pondcast gateway add NAME --farm {farm.name}`."
    for gateway in gateways:
        if (message := find_last_message(connection, gateway.id)) is None:
            yield f"Gateway {gateway.name} has sent nothing. Check its address, its login and its topic."
        elif message.has_problem:
            yield f"The last message of gateway {gateway.name}: {message.outcome}"
    for device in list_devices(context):
        if device.waiting:
            command = f"pondcast device map {device.name} --gateway {device.gateway}"
            action = "correct its fields with" if device.mapped else "run"
            yield f"Reports that are pending until you {action} `{command}`: {device.waiting}."
    probes = PROBES.list_rows(connection, farm_id=farm.id)
    pond_names = {pond.id: pond.name for pond in PONDS.list_rows(connection, farm_id=farm.id)}
    for probe in [probe for probe in probes if probe.clock_offset and not probe.retired][:20]:
        problem = describe_clock_offset(pond_names.get(probe.pond_id or 0), probe.name, probe.clock_offset)
        yield f"On farm {farm.name}, {problem}. Check the device's time and time zone, and this host's."
    newest = max((probe.last_time for probe in probes), default=0)
    if newest > context.now + MAX_CLOCK_SKEW_SECONDS:
        yield f"This host's clock seems slow: farm {farm.name} has a reading of {format_time(newest, farm.zone)}."
    if names := [
        pond.name for pond in list_ponds(context) if pond.unmonitored not in (None, "no_alert_service")
    ]:
        yield f"Ponds of farm {farm.name} without a current, valid oxygen reading: {', '.join(names[:20])}."
    for training in get_trainings(connection, farm_id=farm.id).values():
        if training.failed:
            yield f"On farm {farm.name}, {training.problem}"
