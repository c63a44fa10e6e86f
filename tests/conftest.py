import gc
import os
import shutil
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from pondcast.application.farms import create_farm
from pondcast.domain.farms import Farm
from pondcast.migrations import open_store
from pondcast.store import schema
from pondcast.store.database import SQLITE_FILE
from testkit.farm import FarmHarness, VirtualClock
from testkit.postgres import create_temporary_database
from testkit.webhook import Webhook

settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("quick")

# Path prefixes, longest first, so that no xdist worker starts a long test near the end of the run.
RUN_FIRST = (
    "tests/system/test_end_to_end.py",
    "tests/system/test_faults.py",
    "tests/system/test_cluster.py",
    "tests/system/test_schema.py",
    "tests/system/",
    "tests/dashboard/",
    "tests/models/",
    "tests/upgrade/",
)


def pytest_configure():
    """Sets the environment that xdist workers and the tests' subprocesses inherit."""
    # Tests run in parallel already, so more threads per process only compete for the cores.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    # Without cached bytecode, each of more than 100 subprocesses compiles every module that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.hookimpl(tryfirst=True)  # xdist reads the group markers in its own implementation of this hook.
def pytest_collection_modifyitems(items):
    """Orders the tests, and groups those that share expensive state, for `--dist loadgroup`."""

    def get_rank(item):
        return next(
            (index for index, path in enumerate(RUN_FIRST) if item.nodeid.startswith(path)), len(RUN_FIRST)
        )

    items.sort(key=get_rank)
    for item in items:
        # A model test module caches trained weights, and a dashboard test module starts one browser.
        if item.nodeid.startswith(("tests/models/", "tests/dashboard/")):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


def pytest_collection_finish():
    gc.freeze()  # Full collections then skip the objects of the imported modules.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PONDCAST_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def _clear_environment_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("PONDCAST_") and "_TEST_" not in name]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _raise_warnings_in_subprocesses(monkeypatch):
    """A subprocess that logs the exception and continues is caught by `Stack.find_logged_warnings`."""
    monkeypatch.setenv("PYTHONWARNINGS", "error")


@pytest.fixture(scope="session")
def new_postgres():
    """Returns a function that creates an empty database on the server that PONDCAST_TEST_DATABASE names."""
    if not (server := os.environ.get("PONDCAST_TEST_DATABASE")):
        pytest.skip("PONDCAST_TEST_DATABASE does not name a TimescaleDB server")
    with ExitStack() as databases:
        yield lambda: databases.enter_context(create_temporary_database(server))


@pytest.fixture(scope="session")
def _postgres_url(new_postgres):
    return new_postgres()


@pytest.fixture
def empty_postgres(_postgres_url, tmp_path):
    """Reuses one database: deleting its rows is about 100 times faster than creating another."""
    with closing(open_store(tmp_path, _postgres_url)) as store, store.begin() as connection:
        for table in (schema.farms, schema.readings, schema.rejected, schema.broker_sessions):
            connection.execute(table.delete())
    return _postgres_url


@pytest.fixture(scope="session")
def _empty_sqlite(tmp_path_factory):
    directory = tmp_path_factory.mktemp("empty")
    open_store(directory).close()
    return directory / SQLITE_FILE


@pytest.fixture(params=["sqlite", "timescale"])
def database(request, tmp_path, _empty_sqlite):
    """An empty store of each dialect. Mark a test with `sqlite_only` if the dialect is irrelevant."""
    (data := tmp_path / "data").mkdir()
    if request.param == "sqlite":
        shutil.copy(_empty_sqlite, data)
        store = open_store(data)
    else:
        store = open_store(data, request.getfixturevalue("empty_postgres"))
    yield store
    store.close()


@pytest.fixture
def farm(database):
    return create_farm(database, Farm("delta", 16.7, 81.1, "Asia/Kolkata"))


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def harness(database, farm, clock):
    return FarmHarness(database, farm, clock)


@pytest.fixture
def api(harness):
    """An API client with an admin token, on the virtual clock."""
    with harness.create_client() as client:
        yield client


@pytest.fixture
def new_webhook():
    """Returns a function that starts a webhook server."""
    webhooks = []

    def start_webhook():
        webhooks.append(Webhook())
        return webhooks[-1]

    yield start_webhook
    for webhook in webhooks:
        webhook.stop()


@pytest.fixture
def webhook(new_webhook):
    return new_webhook()
