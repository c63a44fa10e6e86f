"""Parses a column's heading into a quantity with its unit, pond and probe, or into a role."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from pondcast.domain.quantities import WEATHER_NAMES, find_quantity, normalize_spelling
from pondcast.domain.units import Conversion, find_conversion, normalize_unit
from pondcast.files.time_of_day import extract_time_of_day
from pondcast.files.translation import correct_spelling, translate_heading
from pondcast.protocols.payloads.native import POND_KEYS

_MAX_LENGTH = 160
_MAX_WORDS = 12
_MAX_NAME_LENGTH = 24
_CJK = "\u3040-\u9fff"
_WORD = re.compile(rf"[%‰]|[{_CJK}]+(?:/[{_CJK}]+)?|[^\W_{_CJK}]+(?:/[^\W_]+)*")
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|[CF]\b)")
_SERIAL_NUMBER = re.compile(r"[(\[][^()\[\]]*(?:S/N|\d{5})[^()\[\]]*[)\]]", re.IGNORECASE)
_FACTOR = re.compile(r"[(\[*×/]\s*\d[\d.,]*(?!\d*\s*[)\]])|[*×]\s*\d")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
# Words that do not change the quantity. A heading without them is preferred.
_STOP_WORDS = {"conc", "concentration", "value", "level", "reading", "measured", "raw", "值", "浓度", "in"}
_STOP_WORDS |= {"of", "avg", "average", "mean", "smp", "tot", "water", "pond", "sensor", "probe", "optical"}
_STOP_WORDS |= {"sea", "mass", "lake", "unfiltered", "obs", "observed", "val", "content", "含量"}
_ADJUSTED = frozenset(("adj", "adjusted", "corr", "corrected", "compensated", "calibrated", "local", "cb"))
_DEPTHS = frozenset(("surface", "top", "middle", "mid", "bottom", "表层", "底层", "表層", "底層"))
_DEPTH_IN_METRES = re.compile(r"(?<![^\s_(\[@])(?:at )?(\d+(?:\.\d+)?) ?m(?![^\s_)\]])")
# Units that identify a quantity if they are the whole heading.
_QUANTITY_BY_UNIT = {
    **dict.fromkeys(("degc", "degf", "celsius", "fahrenheit"), "water_temp"),
    **dict.fromkeys(("ntu", "fnu", "ftu"), "turbidity"),
    **dict.fromkeys(("mmhg", "inhg", "hpa"), "pressure"),
    **dict.fromkeys(("%sat", "%airsat"), "do_pct"),
    "psu": "salinity",
}
_OXYGEN = re.compile(
    r"(?i)ox[yi]g|[^r]oxy|^oxy|氧(?![化机機])|酸素|산소|(?<![a-z])(?:[a-z]*diss?o?l?\w*ox|sbeox"
    r"|(?:[orlh]?d\.?[o0]|p?o2)(?:sat|conc|mg|ppm|pct|per|obs|val|lev|raw|min|max|avg|(?![a-z])))"
)
# With these words, a heading that mentions oxygen is about something else.
_NOT_OXYGEN = re.compile(
    r"(?i)demand|需氧|flag|qc|qual|status|alarm|thresh|limit|set ?point|temp|batt|serial"
)
# Statistics and diagnostics, which are redundant beside an oxygen column that is used.
_AUXILIARY = re.compile(
    r"(?i)(?<![a-z])(?:m(?:in|ax)(?:imum)?|st?d(?:dev|ev)?|m?v|volts?|raw|charge|gain|phase|slope|cal|partial)(?![a-z])"
)
_POND_IN_TEXT = re.compile(
    r"(?i)(?<![a-z])(?:pond|tank|cage|raceway|池塘)(?:[\s_#-]*(?:no\b\.?|#)?\s*([a-z]?-?\d+[a-z]?)|[\s_#-]+([a-z]))"
    r"(?![a-z\d])|([a-z]?\d+)\s*[号號#](?:池塘|塘|池)"
)
_POND_TITLE = re.compile(r"(?:pond|pond name|pond id|池塘|塘号)\s*[:=]\s*(.+)", re.IGNORECASE)
_TIME_WORD = re.compile(
    r"date|time|stamp|epoch|unix|^(?:ts|dt|day|when|utc|gmt)$|(?:ed|en)(?:at|on)$|^dat[ao]$|^hour$"
    r"|时间|時間|时刻|時刻|日期|日時|日付|fecha|hora|datum|zeit|heure|tanggal|waktu|^ngay|^gio|lastchanged"
)
_SUFFIX = "(?:id|name|no|number|code|label|名称|名稱|编号|編號)?"
_ROLES = {
    "pond": rf"{'|'.join(POND_KEYS)}|(?:pond|池塘|塘口|鱼塘|魚塘|魚塭|养殖池){_SUFFIX}",
    "site": rf"(?:site|station|location|tank|cage|raceway|pool|lake|站点|站點|测站|測站|断面|地点){_SUFFIX}",
    "probe": rf"(?:probe|探头|探頭){_SUFFIX}",
    "device": rf"(?:device|sensor|logger|node|serial|sonde|设备|設備|传感器){_SUFFIX}|deveui|sn",
    "flags": "flags",
    "zone": "timezone|tz|tzcd|utcoffset|时区|時區",
    "parameter": "(?:parameter|field|variable|quantity|metric|measurement|analyte|entity"
    rf"|指标|指標|参数|项目){_SUFFIX}",
    "value": "value|result|reading|state|数值|數值|值",
    "unit": "units?|单位|單位",
    "year": "year|yr|yyyy|年",
    "month": "month|月",
    "day": "day|日",
    "hour": "hour|hr|hh|时|時",
    "minute": "minute|min|分",
    "second": "second|sec|秒",
}


@dataclass(frozen=True, slots=True)
class ValueColumn:
    quantity: str
    conversion: Conversion | None  # None if the unit is unknown
    unit: str = ""
    pond: str | None = None
    probe: str | None = None
    rank: tuple[bool, ...] = ()  # of two columns for one quantity, the lower rank is used
    is_bare_temperature: bool = False  # the heading names neither water nor air
    is_adjusted: bool = False  # a corrected copy of a raw column
    is_override: bool = False  # set by --column, which disables the unit checks
    time_of_day: int | None = None  # seconds since midnight, for a heading such as "DO 06:00"


@lru_cache(maxsize=4096)
def parse_heading(heading: str) -> ValueColumn | None:
    if len(heading) > _MAX_LENGTH:
        return None
    text, time_of_day = extract_time_of_day(_SERIAL_NUMBER.sub(" ", translate_heading(heading)))
    pond = None
    if match := _POND_IN_TEXT.search(text):
        pond, text = match[match.lastindex or 0], text[: match.start()] + " " + text[match.end() :]
    if depth := _DEPTH_IN_METRES.search(text):
        text = text[: depth.start()] + " " + text[depth.end() :]
    words = _WORD.findall(_CAMEL_CASE.sub(" ", text))
    probe = next((word.lower() for word in words if word.lower() in _DEPTHS), depth and f"{depth[1]}m")
    if (column := _split_name_and_unit(text, [word for word in words if word.lower() != probe])) is None:
        return None
    probe = None if column.quantity in WEATHER_NAMES else probe
    return replace(column, pond=pond, probe=probe, time_of_day=time_of_day)


def parse_unit_heading(heading: str) -> ValueColumn | None:
    """Parse a heading that is only a unit, such as "°C" or "NTU"."""
    unit = translate_heading(heading[:_MAX_LENGTH]).strip(" ()[]")
    quantity = _QUANTITY_BY_UNIT.get(normalize_unit(unit.replace("°", "deg")))
    return _match_quantity(["temp" if quantity == "water_temp" else quantity], unit) if quantity else None


def resembles_oxygen(heading: str, has_oxygen: bool) -> bool:
    """Whether an unrecognized column may contain oxygen. `has_oxygen`: the table has an oxygen column in use."""
    text = _CAMEL_CASE.sub(" ", translate_heading(heading[:_MAX_LENGTH]))
    text = re.sub(r"[A-Za-z]+", lambda word: correct_spelling(word[0]), re.sub("(?<=[a-z])(?=DO)", " ", text))
    if _NOT_OXYGEN.search(text) or (has_oxygen and _AUXILIARY.search(text)):
        return False
    return bool(_OXYGEN.search(text)) or (not has_oxygen and normalize_unit(text) in ("mg/l", "mgl"))


@lru_cache(maxsize=4096)
def find_role(heading: str) -> str | None:
    spelling = normalize_spelling(_BRACKETS.sub("", translate_heading(heading[:_MAX_LENGTH])))
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, spelling)), None)


@lru_cache(maxsize=4096)
def is_time_heading(heading: str) -> bool:
    spelling = normalize_spelling(translate_heading(heading)) if len(heading) <= _MAX_LENGTH else ""
    return bool(_TIME_WORD.search(spelling)) and find_role(heading) != "zone"


def parse_pond_title(text: str) -> str | None:
    """The pond that a title, a sheet name or a column group names."""
    text = unicodedata.normalize("NFKC", text[:_MAX_LENGTH]).strip(" #")
    match = _POND_TITLE.fullmatch(text) or _POND_IN_TEXT.fullmatch(translate_heading(text).rstrip(":"))
    return match[match.lastindex or 0] if match else None


def _split_name_and_unit(text: str, words: list[str]) -> ValueColumn | None:
    if len(words) > _MAX_WORDS:
        return None
    # The longest unit first, so that the "sat" of "% sat" does not become part of the name.
    for attempt, variant in enumerate(() if _FACTOR.search(text) else _iter_word_variants(words)):
        for size in range(min(4, len(variant)), -1, -1):
            for start in range(len(variant) - size, -1, -1) if size else [0]:
                unit = " ".join(variant[start : start + size])
                if column := _match_quantity(variant[:start] + variant[start + size :], unit):
                    return replace(column, rank=(attempt > 0, *column.rank))
    if (bracket := _BRACKETS.search(text)) and (column := parse_heading(text[: bracket.start()])):
        return ValueColumn(column.quantity, None, bracket[1].strip())
    return None


def _iter_word_variants(words: list[str]) -> Iterator[list[str]]:
    """Yield `words`, and then the repairs that are tried if they name no quantity."""
    yield words
    if (corrected := list(map(correct_spelling, words))) != words:
        yield corrected
    for index, word in enumerate(corrected):
        before, after = corrected[:index], corrected[index + 1 :]
        # A synonym, as in "Dissolved oxygen (DO)" or a bilingual heading.
        if (quantity := find_quantity(word)) and quantity in map(find_quantity, ("".join(before), *before)):
            yield before + after
        # A unit without a separator, as in "DOppm". A one-letter unit would match too many words.
        for split in range(2, min(len(word) - 1, _MAX_NAME_LENGTH)):
            if (quantity := find_quantity(word[:split])) and find_conversion(quantity, word[split:]):
                yield [*before, word[:split], word[split:], *after]


def _match_quantity(name: list[str], unit: str) -> ValueColumn | None:
    words = [normalize_spelling(word) for word in name]
    repeated_unit = {"%", "sat", "saturation"} if "%" in unit and len(words) > 1 else set()
    keywords = [word for word in words if word not in _STOP_WORDS | _ADJUSTED | repeated_unit]
    # DO1 and "DO 2" are both oxygen, although the number identifies no pond or probe.
    unnumbered = [re.sub(r"^\d\d?$|(?<=\D\D)\d$", "", word) for word in keywords]
    for candidate in (words, keywords, keywords[::-1], unnumbered):
        spelling = "".join(candidate)
        quantity = find_quantity(spelling) or ("water_temp" if spelling == "t" and unit else None)
        if quantity and (conversion := find_conversion(quantity, unit)):
            # A sonde's "pressure" in psi is hydrostatic, not barometric.
            if spelling == "pressure" and normalize_spelling(unit) == "psi":
                return None
            is_bare = quantity == "water_temp" and not re.search("w|水|agua|água|eau", "".join(words))
            is_adjusted = not _ADJUSTED.isdisjoint([*words, *unit.lower().split()])
            is_converted = conversion != Conversion(conversion.quantity)
            is_alias = spelling != normalize_spelling(quantity)
            rank = is_adjusted, is_bare, candidate is not words, is_converted, is_alias
            return ValueColumn(conversion.quantity, conversion, unit, None, None, rank, is_bare, is_adjusted)
    return None
