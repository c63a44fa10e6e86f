from concurrent.futures import ThreadPoolExecutor

import pytest

from pondcast.domain.history import Site
from pondcast.domain.times import DAY, HOUR
from pondcast.gateway_sim.farm import SimulatedFarm
from pondcast.gateway_sim.publisher import encode_readings
from pondcast.models.catalog import Entry
from pondcast.runtime.health import Health
from pondcast.services.forecast.jobs import close_databases
from pondcast.services.forecast.service import THROTTLE_SECONDS, ForecastService
from pondcast.services.forecast.worker_pool import WorkerPool
from pondcast.store.repositories.forecasts import get_trainings
from testkit.farm import FARM_PATH, START_TIME
from testkit.stubs.stub_models import create_stub_model


class ForecastDriver:
    """Steps the forecast service on the virtual clock, with threads as its workers."""

    def __init__(self, harness, api):
        self._harness, self._api, self._services = harness, api, []
        self.restart_service()

    def create_service(self):
        pools = (WorkerPool(lambda: ThreadPoolExecutor(1)) for _ in range(2))
        self.health = Health()
        self._services.append(
            ForecastService(self._harness.database, *pools, self.health, self._harness.clock)
        )
        return self._services[-1]

    def restart_service(self):
        self.stop_services()
        self.service = self.create_service()
        self.service.check_health()

    def stop_services(self):
        while self._services:
            self._services.pop().stop()

    def backfill_readings(self, days):
        """Publish hourly readings of two ponds, with no weather and no ammonia."""
        self._farm = SimulatedFarm(Site(16.7, 81.1, "Asia/Kolkata"), 2, START_TIME - days * DAY)
        self._publish_readings()

    def run_until_idle(self):
        for _ in range(4):
            self._harness.clock.now += THROTTLE_SECONDS
            self.service.train()
            self.service.catch_up()

    def run_round_after(self, hours):
        self._harness.clock.now += hours * HOUR
        self._publish_readings()
        self.service.run_round()

    def get_forecast(self, model):
        return self._api.get(f"{FARM_PATH}/ponds/1/forecast?model={model}")

    def get_trainings(self):
        with self._harness.database.connect() as connection:
            return {model: training for (_, model), training in get_trainings(connection).items()}

    def _publish_readings(self):
        readings = []
        while self._farm.time + 600 <= self._harness.clock():
            for reading in self._farm.step():
                if reading.pond and (self._farm.time - 1800) % HOUR == 0:
                    values = {name: reading.values[name] for name in ("do", "water_temp", "ph")}
                    readings.append(reading._replace(values=values))
        self._harness.publish(encode_readings(readings))


@pytest.fixture
def driver(harness, api, request, monkeypatch):
    """Uses stub models, unless the fixture's parameter is "real"."""
    if getattr(request, "param", "stub") == "stub":
        monkeypatch.setattr(Entry, "import_model", create_stub_model)
    driver = ForecastDriver(harness, api)
    yield driver
    driver.stop_services()
    close_databases()


@pytest.fixture
def trained_driver(driver):
    driver.backfill_readings(days=4)
    driver.run_until_idle()
    return driver
