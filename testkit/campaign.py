"""Injects seeded faults under load, several at a time. During each round, one pond reports low oxygen."""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

from pondcast.domain.errors import UnavailableError
from pondcast.domain.times import DAY
from pondcast.store.repositories.farms import PONDS
from testkit.faults import CLOCK_FAULT, FaultInjector
from testkit.traffic import TrafficGenerator
from testkit.waiting import wait_for_value, wait_until
from testkit.webhook import Webhook

# Mosquitto persists its queue every 1 to 2 seconds, except while its disk is full.
_BROKER_LOSS_WINDOW_SECONDS = 5
_RECOVERY_TIMEOUT_SECONDS = 120


@dataclass(kw_only=True)
class CampaignResult:
    fault_counts: Counter = field(default_factory=Counter)
    recovery_seconds: list[float] = field(default_factory=list)  # from the faults' end to the notification
    acknowledged_count: int = 0
    lost_count: int = 0
    duplicated_count: int = 0
    misdated_count: int = 0
    broker_lost_count: int = 0  # acknowledged by Mosquitto only, shortly before it was killed
    logged_warnings: list[str] = field(default_factory=list)


def run_campaign(
    directory, is_company, fault_count, seed, log=print, environment=os.environ, concurrent_count=2
):
    """`environment` holds the variables of the pondcast processes. A round has `concurrent_count` faults."""
    rng, result = random.Random(seed), CampaignResult()
    with closing(FaultInjector(directory, is_company, rng, environment)) as injector, ExitStack() as cleanup:
        stack, webhook = injector.stack, Webhook()
        cleanup.callback(webhook.stop)
        stack.add_channel(webhook.url, per_minute=600)
        now = int(time.time())
        injector.gateway.publish_and_wait(
            [{"pond": "0", "time": now - age, "do": 7 + age % 7 / 10} for age in range(2 * DAY, 0, -600)]
        )
        injector.gateway.acknowledged_ids.clear()
        traffic = TrafficGenerator(injector.gateway, injector.servers["api"].url, stack.secrets["gw"])
        cleanup.callback(traffic.stop)

        fault_queue = []
        while result.fault_counts.total() < fault_count:
            fault_queue = fault_queue or rng.sample(list(injector.faults), len(injector.faults))
            fault_names, fault_queue = fault_queue[:concurrent_count], fault_queue[concurrent_count:]
            result.fault_counts.update(fault_names)
            pond = f"low-{len(result.recovery_seconds)}"
            result.recovery_seconds.append(_inject_faults(injector, traffic, webhook, fault_names, pond, rng))
            log(f"{' and '.join(fault_names)}: recovered in {result.recovery_seconds[-1]:.1f} s")

        traffic.wait_for_next_readings()  # A probe's next reading corrects those that a wrong clock misdated.
        traffic.stop()
        last_number = traffic.publish_reading("last", 7)
        wait_for_value(traffic.collect_acknowledgements, 0)
        wait_until(lambda: last_number not in traffic.find_discrepancies(stack.database).missing)
        api = stack.create_api_client(injector.servers["api"])
        wait_until(lambda: api.get("/ponds/0/forecast").is_success, 120)

        discrepancies = traffic.find_discrepancies(stack.database)
        result.acknowledged_count = len(traffic.acknowledgement_times)
        result.broker_lost_count = sum(
            _is_in_broker_loss_window(injector, traffic, number) for number in discrepancies.missing
        )
        result.lost_count = len(discrepancies.missing) - result.broker_lost_count
        result.duplicated_count = len(discrepancies.duplicated)
        result.misdated_count = len(discrepancies.misdated)
        result.logged_warnings = stack.find_logged_warnings()
    return result


def _inject_faults(injector, traffic, webhook, fault_names, pond, rng):
    """Returns the seconds from the end of the faults until the low reading of `pond` is notified."""
    with ExitStack() as active_faults:
        for name in fault_names:
            time.sleep(rng.uniform(0, 0.5))  # Random delays vary the interleaving with the traffic.
            active_faults.enter_context(injector.faults[name]())
            if name == fault_names[0]:
                low_number = traffic.publish_reading(pond, 2)
        time.sleep(rng.uniform(0.3, 2))
    end_time = time.monotonic()
    if CLOCK_FAULT in fault_names and injector.clock_step_seconds < 0:
        # The slow server clock misdated the low reading. If it was the only one, no other probe reveals that.
        wait_until(lambda: int(time.time()) > traffic.timestamps[low_number])
        low_number = traffic.publish_reading(pond, 2)

    def has_recovered():
        if not injector.check_health():
            return False
        if any(alert["pond"] == pond for alert in webhook.alerts("low_do")):
            return True
        # No notification is expected for a reading that the broker lost and that has not arrived in 10 s.
        if time.monotonic() - end_time > 10 and _is_in_broker_loss_window(injector, traffic, low_number):
            with suppress(UnavailableError), injector.stack.database.connect() as connection:
                return not PONDS.find(connection, name=pond)
        return False

    wait_until(has_recovered, _RECOVERY_TIMEOUT_SECONDS)
    return time.monotonic() - end_time


def _is_in_broker_loss_window(injector, traffic, sequence_number):
    acknowledged_at = traffic.acknowledgement_times.get(sequence_number, 0)
    return any(
        -1 < killed_at - acknowledged_at < _BROKER_LOSS_WINDOW_SECONDS
        for killed_at in injector.broker_kill_times
    )
