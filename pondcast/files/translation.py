"""Translates other languages and loggers' abbreviations in headings to canonical English terms."""

import re
import unicodedata
from itertools import combinations

# Each canonical term and its aliases. Accents are ignored, and a space also matches an underscore.
_ALIASES = {
    "do": "od, oxigeno disuelto, oxigenio dissolvido, oxygene dissous, oxygene, ossigeno, sauerstoff, "
    "кислород, растворенный кислород, opgeloste zuurstof, zuurstof, oksijen, oksygen, ossigeno disciolto, "
    "geloster sauerstoff, sauerstoffgehalt, 溶存酸素量, 溶存酸素濃度, "
    "oksigen terlarut, oksigen, oxy hoa tan, ออกซิเจน, ออกซิเจนละลายน้ำ, 溶存酸素, 용존산소",
    "saturation": "percent saturation, saturacion, saturacao, sattigung, sauerstoffsattigung, 饱和度, 飽和度",
    "water temp": "temperatura del agua, temperatura da agua, temperatura agua, temperature de l'eau, "
    "wassertemperatur, suhu air, nhiet do nuoc, อุณหภูมิน้ำ, 수온",
    "air temp": "temperatura del aire, temperatura do ar, temperature de l'air, lufttemperatur, suhu udara, "
    "outdoor temperature, outside temperature, airt, airtc, atemp",
    "temp": "temperature, temperatur, температура, suhu, nhiet do, อุณหภูมิ",
    "salinity": "salinidad, salinidade, salinite, salinitas, do man, ความเค็ม",
    "ammonia": "amonia, amonio, amoniaco, ammoniak, แอมโมเนีย",
    "nitrite": "nitrito, nitritos, nitrit",
    "nitrate": "nitrato, nitratos, nitrat",
    "turbidity": "turbidez, turbidite, kekeruhan",
    "humidity": "outdoor humidity, outside humidity",
    "baro": "bp",
    "wind speed": "ws, wspd",
    "wind dir": "wd, wdir",
    "solar": "solar rad, shortwave radiation, slrw",
    "value": "wert, valor, valeur",
    "pond": "kolam, tambak, petak, estanque, piscina, viveiro, teich, bassin, etang, ao, บ่อ",
    "date": "วันที่, дата",
    "time": "jam, pukul, เวลา, время",
}
# USGS parameter codes, as in the heading 41_00300.
_PARAMETER_CODES = {
    "00010": "water temp (C)",
    "00011": "water temp (F)",
    "00020": "air temp (C)",
    "00025": "baro (mmHg)",
    "00300": "do (mg/L)",
    "00301": "do (%)",
    "00400": "ph",
    "00480": "salinity (ppt)",
    "63680": "turbidity (FNU)",
}
# The optional suffix is the code of an instantaneous value or a mean.
_CODED_HEADING = re.compile(r"(?i)(?:(?:\d+|x)_|p)?(\d{5})(?:_000(?:00|03|11))?")
# A degree sign from another code page, such as DOS's "ø", or a substitute for one.
_DEGREE_SIGN = re.compile(r"(?:[\x80-\u03ff\u2010-\u25ff\ufffd]{1,3}|[?*^])(?=[CF](?![A-Za-z]))")
# Long enough that one typing error does not give another common word.
_CORRECTABLE = (
    "dissolved oxygen dissolvedoxygen temperature watertemperature saturation concentration salinity turbidity "
    "ammonia humidity"
)
# Only Latin letters lose their accents: in Thai such marks are vowels.
_ACCENT = re.compile(r"(?<=[A-Za-z])[\u0300-\u036f]+")
# A logger's channel number, and a weather service's measurement height.
_NOISE = re.compile(r"^ch(?:annel)?\W*\d+\s*[-:]\s*|_(?:2|10)m\b", re.IGNORECASE)


def _strip_accents(text: str) -> str:
    unaccented = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).replace("đ", "d").replace("Đ", "D")
    return unicodedata.normalize("NFC", unaccented)


_TERMS = {_strip_accents(alias): term for term, aliases in _ALIASES.items() for alias in aliases.split(", ")}
_ALTERNATIVES = "|".join(sorted(_TERMS, key=len, reverse=True)).replace(" ", "[ _]")
_ALIAS = re.compile(rf"(?<![a-z0-9])(?:{_ALTERNATIVES})(?![a-z0-9])", re.IGNORECASE)


def translate_heading(heading: str) -> str:
    if coded := _CODED_HEADING.fullmatch(heading):
        return _PARAMETER_CODES.get(coded[1], heading)
    text = _NOISE.sub("", _strip_accents(_DEGREE_SIGN.sub("°", heading).replace("º", "°")))
    return _ALIAS.sub(lambda match: _TERMS.get(match[0].lower().replace("_", " "), match[0]), text)


def correct_spelling(word: str) -> str:
    """The quantity name that `word` misspells by one letter, or by two in a long name, or else `word`."""
    lowercase = word.lower()
    for term in _CORRECTABLE.split():
        if term[0] == lowercase[0] and len(lowercase) > 4 and abs(len(term) - len(lowercase)) <= 2:
            max_edits = 1 if len(term) <= 10 else 2
            if _list_deletions(term, max_edits) & _list_deletions(lowercase, max_edits):
                return term
    return word


def _list_deletions(word: str, max_count: int) -> set[str]:
    """Two words within `max_count` edits of each other have a common element in these sets."""
    lengths = range(len(word) - max_count, len(word) + 1)
    return {"".join(letters) for length in lengths for letters in combinations(word, length)}
