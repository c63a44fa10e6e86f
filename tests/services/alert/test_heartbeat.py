import threading

import pytest

from pondcast.application.channels import create_channel
from pondcast.application.farms import create_farm, update_farm
from pondcast.domain.errors import PondcastError
from pondcast.domain.farms import Farm
from pondcast.services.alert.heartbeat import Heartbeat, check_channels
from pondcast.store.repositories.liveness import save_liveness
from testkit.farm import FARM_PATH, sqlite_only
from testkit.waiting import wait_until

pytestmark = sqlite_only


@pytest.fixture
def monitor(harness, new_webhook):
    harness.set_farm(heartbeat_url=(monitor := new_webhook()).url)
    return monitor


@pytest.fixture
def send_heartbeats(harness, monitor, webhook):
    harness.add_channel(webhook.url)
    heartbeat = Heartbeat(harness.database, launch=lambda send: send())

    def send(seconds=60, *, is_ingesting=True, is_evaluating=True):
        """Advance the clock, and return the number of heartbeats that are then sent."""
        harness.clock.now += seconds
        if is_ingesting:
            with harness.database.begin() as connection:
                save_liveness(connection, "ingest", int(harness.clock()))
        if is_evaluating:
            harness.step()
        count = len(monitor.calls)
        heartbeat.beat(harness.clock())
        return len(monitor.calls) - count

    return send


def test_farm_without_heartbeat_url_has_a_setup_warning(harness, api):
    harness.step()
    assert api.get(FARM_PATH).json()["warnings"].keys() == {"no_channel", "no_heartbeat"}


def test_heartbeat_is_sent_once_a_minute(send_heartbeats):
    assert [send_heartbeats(30) for _ in range(3)] == [1, 0, 1]


@pytest.mark.parametrize("service", ["is_ingesting", "is_evaluating"])
def test_heartbeat_stops_with_a_service(send_heartbeats, service):
    assert [send_heartbeats(), send_heartbeats(120, **{service: False}), send_heartbeats()] == [1, 0, 1]


def test_heartbeat_and_health_fail_while_no_channel_works(harness, send_heartbeats, webhook, new_webhook):
    webhook.status = 401
    harness.send_oxygen(1.0)
    assert send_heartbeats() == 0
    with harness.database.connect() as connection, pytest.raises(PondcastError, match="reaching nobody"):
        check_channels(connection, harness.clock())
    harness.add_channel(new_webhook().url)
    assert send_heartbeats() == 1
    with harness.database.connect() as connection:
        check_channels(connection, harness.clock())


def test_farm_without_channel_sends_no_heartbeat(harness, monitor):
    with harness.database.begin() as connection:
        save_liveness(connection, "ingest", harness.clock())
    harness.step()
    Heartbeat(harness.database, launch=lambda send: send()).beat(harness.clock())
    assert not monitor.calls


def test_failed_heartbeat_is_a_setup_warning(send_heartbeats, monitor, api):
    monitor.status = 404
    send_heartbeats()
    assert "HTTP 404" in api.get(FARM_PATH).json()["warnings"]["heartbeat_failing"]


def test_stalled_heartbeat_delays_no_other_farm(harness, send_heartbeats, monitor, new_webhook):
    context = harness.get_context(create_farm(harness.database, Farm("other", 0, 0, "UTC")))
    update_farm(context, {"heartbeat_url": (stalled := new_webhook()).url})
    create_channel(context, new_webhook().url, {})
    send_heartbeats()
    stalled.may_respond.clear()
    heartbeat = Heartbeat(harness.database)
    for seconds in (0, 60):
        heartbeat.beat(harness.clock() + seconds)
    assert wait_until(lambda: len(monitor.calls) == 3)
    stalled.may_respond.set()
    for thread in threading.enumerate():
        if thread.name == "delivery":
            thread.join()
