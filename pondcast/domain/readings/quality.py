"""Flags for raw values that cannot be a measurement. Such values are stored, but never used."""

from collections.abc import Mapping
from enum import IntFlag

import numpy as np
from numpy.typing import NDArray

from pondcast.domain.quantities import QUANTITIES

# What DS18B20 thermometers and data loggers write when they have no measurement.
_ERROR_CODES = np.array([85, -127, -99, -99.9, -888.88, -999, -9999, 9999, 65535])
_ZERO_WHEN_DEAD = ("do", "do_pct", "water_temp")


class Flag(IntFlag):
    RANGE = 1
    SENTINEL = 2
    SPIKE = 4
    RATE_OF_CHANGE = 8
    FLAT_LINE = 16


FAULTY = Flag.RANGE | Flag.SENTINEL


def flag_values(values: Mapping[str, NDArray[np.float64]]) -> dict[str, NDArray[np.uint8]]:
    """Flag each cell from its own row alone, so the result never depends on later readings."""
    zero = {name: values[name] == 0 for name in _ZERO_WHEN_DEAD if name in values}
    # A dead probe reports 0 for oxygen and temperature at once. Zero oxygen alone is anoxia.
    dead = (zero.get("do", False) | zero.get("do_pct", False)) & zero.get("water_temp", False)
    flags = {}
    for name, column in values.items():
        quantity = QUANTITIES[name]
        out_of_range = (column < quantity.low) | (column > quantity.high)
        flag = out_of_range.astype(np.uint8)
        if out_of_range.any():
            flag[out_of_range & np.isin(column, _ERROR_CODES)] = Flag.SENTINEL
        if name in zero:
            flag[zero[name] & dead] = Flag.SENTINEL
        flags[name] = flag
    return flags
