"""Under any mix of faults, a pond in danger is not `ok`, and a person is notified within the documented time."""

import os
import tempfile
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from pondcast.application.channels import delete_channel, list_channels
from pondcast.application.devices import map_device
from pondcast.application.farms import create_farm
from pondcast.application.gateways import delete_gateway
from pondcast.application.ponds import get_pond, retire_probe
from pondcast.domain.farms import Farm
from pondcast.domain.times import HOUR, MINUTE
from pondcast.migrations import open_store
from testkit.farm import FarmHarness, VirtualClock
from testkit.webhook import Webhook

STEP_SECONDS = 10 * MINUTE
# Each fault's `do` value from the true one and the step number, and the time within which it is reported.
SENSORS = {
    "healthy": (lambda do, step: do, 0),
    "dead": (None, 2 * HOUR + 10 * MINUTE),
    "null": (lambda do, step: None, 2 * HOUR + 10 * MINUTE),
    "text": (lambda do, step: "ERR", 2 * HOUR + 10 * MINUTE),
    "error code": (lambda do, step: -999, 30 * MINUTE),
    "intermittent": (lambda do, step: -999 if step % 3 else do, 90 * MINUTE),
    "stuck": (lambda do, step: -999 if step % 18 == 0 else 6.51 if step % 7 == 0 else 6.5, 5 * HOUR),
    "erratic": (lambda do, step: [6, 31, 12, 34, 5, 22][step % 6], 90 * MINUTE),
    "percent": (lambda do, step: round(do * 13, 1), 30 * MINUTE),
}
# Each fault's `time` value from the true one, and the delay that it may add.
CLOCKS = {
    "right": (lambda now: now, 0),
    "absent": (lambda now: None, 0),
    "unset": (lambda now: now % 10**6, 0),
    "unreadable": (lambda now: "0000-00-00 00:00:00", 0),
    "fast": (lambda now: now + 8 * HOUR, 0),
    "UTC as local": (lambda now: f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%S}", 40 * MINUTE),
    "years slow": (lambda now: now - 14 * 365 * 24 * HOUR, 40 * MINUTE),
}
# Each payload from the value, and whether its oxygen can be read.
FORMATS = {
    "native": (lambda do: {"pond": "a", "do": do}, True),
    "nested": (lambda do: {"pond": "a", "sensors": {"do": do}}, True),
    "mapped device": (lambda do: {"device": "buoy", "ch1": do}, True),
    "unknown key": (lambda do: {"pond": "a", "x7": do}, False),
    "unmapped device": (lambda do: {"device": "other", "ch1": do}, False),
}


class FarmUnderFaults(RuleBasedStateMachine):
    """Pond `a` suffers the faults. Pond `b` is healthy, and must raise no alert."""

    @initialize()
    def create_farm(self):
        self.cleanup = ExitStack()
        data = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        database = self.cleanup.enter_context(closing(open_store(data)))
        self.harness = FarmHarness(
            database, create_farm(database, Farm("delta", 16.7, 81.1, "Asia/Kolkata")), VirtualClock()
        )
        self.webhook = Webhook()
        self.cleanup.callback(self.webhook.stop)
        self.harness.add_channel(self.webhook.url)
        self.harness.add_gateway("healthy")
        self.map_buoy()
        self.sensor, self.clock, self.format, self.is_low, self.step_count = (
            "healthy",
            "right",
            "native",
            False,
            0,
        )
        self.has_gateway, self.changed_at = True, self.harness.clock()
        self.advance(4)

    def teardown(self):
        if hasattr(self, "cleanup"):
            self.cleanup.close()

    def map_buoy(self):
        map_device(self.harness.get_context(), "gw", "buoy", {"pond": "a", "fields": {"ch1": "do"}})

    @rule(sensor=st.sampled_from(list(SENSORS)), is_low=st.booleans())
    def set_sensor(self, sensor, is_low):
        self.sensor = sensor
        if sensor == "percent":  # Until it has once been plentiful, % cannot be told from mg/L.
            self.is_low, self.clock, self.format = False, "right", "native"
            self.changed_at = self.harness.clock()
            self.advance(4)
        self.set_oxygen(is_low)

    @rule(clock=st.sampled_from(list(CLOCKS)), is_low=st.booleans())
    def set_device_clock(self, clock, is_low):
        self.clock = clock
        self.set_oxygen(is_low)

    @rule(name=st.sampled_from(list(FORMATS)), is_low=st.booleans())
    def set_format(self, name, is_low):
        self.format = name
        self.set_oxygen(is_low)

    @rule(is_low=st.booleans())
    def toggle_gateway(self, is_low):
        if self.has_gateway:
            delete_gateway(self.harness.get_context(), "gw")
        else:
            self.harness.add_gateway("gw")
            self.map_buoy()
        self.has_gateway = not self.has_gateway
        self.set_oxygen(is_low)

    @rule()
    def retire_probes(self):
        if self.sensor != "percent":  # Retiring such a probe declares that its unit is right.
            for probe in get_pond(self.harness.get_context(), "a").probes:
                retire_probe(self.harness.get_context(), "a", probe.name)
            self.set_oxygen(self.is_low)

    @rule()
    def restart_alert_service(self):
        self.harness.restart()
        self.advance(1)

    @rule()
    def add_lab_sample(self):
        self.harness.publish({"pond": "a", "probe": "lab", "do": 5.8}, gateway="healthy")
        self.advance(1)

    @rule()
    def replace_channel(self):
        delete_channel(self.harness.get_context(), list_channels(self.harness.get_context())[0].name)
        self.harness.add_channel(self.webhook.url)
        self.webhook.calls.clear()
        self.advance(1)

    def set_oxygen(self, is_low):
        """Runs until the deadline has passed, so that every change is checked."""
        self.is_low, self.changed_at = is_low, self.harness.clock()
        self.advance((self.get_deadline_seconds() or 0) // STEP_SECONDS + 2)

    def get_deadline_seconds(self):
        """None while the pond is safe and monitored."""
        if not (self.has_gateway and FORMATS[self.format][1]):
            return SENSORS["dead"][1]
        if self.sensor == "healthy" and not self.is_low:
            return None
        return SENSORS[self.sensor][1] + CLOCKS[self.clock][1]

    def advance(self, step_count):
        for _ in range(step_count):
            self.step_count += 1
            self.harness.clock.now += STEP_SECONDS - 2
            self.publish_readings()
            self.harness.run_until_idle()
            self.check_ponds()

    def publish_readings(self):
        variation, now = self.step_count * 7 % 11 / 20, int(self.harness.clock())
        self.harness.publish({"pond": "b", "do": 6 + variation}, gateway="healthy")
        if self.has_gateway and (read_sensor := SENSORS[self.sensor][0]):
            payload = FORMATS[self.format][0](
                read_sensor((1.8 if self.is_low else 6) + variation, self.step_count)
            )
            self.harness.publish(payload | {"water_temp": 28 + variation, "time": CLOCKS[self.clock][0](now)})

    def check_ponds(self):
        context, deadline = self.harness.get_context(), self.get_deadline_seconds()
        if deadline is not None and context.now - self.changed_at >= deadline:
            pond, notified_ids = get_pond(context, "a"), {alert["id"] for alert in self.webhook.alerts()}
            assert pond.status == "critical"
            assert any(alert.level == "critical" and alert.id in notified_ids for alert in pond.alerts)
        assert all(alert["pond"] != "b" for alert in self.webhook.alerts())


TestFarmUnderFaults = FarmUnderFaults.TestCase
TestFarmUnderFaults.settings = settings(
    max_examples=int(os.environ.get("PONDCAST_TEST_EXAMPLES", 10)),
    stateful_step_count=10,
    deadline=None,
    derandomize=True,
    database=None,
)
