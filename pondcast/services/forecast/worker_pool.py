"""Runs training and forecast jobs in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from itertools import chain, islice

from pondcast.domain.errors import InvalidInputError, NotFoundError, PondcastError, UnavailableError

# Idle workers are stopped, which frees the few hundred megabytes that torch uses.
IDLE_SECONDS = 20
JOB_TIMEOUT_SECONDS = 15 * 60
# Bounds memory, since each job holds its farm's weights.
MAX_QUEUED_JOBS = 64


class WorkerPool:
    """Starts an executor on demand. Thread-safe."""

    def __init__(self, open_executor: Callable[[], AbstractContextManager[Executor]]) -> None:
        self._open_executor, self._exit_stack = open_executor, ExitStack()
        self._executor: Executor | None = None
        self._lock = threading.RLock()
        self._user_count, self._used_at, self._closed = 0, 0.0, False

    def run_jobs[Key, Result](
        self, jobs: Iterable[tuple[Key, Callable[[], Result]]]
    ) -> Iterator[tuple[Key, Result]]:
        """Yield each job's key and result, in order. A job whose farm has been deleted yields nothing."""
        jobs = iter(jobs)
        if (first_job := next(jobs, None)) is None:
            return
        with self._acquire_executor() as executor:
            futures = ((key, executor.submit(job)) for key, job in chain([first_job], jobs))
            queue = deque(islice(futures, MAX_QUEUED_JOBS))
            while queue:
                key, future = queue.popleft()
                queue.extend(islice(futures, 1))
                with suppress(NotFoundError):
                    yield key, future.result(JOB_TIMEOUT_SECONDS)

    def stop_if_idle(self) -> None:
        with self._lock:
            if not self._user_count and time.monotonic() - self._used_at > IDLE_SECONDS:
                self._stop_workers()

    def close(self) -> None:
        self._closed = True
        self._stop_workers()

    @contextmanager
    def _acquire_executor(self) -> Iterator[Executor]:
        with self._lock:
            if self._closed:
                raise UnavailableError("pondcast is stopping")
            executor = self._executor or self._exit_stack.enter_context(self._open_executor())
            self._executor, self._user_count = executor, self._user_count + 1
        try:
            yield executor
        except PondcastError:
            raise
        except Exception as error:
            # Executors fail in many ways, and a broken one would fail every later job too.
            self._stop_workers()
            if not isinstance(error, BrokenExecutor | CancelledError | TimeoutError):
                raise
            raise PondcastError("a worker exited or timed out; the next job starts a new one") from error
        finally:
            with self._lock:
                self._user_count -= 1
                self._used_at = time.monotonic()

    def _stop_workers(self) -> None:
        with self._lock:
            exit_stack, self._executor = self._exit_stack.pop_all(), None
        exit_stack.close()


def create_local_pool(worker_count: int) -> WorkerPool:
    @contextmanager
    def open_executor() -> Iterator[Executor]:
        executor = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), _initialize_worker)
        yield executor
        executor.kill_workers()

    return WorkerPool(open_executor)


def create_dask_pool(address: str) -> WorkerPool:
    try:
        from distributed import Client
    except ImportError:
        raise InvalidInputError("--dask needs Dask: install pondcast with the extra [dask]") from None

    @contextmanager
    def open_executor() -> Iterator[Executor]:
        try:
            client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UnavailableError(f"cannot connect to the Dask scheduler: {error}") from error
        with closing(client):
            if not client.nthreads():
                raise UnavailableError("the Dask cluster has no worker")
            yield client.get_executor(pure=False)

    return WorkerPool(open_executor)


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    if hasattr(os, "nice"):
        os.nice(5)  # Ingestion and alerts have priority.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
