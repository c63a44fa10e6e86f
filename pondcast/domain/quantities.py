"""The canonical name and unit of each measured quantity."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Quantity:
    name: str
    unit: str
    # No working sensor on a farm reads outside these bounds.
    low: float
    high: float
    spellings: str = ""


POND_QUANTITIES = (
    # A probe with a small offset reads below zero in real anoxia, and that must alarm.
    Quantity(
        "do",
        "mg/L",
        -1,
        35,
        "dissolved_oxygen oxygen o2 odo rdo ldo do_mgl dissolved_o2 oxígeno oxigênio "
        "doobs doxy hdo oxy diss_ox diss_oxy diss_oxygen diss_o2 dis_oxygen 溶解氧 溶氧 溶氧量 溶解氧量",
    ),
    Quantity(
        "do_pct",
        "%",
        -10,
        450,
        "do% do_percent do_sat do_saturation oxygen_saturation rdo_saturation saturation "
        "溶解氧饱和度 溶氧饱和度 溶氧飽和度",
    ),
    Quantity(
        "water_temp",
        "°C",
        -3,
        45,
        "temperature temp water_temperature wtemp wtr wtr_temp wtmp otmp temperatura 水体温度 水温 水溫 温度 溫度",
    ),
    Quantity("ph", "", 2, 12, "ph值 酸碱度 酸鹼值 酸鹼度"),
    Quantity(
        "tan",
        "mg/L as N",
        0,
        100,
        "ammonia total_ammonia ammonium nh4 nh3_n nh4_n ammonia_n ammonia_nitrogen total_ammonia_nitrogen 氨氮",
    ),
    Quantity("nh3", "mg/L as N", 0, 50, "unionised_ammonia unionized_ammonia free_ammonia 非离子氨"),
    Quantity("salinity", "ppt", 0, 80, "sal 盐度 鹽度"),
    Quantity("turbidity", "NTU", -5, 4000, "turb 浊度 濁度"),
    Quantity("aerators", "running", 0, 200, "aerator aerators_running 增氧机"),
    Quantity("cod_mn", "mg/L", 0, 200, "permanganate_index 高锰酸盐指数"),
    Quantity("tp", "mg/L", 0, 50, "total_phosphorus 总磷 總磷"),
    Quantity("tn", "mg/L", 0, 200, "total_nitrogen 总氮 總氮"),
    Quantity("nitrite", "mg/L", 0, 100, "no2 no2_n nitrite_n 亚硝酸盐 亚硝酸盐氮 亞硝酸鹽"),
    Quantity("nitrate", "mg/L", 0, 1000, "no3 no3_n nitrate_n 硝酸盐 硝酸盐氮 硝酸鹽"),
)
WEATHER_QUANTITIES = (
    Quantity("air_temp", "°C", -60, 60, "air_temperature 气温 氣溫 空气温度"),
    Quantity("humidity", "%", 0, 105, "relative_humidity rh 湿度 濕度"),
    Quantity(
        "pressure",
        "hPa",
        500,
        1100,
        "air_pressure barometric_pressure atmospheric_pressure barometer baro 气压 氣壓 大气压",
    ),
    Quantity("wind_speed", "m/s", 0, 90, "wind wnd 风速 風速"),
    Quantity("wind_dir", "°", 0, 360, "wind_direction 风向 風向"),
    Quantity("solar", "W/m²", -20, 1600, "solar_radiation irradiance 太阳辐射 太陽輻射"),
    Quantity("rain", "mm", 0, 500, "rainfall precipitation 雨量 降雨量"),
)
QUANTITIES = {quantity.name: quantity for quantity in POND_QUANTITIES + WEATHER_QUANTITIES}
OXYGEN_QUANTITIES = ("do", "do_pct")
WEATHER_NAMES = frozenset(quantity.name for quantity in WEATHER_QUANTITIES)
_SEPARATORS = re.compile(r"[^\w%]|_")


def normalize_spelling(spelling: str) -> str:
    """Drop the case and separators in which spellings of one name differ."""
    return _SEPARATORS.sub("", spelling.casefold())


_BY_SPELLING = {
    normalize_spelling(spelling): name
    for name, quantity in QUANTITIES.items()
    for spelling in (name, *quantity.spellings.split())
}


def find_quantity(spelling: str) -> str | None:
    return _BY_SPELLING.get(normalize_spelling(spelling))
