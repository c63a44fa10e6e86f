"""Conversion of other units to each quantity's own."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass

from pondcast.domain.errors import InvalidInputError
from pondcast.domain.quantities import OXYGEN_QUANTITIES


@dataclass(frozen=True, slots=True)
class Conversion:
    quantity: str
    scale: float = 1.0
    shift: float = 0.0

    def __call__(self, value: float) -> float:
        if self.scale == 1 and self.shift == 0:
            return value
        return round(value * self.scale + self.shift, 6)


_Table = dict[str, tuple[float, float]]


def _build_scale_table(**spellings: float) -> _Table:
    """A heading such as wind_m_s has lost its slash, so each unit is known without one too."""
    return {
        name.replace("_", slash): (scale, 0.0) for name, scale in spellings.items() for slash in ("/", "")
    }


_TEMPERATURE = {
    **_build_scale_table(
        c=1, degc=1, oc=1, degreesc=1, celsius=1, degreescelsius=1, degreec=1, 度=1, 摄氏度=1
    ),
    **dict.fromkeys(("f", "degf", "degreesf", "fahrenheit", "degreesfahrenheit"), (5 / 9, -160 / 9)),
    "k": (1.0, -273.15),
}
_CONCENTRATION = _build_scale_table(mg_l=1, mgl1=1, ppm=1, g_m3=1, ug_l=1e-3, ppb=1e-3, 毫克_升=1)
_CONCENTRATION |= _build_scale_table(milligramsperliter=1, milligramsperlitre=1, mgperl=1, mgo2_l=1)
_NITROGEN = _CONCENTRATION | _build_scale_table(mg_lasn=1, mg_ln=1, mgn_l=1, umol_l=0.014007)
_PERCENT = dict.fromkeys(
    (
        "%",
        "%sat",
        "%saturation",
        "sat",
        "saturation",
        "percent",
        "pct",
        "%local",
        "%rh",
        "%airsat",
        "percentsat",
        "pctsat",
    ),
    (1.0, 0.0),
)
_UNITS: dict[str, _Table] = {
    "do": _CONCENTRATION | _build_scale_table(umol_l=0.031999, ml_l=1.429),
    "do_pct": _PERCENT,
    "water_temp": _TEMPERATURE,
    "air_temp": _TEMPERATURE,
    "ph": _build_scale_table(ph=1, su=1, units=1, phunits=1, 无量纲=1),
    "salinity": _build_scale_table(ppt=1, psu=1, g_l=1, g_kg=1) | {"‰": (1.0, 0.0), "%": (10.0, 0.0)},
    "turbidity": _build_scale_table(ntu=1, fnu=1, ftu=1),
    "aerators": _build_scale_table(running=1),
    "humidity": _PERCENT,
    "pressure": _build_scale_table(
        hpa=1,
        mbar=1,
        mb=1,
        kpa=10,
        pa=0.01,
        bar=1000,
        atm=1013.25,
        mmhg=1.333224,
        inhg=33.86389,
        psi=68.94757,
    ),
    "wind_speed": _build_scale_table(
        m_s=1, ms1=1, meters_second=1, km_h=1 / 3.6, kph=1 / 3.6, mph=0.44704, knots=0.514444, kn=0.514444
    ),
    "wind_dir": _build_scale_table(deg=1, degrees=1, 度=1),
    "solar": _build_scale_table(w_m2=1, kw_m2=1000),
    "rain": _build_scale_table(mm=1, cm=10, inch=25.4, inches=25.4) | {"in": (25.4, 0.0)},
    **dict.fromkeys(("tan", "nh3", "tn", "nitrite", "nitrate"), _NITROGEN),
    **dict.fromkeys(("cod_mn", "tp"), _CONCENTRATION),
}


def normalize_unit(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "")).casefold().replace("μ", "u")
    text = "".join(char for char in text if char.isalnum() or char in "/%‰")
    # A degree sign that was decoded with the wrong code page, as in "øC" or "Â°C".
    return re.sub(r"^[^\x00-\x7f]{1,3}(?=[cf]$)", "", text)


def find_conversion(quantity: str, unit: str) -> Conversion | None:
    """The unit also determines which of the two oxygen quantities is meant."""
    if not (normalized := normalize_unit(unit)):
        return Conversion(quantity)
    for name in OXYGEN_QUANTITIES if quantity in OXYGEN_QUANTITIES else (quantity,):
        if normalized in _UNITS[name]:
            return Conversion(name, *_UNITS[name][normalized])
    return None


def get_conversion(quantity: str, unit: str) -> Conversion:
    """`unit` may also be a plain factor, as for a register that counts hundredths."""
    with suppress(ValueError):
        if math.isfinite(factor := float(unit)) and factor:
            return Conversion(quantity, factor)
    if (conversion := find_conversion(quantity, unit)) is None:
        raise InvalidInputError(
            f"{quantity} cannot be in {unit[:40]!r}; use a factor or one of {', '.join(_UNITS[quantity])}"
        )
    return conversion
