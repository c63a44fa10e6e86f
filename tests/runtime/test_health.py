import threading

from pondcast.domain.errors import UnavailableError
from pondcast.runtime.health import Health, HealthStatus
from pondcast.runtime.periodic import PeriodicTask


def test_healthy_report_expires(clock):
    health = Health(clock)
    health.mark_healthy("alert", ttl_seconds=5)
    assert health.get_report()["alert"].ok
    clock.now += 6
    assert health.get_report()["alert"] == HealthStatus(False, "stalled")


def test_repeated_failure_is_logged_once_per_interval(clock, caplog):
    health = Health(clock)
    for seconds in (0, 100, 200):
        clock.now += seconds
        health.mark_unhealthy("alert", UnavailableError(f"failure after {seconds}"))
    assert caplog.messages == ["alert: failure after 0", "alert: failure after 200"]


def test_wakeup_runs_the_task_before_its_interval():
    wakeup, steps = threading.Event(), threading.Semaphore(0)

    def step():
        wakeup.clear()
        steps.release()

    task = PeriodicTask("part", step, 3600, Health(), wakeup=wakeup)
    task.start()
    assert steps.acquire(timeout=30)
    wakeup.set()
    assert steps.acquire(timeout=30)
    task.stop()
