"""Water chemistry. Each function takes numbers or arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

KELVIN = 273.15
SEA_LEVEL_HPA = 1013.25


def compute_do_saturation(
    water_temp: ArrayLike, salinity: ArrayLike = 0.0, pressure: ArrayLike = SEA_LEVEL_HPA
) -> NDArray[np.float64]:
    """Oxygen in mg/L of water at equilibrium with the air, after Benson and Krause."""
    celsius = np.asarray(water_temp, dtype=float)
    inverse = 1 / (celsius + KELVIN)
    log_freshwater = -139.34411 + inverse * (
        1.575701e5 + inverse * (-6.642308e7 + inverse * (1.2438e10 - 8.621949e11 * inverse))
    )
    salting_out = np.multiply(salinity, 0.017674 + inverse * (-10.754 + 2140.7 * inverse))
    atm = np.divide(pressure, SEA_LEVEL_HPA)
    vapour = np.exp(11.8571 - inverse * (3840.7 + 216961 * inverse))
    virial = 9.75e-4 + celsius * (-1.426e-5 + 6.436e-8 * celsius)
    pressure_factor = (atm - vapour) * (1 - virial * atm) / ((1 - vapour) * (1 - virial))
    return np.asarray(np.exp(log_freshwater - salting_out) * pressure_factor)


def compute_nh3_fraction(
    water_temp: ArrayLike, ph: ArrayLike, salinity: ArrayLike = 0.0
) -> NDArray[np.float64]:
    """The un-ionised, toxic fraction of total ammonia: Emerson's pKa with Khoo's salt term."""
    celsius, salt = np.asarray(water_temp, dtype=float), np.asarray(salinity, dtype=float)
    ionic_strength = 19.9273 * salt / (1000 - 1.005109 * salt)
    pka = 0.09018 + 2729.92 / (celsius + KELVIN) + (0.1552 - 3.142e-4 * celsius) * ionic_strength
    return np.asarray(1 / (1 + 10 ** (pka - np.asarray(ph, dtype=float))))


def compute_standard_pressure(altitude: float) -> float:
    """hPa in the standard atmosphere, at `altitude` metres."""
    return float(SEA_LEVEL_HPA * (1 - 2.25577e-5 * altitude) ** 5.25588)
