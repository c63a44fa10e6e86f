import math
from datetime import datetime
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import QUANTITIES, WEATHER_NAMES
from pondcast.domain.validation import validate_name
from testkit.farm import START_TIME
from testkit.files import ParsedFile, encode_content
from tests.files.samples import LOGGER_EXPORTS, TEXT_FORMATS

TEXTS = [
    encode_content(content)
    for name, content in (TEXT_FORMATS | LOGGER_EXPORTS).items()
    if not name.endswith(".xlsx")
]
CELLS = [
    *(
        "pond",
        "probe",
        "time",
        "Date",
        "DO",
        "Temp (°F)",
        "rain",
        "flags",
        "Pond 1",
        "site",
        "device",
        "unit",
    ),
    *("parameter", "value", "year", "month", "day", "hour", "tz", "Time (CST)", "time:wrong_clock", "mg/L"),
    *("", " ", '"', "5", "1,234", "1e999", "1e308", "-0", "2025-03-09 02:30", "2025-11-02 01:30", "01/02/03"),
    *("13/02/2025", "02/13/2025", "9999999999", "45730", "24:00", "0001-01-01", "2199-12-31 23:59-14:00"),
]


@st.composite
def draw_corrupted_file(draw):
    content = bytearray(draw(st.sampled_from(TEXTS)))
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        noise = st.binary(max_size=3) | st.sampled_from([*CELLS, "\n", ",", ";"]).map(str.encode)
        content[start : start + draw(st.integers(0, 12))] = draw(noise)
    return bytes(content)


@st.composite
def draw_random_table(draw):
    rows = draw(st.lists(st.lists(st.sampled_from(CELLS), max_size=6), max_size=6))
    start = draw(st.sampled_from(["", "time,do,", "pond,time,rain,do\n"]))
    return start + "\n".join(",".join(row) for row in rows)


@settings(max_examples=300)
@given(st.binary(max_size=200) | draw_corrupted_file() | draw_random_table())
def test_any_bytes_give_valid_readings_or_input_error(content):
    try:
        readings = ParsedFile(content, "America/Chicago").readings
    except InvalidInputError as error:
        assert str(error).isprintable() and len(str(error)) > 10
        return
    for pond, _, time, values, _ in readings:
        assert values and values.keys() <= QUANTITIES.keys() and all(map(math.isfinite, values.values()))
        assert all((name in WEATHER_NAMES) == (pond is None) for name in values)
        assert time >= 0 and (pond is None or validate_name("pond", pond) == pond)


@settings(max_examples=40)
@given(
    start=st.integers(1_200_000_000, START_TIME) | st.sampled_from([1762059600, 1741500000, 1743861600]),
    step=st.sampled_from([60, 900, 1800]),
    zone=st.sampled_from(["America/Chicago", "Australia/Lord_Howe", "Asia/Kathmandu"]),
    time_format=st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %T%z"]
    ),
    newest_first=st.booleans(),
)
def test_local_times_are_parsed_correctly_or_rejected(start, step, zone, time_format, newest_first):
    times = list(range(start, start + 200 * step, step))
    rows = [
        f"{datetime.fromtimestamp(time, ZoneInfo(zone)):{time_format}},{n / 10}"
        for n, time in enumerate(times)
    ]
    try:
        parsed = ParsedFile("\n".join(["time,do", *rows[:: -1 if newest_first else 1]]), zone)
    except InvalidInputError as error:
        assert "--date-order" in str(error) and "/" in time_format and step == 60
    else:
        assert [(r.time, r.values["do"]) for r in parsed.readings] == [
            (t, n / 10) for n, t in enumerate(times)
        ]
