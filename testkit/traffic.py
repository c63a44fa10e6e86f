"""Sends readings with sequence numbers by MQTT and HTTP, and compares the acknowledged ones with the store."""

import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import httpx

from testkit.farm import load_stored_values
from testkit.waiting import wait_until

POND_COUNT = 100
_HTTP_POND = "by-http"
_TURBIDITY_PER_SEQUENCE_NUMBER = 1e-4  # The turbidity encodes the sequence number.


@dataclass(frozen=True, kw_only=True)
class Discrepancies:
    """Sets of sequence numbers."""

    missing: set[int]  # acknowledged but not stored
    duplicated: set[int]
    misdated: set[int]


class TrafficGenerator:
    """Each pond reports once a second. The gateway resends unacknowledged readings; the HTTP client does not."""

    def __init__(self, gateway, ingest_url, secret):
        self._gateway, self._sequence_numbers = gateway, count(1)
        headers = {"Authorization": f"Bearer {secret}"}
        self._http = httpx.Client(base_url=ingest_url, headers=headers, timeout=5)
        self._pending_by_message_id, self._newest_time_by_pond = {}, {}
        self._stopping = threading.Event()
        self.timestamps, self.acknowledgement_times = {}, {}  # By sequence number.
        self._threads = [
            threading.Thread(target=self._run_every_second, args=(send_readings,), daemon=True)
            for send_readings in (self._publish_all_ponds, self._post_reading)
        ]
        for thread in self._threads:
            thread.start()

    def publish_reading(self, pond, do, timestamp=None):
        """Returns the reading's sequence number."""
        sequence_number, reading = self._build_reading(pond, do, timestamp or int(time.time()))
        self._pending_by_message_id[self._gateway.publish(reading)] = sequence_number
        return sequence_number

    def collect_acknowledgements(self):
        """Returns the number of readings that are still unacknowledged."""
        for message_id in self._pending_by_message_id.copy().keys() & self._gateway.acknowledged_ids.copy():
            self._gateway.acknowledged_ids.discard(message_id)
            if sequence_number := self._pending_by_message_id.pop(message_id, None):
                self.acknowledgement_times[sequence_number] = time.monotonic()
        return len(self._pending_by_message_id)

    def wait_for_next_readings(self):
        """Waits until each pond that reports every second has a reading timestamped after this call."""
        now = time.time()
        ponds = [*map(str, range(POND_COUNT)), _HTTP_POND]
        wait_until(lambda: all(self._newest_time_by_pond.get(pond, 0) > now for pond in ponds))

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._http.close()

    def find_discrepancies(self, database):
        rows = [
            (round(values["turbidity"] / _TURBIDITY_PER_SEQUENCE_NUMBER), timestamp)
            for (_, _, timestamp), values in load_stored_values(database).items()
            if "turbidity" in values
        ]
        row_counts = Counter(number for number, _ in rows)
        return Discrepancies(
            missing=self.acknowledgement_times.keys() - row_counts.keys(),
            duplicated={number for number, row_count in row_counts.items() if row_count > 1},
            misdated={number for number, timestamp in rows if timestamp != self.timestamps[number]},
        )

    def _build_reading(self, pond, do, timestamp):
        sequence_number = next(self._sequence_numbers)
        self.timestamps[sequence_number] = self._newest_time_by_pond[pond] = timestamp
        turbidity = sequence_number * _TURBIDITY_PER_SEQUENCE_NUMBER
        values = {"do": do + sequence_number % 9 / 100, "water_temp": 29, "turbidity": turbidity}
        return sequence_number, {"pond": pond, "time": timestamp, **values}

    def _run_every_second(self, send_readings):
        timestamp = int(time.time())
        while not self._stopping.is_set():
            send_readings(timestamp := max(timestamp + 1, int(time.time())))
            self._stopping.wait(timestamp + 1 - time.time())

    def _publish_all_ponds(self, timestamp):
        for pond in range(POND_COUNT):
            self.publish_reading(str(pond), 7, timestamp)
            self._stopping.wait(0.8 / POND_COUNT)
            self.collect_acknowledgements()

    def _post_reading(self, timestamp):
        sequence_number, reading = self._build_reading(_HTTP_POND, 7, timestamp)
        with suppress(httpx.TransportError):
            if self._http.post("/api/v1/ingest", json=reading).is_success:
                self.acknowledgement_times[sequence_number] = time.monotonic()
