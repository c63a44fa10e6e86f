import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import active_children

import pytest

from pondcast.domain.errors import NotFoundError, PondcastError, UnavailableError
from pondcast.services.forecast import worker_pool
from testkit.waiting import wait_until


@pytest.fixture
def pool():
    with closing(worker_pool.create_local_pool(1)) as pool:
        yield pool


def run_job(pool, job):
    return dict(pool.run_jobs([("key", job)]))["key"]


def test_timeout_kills_the_worker_and_the_next_job_starts_another(pool, monkeypatch):
    pid = run_job(pool, os.getpid)
    with monkeypatch.context() as patch, pytest.raises(PondcastError, match="timed out"):
        patch.setattr(worker_pool, "JOB_TIMEOUT_SECONDS", 0.5)
        run_job(pool, partial(time.sleep, 600))
    wait_until(lambda: pid not in {process.pid for process in active_children()})
    assert run_job(pool, os.getpid) != pid


def test_closed_pool_rejects_jobs(pool):
    pool.close()
    with pytest.raises(UnavailableError):
        run_job(pool, os.getpid)


def test_results_keep_their_order_and_omit_deleted_farms():
    def get_farm_id(farm_id):
        if farm_id == 1:
            raise NotFoundError("the farm has been removed")
        return farm_id

    farm_ids = range(2 * worker_pool.MAX_QUEUED_JOBS)
    with closing(worker_pool.WorkerPool(lambda: ThreadPoolExecutor(2))) as pool:
        results = list(pool.run_jobs((id, partial(get_farm_id, id)) for id in farm_ids))
    assert results == [(id, id) for id in farm_ids if id != 1]
