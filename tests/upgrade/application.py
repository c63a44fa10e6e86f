"""The checkout's pondcast, in process and at a fixed time. No other module here imports its internals."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from unittest import mock

from fastapi.testclient import TestClient
from typer.testing import CliRunner

from pondcast.cli import app as cli_app
from pondcast.domain.errors import PondcastError
from pondcast.migrations import REVISIONS, open_store
from pondcast.models.weights import pack
from pondcast.runtime.health import Health
from pondcast.services.alert.dispatcher import NotificationDispatcher
from pondcast.services.alert.scheduler import EvaluationScheduler
from pondcast.services.api.app import create_app
from pondcast.services.api.state import AppState
from pondcast.services.forecast.jobs import close_databases
from pondcast.services.forecast.service import ForecastService
from pondcast.services.forecast.worker_pool import WorkerPool
from pondcast.store.repositories.liveness import save_alert_liveness

HEAD_REVISION = REVISIONS[-1]
HEADER_LENGTH_BYTES = 8


class Application:
    def __init__(self, store, recording):
        manifest = recording.read_manifest()
        self.store, self.now, self.secrets = store, manifest["now"], manifest["secrets"]

    def migrate_store(self):
        with self._open_database():
            pass

    def run_command(self, command_line, *arguments):
        with mock.patch("time.time", self._get_time):
            arguments = [*command_line.split(), *map(str, arguments), *self.store.options]
            result = CliRunner().invoke(cli_app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    @contextmanager
    def open_api(self):
        """Yields a function like `httpx.request`, which also takes the name of the secret to send."""
        with (
            self._open_database() as database,
            TestClient(
                create_app(AppState(database=database, health=Health(), clock=self._get_time))
            ) as client,
        ):

            def send_request(method, path, secret_name="admin", **options):
                headers = {"Authorization": f"Bearer {self.secrets[secret_name]}"}
                return client.request(method, path, headers=headers, **options)

            yield send_request

    def save_alert_liveness(self):
        with self._open_database() as database, database.begin() as connection:
            save_alert_liveness(connection, [], self.now)

    def run_alert_service(self, seconds):
        """Evaluate the alert rules and deliver the outbox once for each virtual second."""
        with self._open_database() as database:
            scheduler = EvaluationScheduler(database)
            dispatcher = NotificationDispatcher(
                database, None, self._get_time, launch=lambda deliver: deliver()
            )
            for _ in range(seconds):
                scheduler.step(self.now)
                while not scheduler.get_delay_seconds(self.now):
                    scheduler.step(self.now)
                dispatcher.step()
                self.now += 1

    @contextmanager
    def open_forecast_service(self):
        with (
            self._open_database() as database,
            ThreadPoolExecutor(1) as executor,
        ):
            pools = [WorkerPool(lambda: nullcontext(executor)) for _ in range(2)]
            service = ForecastService(database, *pools, Health(), self._get_time)
            try:
                service.check_health()
                yield ForecastDriver(self, service)
            finally:
                service.stop()
                close_databases()

    def _open_database(self):
        return closing(open_store(self.store.data_directory, self.store.database_url))

    def _get_time(self):
        return self.now


class ForecastDriver:
    def __init__(self, application, service):
        self._application, self._service = application, service

    def run_round(self):
        self._service.run_round()

    def poll_training(self):
        """One iteration of the training loop. It trains only from the second iteration on."""
        self._service.train()
        self._application.now += 2

    def get_health_error(self):
        """The text with which the forecast part of /healthz fails, or None."""
        try:
            self._service.check_health()
        except PondcastError as error:
            return str(error)
        return None


def get_weights_format(weights):
    header_length = int.from_bytes(weights[:HEADER_LENGTH_BYTES], "little")
    header = json.loads(weights[HEADER_LENGTH_BYTES:][:header_length])
    return json.loads(header["__metadata__"]["pondcast"])["format"]


CURRENT_WEIGHTS_FORMAT = get_weights_format(pack("empty", {}, {}))
