"""Solar position, to about a degree. Each function takes numbers or arrays."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pondcast.domain.times import DAY, HOUR, MINUTE

_YEAR = 365.2422 * DAY


def compute_year_angle(time: ArrayLike) -> NDArray[np.float64]:
    """The time of year in radians, from 0 on 1 January."""
    return np.asarray(2 * np.pi * (np.divide(time, _YEAR) % 1))


def compute_solar_hour(time: ArrayLike, longitude: ArrayLike) -> NDArray[np.float64]:
    """The hour that a sundial shows: 12 when the sun is highest."""
    angle = compute_year_angle(time) - 1.38  # from the March equinox
    equation_of_time = 0.165 * np.sin(2 * angle) - 0.126 * np.cos(angle) - 0.025 * np.sin(angle)
    return np.asarray((np.divide(time, HOUR) + np.divide(longitude, 15) + equation_of_time) % 24)


def compute_sun_height(time: ArrayLike, latitude: ArrayLike, longitude: ArrayLike) -> NDArray[np.float64]:
    """The sine of the sun's elevation: negative at night, 1 overhead."""
    angle = compute_year_angle(time)
    ecliptic_longitude = angle - 1.393 + 0.0334 * np.sin(angle - 0.04)
    declination = np.arcsin(0.3978 * np.sin(ecliptic_longitude))
    hour_angle = (compute_solar_hour(time, longitude) - 12) * np.pi / 12
    latitude_radians = np.radians(np.asarray(latitude))
    return np.asarray(
        np.sin(latitude_radians) * np.sin(declination)
        + np.cos(latitude_radians) * np.cos(declination) * np.cos(hour_angle)
    )


def compute_clear_sky_irradiance(height: ArrayLike) -> NDArray[np.float64]:
    """Sunshine in W/m² under a cloudless sky, from `compute_sun_height`, after Haurwitz."""
    clipped_height = np.maximum(height, 1e-3)
    return np.asarray(1098 * clipped_height * np.exp(-0.057 / clipped_height))


def compute_nights(first: int, last: int, latitude: float, longitude: float) -> list[tuple[int, int]]:
    """From each sunset to the next sunrise, to five minutes, clipped to the period."""
    times = np.arange(first, last + 1, 5 * MINUTE)
    dark = np.concatenate([[False], compute_sun_height(times, latitude, longitude) < 0, [False]])
    edges = np.append(times, last)[np.flatnonzero(np.diff(dark))].tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
