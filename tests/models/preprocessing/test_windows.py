import numpy as np
import pytest

from pondcast.domain.readings.series import Series
from pondcast.models.preprocessing.windows import (
    MAX_WINDOWS,
    build_training_windows,
    resample_half_hourly,
)
from testkit.histories import NOW, build_farm_history


def test_training_window_count_is_capped() -> None:
    windows, observed = build_training_windows(
        build_farm_history(days=5, ponds=120), "do", ["ph"], NOW, np.random.default_rng(0)
    )
    assert len(windows.origins) == len(observed) == MAX_WINDOWS


def test_wind_direction_averages_across_north() -> None:
    wind = Series(np.array([NOW - 600, NOW]), {"wind_dir": np.array([359.0, 1.0])})
    assert resample_half_hourly(wind, "wind_north", NOW, 1) == pytest.approx([1], abs=1e-3)
    assert resample_half_hourly(wind, "wind_east", NOW, 1) == pytest.approx([0], abs=1e-9)
