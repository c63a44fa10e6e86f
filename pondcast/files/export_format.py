"""The CSV export format."""

import re
from collections.abc import Mapping
from datetime import tzinfo

import numpy as np
from numpy.typing import NDArray

from pondcast.domain.quantities import QUANTITIES
from pondcast.domain.readings.quality import Flag
from pondcast.domain.readings.series import Series, Times, Values
from pondcast.domain.times import DAY, format_time
from pondcast.protocols.timestamps import Mask
from pondcast.protocols.zones import compute_utc_offsets

type _Texts = NDArray[np.object_]
type _Flags = Mapping[str, NDArray[np.uint8]]
HEADER = ",".join(("pond", "probe", "time", *QUANTITIES, "flags")) + "\n"
WRONG_CLOCK = "time:wrong_clock"
# A spreadsheet whose separator is the semicolon starts a new cell after one, even inside quotes.
_FORMULA_START = r"""(?=[-=+@'"＝＋－＠])"""
_UNESCAPED, _ESCAPED = re.compile(rf"(^|; ?){_FORMULA_START}"), re.compile(rf"(^|; ?)'{_FORMULA_START}")


def escape_formula(name: str) -> str:
    """An apostrophe prevents a spreadsheet from evaluating `name` as a formula."""
    return _UNESCAPED.sub(r"\1'", name)


def unescape_formula(text: str) -> str:
    return _ESCAPED.sub(r"\1", text)


def format_csv_rows(pond: str, probe: str, raw: Series, flags: _Flags, skewed: Mask, zone: tzinfo) -> str:
    """Formats by column, which is several times faster than by row."""
    columns, separators = _format_times(f"{_quote_name(pond)},{_quote_name(probe)},", raw.times, zone), ""
    for name in QUANTITIES:
        separators += ","
        if name in raw.values:
            columns.append(_format_values(separators, raw.values[name]))
            separators = ""
    columns.append(_format_flags(separators + ",", flags, skewed))
    return "".join(np.column_stack(columns).ravel().tolist())


def _quote_name(name: str) -> str:
    text = escape_formula(name)
    return '"' + text.replace('"', '""') + '"' if re.search('[",;|]', text) else text


def _format_times(prefix: str, times: Times, zone: tzinfo) -> list[_Texts]:
    days, seconds = np.divmod(times + (offsets := compute_utc_offsets(times, zone)), DAY)
    columns = []
    for field, span in ((days, slice(11)), (seconds, slice(11, 19)), (offsets, slice(19, None))):
        _, first_rows, codes = np.unique(field, return_index=True, return_inverse=True)
        distinct = [prefix + format_time(time, zone)[span] for time in times[first_rows].tolist()]
        columns.append(np.array(distinct, object)[codes])
        prefix = ""
    return columns


def _format_values(prefix: str, values: Values) -> _Texts:
    distinct, codes = np.unique(values, return_inverse=True)
    texts = [prefix + repr(value) if value == value else prefix for value in distinct.tolist()]
    return np.asarray(np.array(texts, object)[codes])


def _format_flags(prefix: str, flags: _Flags, wrong_clock: Mask) -> _Texts:
    labels = np.full(len(wrong_clock), "", object)
    for name in (name for name in QUANTITIES if name in flags):
        for flag in Flag:
            labels[flags[name] & int(flag) != 0] += f" {name}:{str(flag.name).lower()}"
    labels[wrong_clock] += f" {WRONG_CLOCK}"
    texts, flagged = np.array([prefix + "\n"], object).repeat(len(labels)), np.flatnonzero(labels)
    texts[flagged] = [f"{prefix}{text[1:]}\n" for text in labels[flagged]]
    return texts
