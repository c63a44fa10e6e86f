import numpy as np
import pytest

from pondcast.domain.chemistry import (
    SEA_LEVEL_HPA,
    compute_do_saturation,
    compute_nh3_fraction,
    compute_standard_pressure,
)
from pondcast.domain.readings.series import Series, WaterConditions, add_derived_quantities, combine_probes
from pondcast.domain.units import get_conversion


def build_series(times=(0,), **columns):
    return Series(
        np.array(times), {name: np.array(values, float, ndmin=1) for name, values in columns.items()}
    )


@pytest.mark.parametrize(
    ("celsius", "ppt", "atm", "expected"),
    [
        (0, 0, 1, 14.621),
        (20, 0, 1, 9.092),
        (30, 0, 1, 7.559),
        (30, 15, 1, 6.961),
        (30, 35, 1, 6.237),
        (25, 0, 0.9, 7.411),
    ],
)
def test_saturation(celsius, ppt, atm, expected):
    assert compute_do_saturation(celsius, ppt, atm * SEA_LEVEL_HPA) == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("celsius", "ph", "ppt", "percent"),
    [(25, 7, 0, 0.564), (25, 8, 0, 5.366), (30, 8, 0, 7.432), (30, 9, 0, 44.53), (30, 8, 35, 5.926)],
)
def test_un_ionised_fraction(celsius, ph, ppt, percent):
    assert 100 * compute_nh3_fraction(celsius, ph, ppt) == pytest.approx(percent, rel=1e-3)


def test_a_probe_left_at_salinity_zero_is_corrected_once():
    shown = build_series(do=3.0, water_temp=30)
    assert add_derived_quantities(shown, WaterConditions(35, probe_compensates=False)).values[
        "do"
    ] == pytest.approx(2.48, abs=0.005)
    assert add_derived_quantities(shown, WaterConditions(35)).values["do"] == 3.0
    # A percentage needs the pond's salinity and no correction on top.
    percent = build_series(do_pct=100, water_temp=30)
    assert add_derived_quantities(percent, WaterConditions(35, probe_compensates=False)).values["do"] == 6.237


def test_salinity_sensor_overrides_the_setting():
    assert (
        add_derived_quantities(
            build_series(do_pct=100, water_temp=30, salinity=15), WaterConditions(35)
        ).values["do"]
        == 6.961
    )


@pytest.mark.parametrize("barometer", [None, 911.9, SEA_LEVEL_HPA])
def test_pressure_comes_from_the_barometer_or_the_altitude(barometer):
    weather = build_series(pressure=barometer) if barometer else Series()
    water = WaterConditions(pressure=compute_standard_pressure(880), weather=weather)
    assert add_derived_quantities(build_series(do_pct=100, water_temp=25), water).values[
        "do"
    ] == pytest.approx(7.411, abs=0.003)


def test_a_percentage_gives_oxygen_without_a_thermometer():
    assert add_derived_quantities(build_series(do_pct=25), WaterConditions()).values["do"] == pytest.approx(
        1.89
    )


def test_probes_combine_to_the_worst_oxygen_and_the_mean_temperature():
    top, bottom = (
        build_series([0, 600], do=[8, 7], water_temp=[30, 30]),
        build_series([300], do=3, water_temp=26),
    )
    pond = combine_probes([top, bottom])
    assert pond.values["do"].tolist() == [8, 3, 3]
    assert pond.values["water_temp"].tolist() == [30, 28, 28]


@pytest.mark.parametrize(
    ("quantity", "unit", "value", "expected"),
    [
        ("water_temp", "°F", 86, ("water_temp", 30)),
        ("do", "% sat", 80, ("do_pct", 80)),
        ("do", "µg/L", 2500, ("do", 2.5)),
        ("ph", "0.01", 782, ("ph", 7.82)),
        ("pressure", "kPa", 101.3, ("pressure", 1013)),
    ],
)
def test_units(quantity, unit, value, expected):
    convert = get_conversion(quantity, unit)
    assert (convert.quantity, convert(value)) == expected
