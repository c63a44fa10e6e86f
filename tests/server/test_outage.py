from types import SimpleNamespace

import pytest

from pondcast.application.outage import OutageNotifier
from pondcast.application.settings_cache import SettingsCache
from pondcast.domain.errors import UnavailableError
from pondcast.server import outage
from testkit.farm import sqlite_only
from testkit.network import reserve_port

pytestmark = sqlite_only


@pytest.fixture
def url():
    return f"postgresql://postgres@127.0.0.1:{reserve_port()}/pondcast"


def wait_two_minutes(harness, url, monkeypatch):
    clock, data = harness.clock, harness.database.data
    monkeypatch.setattr(outage, "time", SimpleNamespace(time=clock))
    end = clock() + 120
    stopping = SimpleNamespace(
        is_set=lambda: clock() > end, wait=lambda _: setattr(clock, "now", clock() + 30)
    )
    notifier = OutageNotifier(SettingsCache(data, url), launch=lambda send: send())
    return outage.wait_for_store(data, url, notifier, True, stopping)


def test_start_during_an_outage_notifies_the_saved_channels(harness, webhook, url, monkeypatch):
    harness.add_channel(webhook.url)
    with harness.database.connect() as connection:
        SettingsCache(harness.database.data, url).refresh_farms(connection)
    assert wait_two_minutes(harness, url, monkeypatch) is None
    assert ["cannot use its database" in message["text"] for message in webhook.messages] == [True]


def test_unknown_store_stops_the_start(harness, url, monkeypatch):
    with pytest.raises(UnavailableError):
        wait_two_minutes(harness, url, monkeypatch)
