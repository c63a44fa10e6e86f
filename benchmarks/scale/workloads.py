"""Synthetic readings, as MQTT packets and as CSV files."""

import time
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.scale.publisher import encode_readings
from pondcast.domain.times import DAY
from pondcast.gateway_sim.random_processes import STEP

UNSIMULATED_VALUES = {"salinity": 15.0, "turbidity": 40.0, "nitrite": 0.2, "nitrate": 1.5, "tp": 0.3}
# The mean and the amplitude of each quantity's daily cycle.
WATER_CYCLES = {"do": (6, 2), "water_temp": (28, 2), "ph": (7.8, 0.3), "tan": (0.5, 0.1)}
WEATHER_CYCLES = {"air_temp": (27, 4), "solar": (400, 300), "wind_speed": (3, 1), "humidity": (70, 10)}


def build_reading(pond: int, timestamp: int) -> dict[str, object]:
    """Returns a payload of ten values that raise no alert."""
    offset = (timestamp // STEP * 7 + pond) % 50 / 100
    return {"pond": str(pond), "time": timestamp, "aerators": 0, **_build_values(offset)}


def build_packets(gateways: Iterable[str], pond_count: int, step_count: int) -> dict[str, list[bytes]]:
    """Each gateway reports its ponds in turn, for the `step_count` time steps up to now."""
    now = int(time.time())
    readings = [
        build_reading(pond, now - STEP * age)
        for age in reversed(range(step_count))
        for pond in range(pond_count)
    ]
    return {gateway: encode_readings(gateway, readings) for gateway in gateways}


def write_cycle_csv(
    path: Path, cycles: Mapping[str, tuple[float, float]], ponds: Iterable[object], timestamps: range
) -> Path:
    """Writes a daily sine wave with noise for each quantity. The pond "" is the weather station."""
    rng = np.random.default_rng(0)
    means, amplitudes = np.array(list(cycles.values())).T
    wave = np.sin(np.array(timestamps) * 2 * np.pi / DAY)[:, None]
    with path.open("w") as file:
        file.write(f"pond,time,{','.join(cycles)}\n")
        for pond in ponds:
            values = means + amplitudes * (wave + rng.normal(0, 0.05, (len(timestamps), len(means))))
            rows = zip(timestamps, values.round(2).tolist(), strict=True)
            file.writelines(f"{pond},{timestamp},{','.join(map(str, row))}\n" for timestamp, row in rows)
    return path


@cache
def _build_values(offset: float) -> dict[str, float]:
    values = {"do": 6.5, "water_temp": 29.0, "ph": 7.5, "tan": 0.2, **UNSIMULATED_VALUES}
    return {name: round(value + offset, 2) for name, value in values.items()}
