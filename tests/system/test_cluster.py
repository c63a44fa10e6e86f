"""Several processes of one service, and a Dask cluster."""

from pathlib import Path

from testkit.network import reserve_port
from testkit.stack import COMMAND, company_only, get_stub_environment
from testkit.waiting import wait_for_status, wait_until

FORECAST_COUNTER = "pondcast_forecasts_total"
# From the server's environment, since Dask warns of differing packages.
DASK_COMMAND = [Path(COMMAND[0]).with_name("dask")]
DASK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@company_only
def test_only_the_leader_forecasts_and_the_standby_takes_over(stack):
    stack.start_server("ingest").wait_until_healthy()
    stack.publish_history(pond_count=1, days=2)
    leader, standby = (
        stack.start_server("forecast,api", env=get_stub_environment()).wait_until_healthy() for _ in range(2)
    )
    wait_until(lambda: leader.get_metric(FORECAST_COUNTER))
    for server in (leader, standby):
        assert stack.create_api_client(server).get("/ponds/1/forecast").is_success
    assert standby.get_metric(FORECAST_COUNTER) == 0
    leader.kill()
    wait_until(lambda: standby.get_metric(FORECAST_COUNTER))


@company_only
def test_dask_cluster_trains_and_forecasts_before_and_after_its_restart(stack):
    port = reserve_port()
    address = f"tcp://127.0.0.1:{port}"
    scheduler = stack.start_process(*DASK_COMMAND, "scheduler", "--port", port, *DASK_OPTIONS)
    server = stack.start_server("ingest,forecast,api", "--dask", address).wait_until_healthy()
    api = stack.create_api_client(server)
    stack.publish_history(pond_count=1, days=4)
    wait_until(lambda: "no worker" in str(server.get_health()))
    worker_command = [*DASK_COMMAND, "worker", address, "--nthreads", 1, "--no-nanny", *DASK_OPTIONS]
    worker = stack.start_process(*worker_command)
    wait_for_status(api, "/ponds/1/forecast?model=wtd-lstm", timeout=120)

    worker.kill()
    scheduler.kill()
    scheduler.start()
    stack.start_process(*worker_command, env=get_stub_environment())  # The first worker ran the real models.
    stack.publish_history(pond_count=2, days=4)
    wait_for_status(api, "/ponds/2/forecast?model=wtd-lstm", timeout=120)
    assert server.wait_until_healthy().stop() == 0
