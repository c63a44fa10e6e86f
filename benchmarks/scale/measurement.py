"""Measures wall time, CPU time and memory."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from testkit.waiting import wait_until

type Row = tuple[str, ...]
type Rows = Iterator[Row]

_IDLE_WINDOW_SECONDS, _IDLE_CPU_FRACTION = 3, 0.15


def scale_count(count: int, size: float, minimum: int = 1) -> int:
    return max(minimum, round(count * size))


def measure_median_seconds(*functions: Callable[[], object], repeat_count: int) -> list[float]:
    """The calls are interleaved, so that background load affects all `functions` equally."""
    durations: list[list[float]] = [[] for _ in functions]
    for _ in range(repeat_count):
        for function, function_durations in zip(functions, durations, strict=True):
            start = time.perf_counter()
            function()
            function_durations.append(time.perf_counter() - start)
    return list(map(statistics.median, durations))


def format_comparison(label: str, seconds: float, baseline_seconds: float, baseline_label: str) -> Row:
    baseline = f"{1000 * baseline_seconds:,.0f} ms, {baseline_label}"
    return label, f"{1000 * seconds:,.0f} ms", baseline, f"{seconds / baseline_seconds:.2f}"


def get_resident_megabytes(pid: int) -> float:
    """Includes the descendants of `pid`."""
    return _sum_over_process_tree(pid, lambda process: process.memory_info().rss) / 1e6


def get_cpu_seconds(pid: int) -> float:
    """User and system time of `pid` and of its descendants, running or exited."""
    return _sum_over_process_tree(pid, lambda process: sum(process.cpu_times()[:4]))


def wait_until_idle(pid: int, timeout: float = 600) -> None:
    def is_idle() -> bool:
        start = get_cpu_seconds(pid)
        time.sleep(_IDLE_WINDOW_SECONDS)
        return get_cpu_seconds(pid) - start < _IDLE_CPU_FRACTION * _IDLE_WINDOW_SECONDS

    wait_until(is_idle, timeout)


def _sum_over_process_tree(pid: int, get_value: Callable[[psutil.Process], float]) -> float:
    total, root = 0.0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += get_value(process)
    return total
