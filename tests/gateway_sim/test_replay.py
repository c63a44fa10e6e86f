import pytest

from pondcast.domain.readings.reading import Reading
from pondcast.domain.times import DAY
from pondcast.gateway_sim.live import shift_to_present


@pytest.mark.parametrize("end", [0, 5 * DAY + 100, 5 * DAY + 101, 400 * DAY + 7])
def test_readings_shift_by_whole_days_to_end_within_24_hours(end):
    now = 5 * DAY + 100
    first, last = shift_to_present([Reading("7", "", time, {"do": 5}) for time in (end, end - 900)], now)
    assert now < last.time <= now + DAY
    assert ((last.time - end) % DAY, last.time - first.time) == (0, 900)
