"""Counts the `sensor_fault` alerts that the measured datasets raise: python -m benchmarks.probe_faults"""

from collections import Counter, defaultdict

import numpy as np

from pondcast.domain.alerting.lifecycle import Evidence
from pondcast.domain.alerting.pond_state import RECENT_WINDOW_SECONDS
from pondcast.domain.alerting.probe_faults import detect_probe_fault
from pondcast.domain.farms import Farm, Probe
from pondcast.domain.readings.reading import collect_candidates, resolve_conflicts
from pondcast.domain.readings.series import Series
from pondcast.domain.times import DAY, format_time
from pondcast.files.reader import read_file
from training.datasets import DATA_DIRECTORY, load_dataset


def load_raw_series(name, zone):
    reports = defaultdict(lambda: defaultdict(list))
    for reading in read_file(DATA_DIRECTORY / name / "readings.csv", zone):
        reports[reading.pond][reading.time].append(reading.values)
    for pond, by_time in reports.items():
        rows = [resolve_conflicts(collect_candidates(by_time[time])) for time in sorted(by_time)]
        columns = {key: np.array([row.get(key, np.nan) for row in rows]) for key in set().union(*rows)}
        yield pond, Series(np.array(sorted(by_time)), columns)


def list_raised_faults(farm, raw):
    evidence = None
    for now in raw.times.tolist():
        probe = Probe(1, 1, 1, "", 1, 0, now, dict.fromkeys(raw.values, now), None, 0, 0, 0)
        recent = raw.slice_time(now - RECENT_WINDOW_SECONDS, now)
        fault = detect_probe_fault(farm, probe, recent, evidence, now)
        if fault and evidence is None:
            yield fault, recent.get_valid(fault.quantity)[1][-9:]
        evidence = fault and Evidence(
            fault=fault.kind, quantity=fault.quantity, value=fault.value, time=fault.time
        )


def main():
    for name in ("eluru", "ames", "apalachicola"):
        site = load_dataset(DATA_DIRECTORY / name).history.site
        farm, counts, days = Farm(name, site.latitude, site.longitude, site.timezone), Counter(), 0
        for pond, raw in load_raw_series(name, farm.zone):
            days += len(np.unique(raw.times // DAY))
            for fault, values in list_raised_faults(farm, raw):
                counts[f"{fault.kind} {fault.quantity}"] += 1
                print(
                    " ", pond, format_time(fault.time, farm.zone), fault.kind, fault.quantity, values.tolist()
                )
        print(f"{name}: {counts.total()} alerts in {days} pond-days: {dict(counts)}")


if __name__ == "__main__":
    main()
