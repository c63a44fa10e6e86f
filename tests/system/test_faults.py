"""A short fault campaign, with each fault once. `python -m benchmarks.faults` runs the long one."""

import subprocess
import sys
import time

import pytest

from testkit.campaign import run_campaign
from testkit.fake_clock import FAKETIME_LIBRARY, FakeClock
from testkit.faults import TIMESCALE_ROOT
from testkit.stack import MOSQUITTO, get_stub_environment

pytestmark = pytest.mark.skipif(
    not (FAKETIME_LIBRARY and TIMESCALE_ROOT and MOSQUITTO), reason="requires `source .ci/services`"
)
CLOCK_PROBE = """
import sys, threading, time
for _ in sys.stdin:
    start = time.monotonic()
    time.sleep(0.05)
    threading.Event().wait(0.05)
    print(time.time(), time.monotonic(), time.monotonic() - start, flush=True)
"""


def test_clock_fault_steps_the_wall_clock_and_leaves_timeouts_intact(tmp_path):
    """Without this, the campaign would also pass if libfaketime had no effect."""
    clock = FakeClock(tmp_path, {})
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": clock.environment}
    with subprocess.Popen([sys.executable, "-c", CLOCK_PROBE], **options) as process:
        for offset in (0, 10_800, -259_200):
            clock.set_offset(offset)
            print(file=process.stdin, flush=True)
            wall_time, monotonic_time, waited_seconds = map(float, process.stdout.readline().split())
            assert wall_time == pytest.approx(time.time() + offset, abs=10)
            assert monotonic_time == pytest.approx(time.monotonic(), abs=10)
            assert 0.1 <= waited_seconds < 10


@pytest.mark.parametrize(("is_company", "fault_count"), [(False, 8), (True, 12)], ids=["box", "company"])
def test_faults_lose_no_reading_and_no_alert(tmp_path, is_company, fault_count):
    result = run_campaign(tmp_path, is_company, fault_count, seed=1, environment=get_stub_environment())
    assert len(result.fault_counts) == fault_count
    assert result.acknowledged_count > 500
    assert (result.lost_count, result.duplicated_count, result.misdated_count) == (0, 0, 0)
    assert result.logged_warnings == []
