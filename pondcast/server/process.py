"""Settings that apply to the whole interpreter."""

import gc
import os
import resource
import signal
import sys
import threading
from contextlib import suppress

MAX_OPEN_FILES = 2**16


def handle_stop_signals() -> threading.Event:
    """Returns an event that SIGINT and SIGTERM set."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def raise_open_file_limit() -> None:
    """Each connection needs a descriptor, and the usual soft limit of 1,024 is far below the hard one."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    limit = MAX_OPEN_FILES if hard_limit == resource.RLIM_INFINITY else min(hard_limit, MAX_OPEN_FILES)
    if 0 <= soft_limit < limit:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard_limit))


def tune_interpreter() -> None:
    # A thread that returns from the store gets the GIL sooner, which keeps alert latency low under load.
    sys.setswitchinterval(0.001)
    # A backlog holds many small objects, which the collector would otherwise traverse repeatedly.
    gc.freeze()
    gc.set_threshold(100_000)
    # Inherited by worker processes, whose NumPy and torch would otherwise each start a thread per core.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
