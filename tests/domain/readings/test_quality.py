import numpy as np
import pytest

from pondcast.domain.history import History, PondHistory, Site
from pondcast.domain.readings.quality import Flag
from pondcast.domain.readings.quality_checks import flag_series, mask_suspect_values
from pondcast.domain.readings.series import Series

OK, RANGE, SENTINEL, SPIKE, RATE, FLAT = 0, *Flag
nan = np.nan


def build_series(minutes=10, **columns):
    count = len(next(iter(columns.values())))
    return Series(
        np.arange(count) * minutes * 60, {name: np.array(values, float) for name, values in columns.items()}
    )


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("water_temp", [29, 85, -127, 60, nan, 29], [OK, SENTINEL, SENTINEL, RANGE, OK, OK]),
        ("do", [1, 0, -0.2, 70, -999], [OK, OK, OK, RANGE, SENTINEL]),
        ("do", [7, 7.1, 1.5, 7, 6.9], [OK, OK, SPIKE, OK, OK]),
        ("do", [7, 7.1, 2.0, 1.8, 1.5], [OK, OK, RATE, OK, OK]),
        ("ph", [8.0, 8.1, 9.5, 60, 8.1], [OK, OK, SPIKE, RANGE, OK]),
    ],
)
def test_flags(name, values, expected):
    assert flag_series(build_series(**{name: values}))[name].tolist() == expected


def test_zero_for_both_oxygen_and_temperature_is_a_dead_probe():
    flags = flag_series(build_series(do=[0, 0, 2], water_temp=[0, 1, 0]))
    assert flags["do"].tolist() == flags["water_temp"].tolist() == [SENTINEL, OK, OK]


def test_a_value_is_a_flat_line_after_four_hours():
    assert flag_series(build_series(60, do=[6.2] * 6 + [6.3]))["do"].tolist() == [OK] * 4 + [FLAT] * 2 + [OK]


def test_masking_removes_spikes_and_flat_lines_but_keeps_crashes_and_anoxia():
    def seen(values):
        history = History(Site(0, 0, "UTC"), {"7": PondHistory(build_series(60, do=values))})
        return mask_suspect_values(history).ponds["7"].sensors.get_valid("do")[1].tolist()

    assert seen([10, 11, 1, 10, 9]) == [10, 11, 10, 9]
    assert seen([6.2] * 7 + [6.3]) == [6.2] * 4 + [6.3]
    assert seen([10, 11, 1]) == [10, 11, 1]
    assert seen([0.1] * 8) == [0.1] * 8
