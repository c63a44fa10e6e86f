"""A farm whose services the test steps on a virtual clock, over a real store."""

import json
from datetime import datetime

import numpy as np
import pytest
from fastapi.testclient import TestClient

from pondcast.application.alerts import acknowledge_alerts
from pondcast.application.channels import create_channel
from pondcast.application.context import FarmContext
from pondcast.application.farms import update_farm
from pondcast.application.gateways import create_gateway
from pondcast.application.ingestion import InboundMessage, ingest_messages
from pondcast.application.ponds import shelve_pond, update_pond
from pondcast.application.tokens import create_token
from pondcast.domain.auth import Role
from pondcast.domain.forecasts import Forecast, Outlook
from pondcast.domain.times import HOUR
from pondcast.models.catalog import list_served_models
from pondcast.runtime.health import Health
from pondcast.services.alert.dispatcher import NotificationDispatcher
from pondcast.services.alert.scheduler import EvaluationScheduler
from pondcast.services.api.app import create_app
from pondcast.services.api.state import AppState
from pondcast.store.repositories.alerts import list_newest_alerts
from pondcast.store.repositories.channels import CHANNELS
from pondcast.store.repositories.farms import PONDS, PROBES
from pondcast.store.repositories.forecasts import save_forecasts
from pondcast.store.repositories.readings_read import load_raw_series
from pondcast.store.repositories.revisions import mark_ponds_changed

sqlite_only = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
START_TIME = int(datetime.fromisoformat("2026-01-05T20:00+05:30").timestamp())
FARM_PATH = "/api/v1/farms/delta"


class VirtualClock:
    def __init__(self, now=START_TIME):
        self.now = now

    def __call__(self):
        return self.now


def build_context(database, farm, now=0, trusted=True, actor="test"):
    return FarmContext(database=database, farm=farm, now=now, actor=actor, trusted=trusted)


class FarmHarness:
    def __init__(self, database, farm, clock):
        self.database, self.farm, self.clock = database, farm, clock
        self.secret = self.add_gateway("gw")
        self.restart()

    def restart(self):
        self.scheduler = EvaluationScheduler(self.database)
        self.dispatcher = NotificationDispatcher(
            self.database, "http://farm.test", self.clock, launch=lambda work: work()
        )

    def get_context(self, farm=None, trusted=True, actor="test"):
        return build_context(
            self.database, farm or self.farm, int(self.clock()), trusted=trusted, actor=actor
        )

    def add_gateway(self, name, farm=None):
        return create_gateway(self.get_context(farm), name)

    def add_channel(self, url, trusted=True, **settings):
        channel = create_channel(self.get_context(), url, settings)
        # Set afterwards, so that a test can store a URL that only the check at connection time rejects.
        with self.database.begin() as connection:
            CHANNELS.update(connection, channel.id, trusted=trusted)
            return CHANNELS.get(connection, channel.id)

    def add_token(self, role=Role.ADMIN, name=None, farm=None):
        return create_token(self.get_context(farm), name or role.value, role)

    def create_client(self, role=Role.ADMIN, name=None, allowed_origins=(), **settings):
        state = AppState(database=self.database, health=Health(), clock=self.clock, **settings)
        app = create_app(state, allowed_origins=allowed_origins)
        return TestClient(app, headers={"Authorization": f"Bearer {self.add_token(role, name)}"})

    def set_farm(self, **changes):
        self.farm = update_farm(self.get_context(), changes)

    def set_pond(self, name, **changes):
        update_pond(self.get_context(), name, changes)

    def shelve_pond(self, name, minutes):
        shelve_pond(self.get_context(), name, minutes)

    def publish(self, payload, topic=None, gateway="gw"):
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        message = InboundMessage(topic or f"pondcast/{gateway}/readings", payload, self.clock(), gateway)
        return ingest_messages(self.database, [message])[0]

    def send_oxygen(self, do, pond="7", **more):
        """Publish one reading, and run the services."""
        self.publish({"pond": pond, "do": do, **more})
        self.run_until_idle()

    def run_until_idle(self):
        """Two virtual seconds, in which a burst ends and a failed channel escalates."""
        for _ in range(4):
            self.step()
            self.clock.now += 0.5

    def step(self):
        self.scheduler.step(self.clock())
        while not self.scheduler.get_delay_seconds(self.clock()):
            self.scheduler.step(self.clock())
        self.dispatcher.step()

    def advance_minutes(self, minutes, every=1):
        for _ in range(round(minutes / every)):
            self.clock.now += every * 60 - 2
            self.run_until_idle()

    def send_series(self, values, pond="7", every=10, quantity="do", **more):
        """Readings some minutes apart, the first of them now."""
        for index, value in enumerate(values):
            self.clock.now += every * 60 - 2 if index else 0
            self.publish({"pond": pond, quantity: value, **more})
            self.run_until_idle()

    def list_alerts(self, kind=None, is_open=None):
        with self.database.connect() as connection:
            filters = {"kind": kind} if kind else {}
            return list_newest_alerts(connection, self.farm.id, 1000, is_open=is_open, **filters)[::-1]

    def acknowledge_all(self):
        alert_ids = [alert.id for alert in self.list_alerts(is_open=True)]
        acknowledge_alerts(self.get_context(actor="night watch"), alert_ids)

    def save_forecast(self, minimum, risk=None, pond="7"):
        """A DO forecast whose median falls from 8 mg/L to `minimum` in 8 hours."""
        now, hours, model = int(self.clock()), np.arange(1, 25), list_served_models("do")[0]
        quantiles = np.interp(hours, [0, 8, 20], [8, minimum, 10])[:, None] + [-0.7, 0, 0.7]
        band = minimum - 1, minimum, minimum + 1
        outlook = None if risk is None else Outlook(band, now + 8 * HOUR, 3.0, risk, risk)
        forecast = Forecast(pond, "do", model, now, now + hours * HOUR, quantiles, None, outlook)
        with self.database.begin() as connection:
            ponds = {row.name: row for row in PONDS.list_rows(connection, farm_id=self.farm.id)}
            save_forecasts(connection, ponds, [model], [forecast])
            mark_ponds_changed(connection, self.farm.id, [ponds[pond].id])
        self.run_until_idle()

    def load_stored_values(self):
        return load_stored_values(self.database)


def load_stored_values(database):
    """Every raw value, as {(pond, probe, time): {quantity: value}}."""
    with database.connect() as connection:
        ponds = {pond.id: pond.name for pond in PONDS.list_rows(connection)}
        probes = PROBES.list_rows(connection)
        series = load_raw_series(connection, probes, 0, 2**40)
    return {
        (ponds.get(probe.pond_id), probe.name, int(time)): {
            name: float(column[row])
            for name, column in series[probe.id].values.items()
            if column[row] == column[row]
        }
        for probe in probes
        for row, time in enumerate(series[probe.id].times)
    }
