import pytest

from testkit.files import ParsedFile, get_parse_error

TIME = "2025-03-14 06:00"


def build_csv(headings, cells):
    return f"time;{headings}\n{TIME};{cells}\n"


@pytest.mark.parametrize(
    ("headings", "cells", "values"),
    [
        ("Dissolved Oxygen (ppm)", "5", {"do": 5}),
        ("D.O. [mg/l]", "5", {"do": 5}),
        ("do_mg_l", "5", {"do": 5}),
        ("DO (mg L-1)", "5", {"do": 5}),
        ("RDO Concentration (mg/L) (671234)", "5", {"do": 5}),
        ("DO (µg/L)", "5000", {"do": 5}),
        ("溶解氧mg/L", "5", {"do": 5}),
        ("溶氧（毫克/升）", "5", {"do": 5}),
        ("Oxígeno disuelto (mg/L);Température de l'eau", "5;25", {"do": 5, "water_temp": 25}),
        ("Nhiệt độ (°C);Độ mặn;pH-Wert", "25;15;7", {"water_temp": 25, "salinity": 15, "ph": 7}),
        ("Suhu Air;Suhu Udara;ออกซิเจน", "25;30;5", {"water_temp": 25, "air_temp": 30, "do": 5}),
        ("AirTC_Avg;WS_ms_Avg;BP_mbar", "30;2;1005", {"air_temp": 30, "wind_speed": 2, "pressure": 1005}),
        ("temperature_2m (°C);wind_speed_10m (km/h)", "30;36", {"air_temp": 30, "wind_speed": 10}),
        ("Ch: 1 - Temperature (°F)", "77", {"water_temp": 25}),
        ("Percent Saturation (%)", "80", {"do_pct": 80}),
        ("溶解氧饱和度(%);溶解氧(mg/L)", "80;5", {"do_pct": 80, "do": 5}),
        ("溶氧飽和度", "80", {"do_pct": 80}),
        ("DO %", "80", {"do_pct": 80}),
        ("DO (% saturation)", "80", {"do_pct": 80}),
        ("RDO Saturation (%Sat)", "80", {"do_pct": 80}),
        ("Temp °F", "77", {"water_temp": 25}),
        ("waterTempF", "77", {"water_temp": 25}),
        ("Temperature of water (K)", "298.15", {"water_temp": 25}),
        ("Temp (°F);Temp (°C)", "77;25.1", {"water_temp": 25.1}),
        ("Temp;Water temp", "40;25", {"water_temp": 25}),
        ("Temperature (air);DO", "30;5", {"air_temp": 30, "do": 5}),
        ("Temp;RH (%);wind_km_h", "30;80;36", {"air_temp": 30, "humidity": 80, "wind_speed": 10}),
        ("pH;pH (mV)", "7.5;-30", {"ph": 7.5}),
        ("DO min;DO max;DO avg;DO flag", "1;9;5;3", {"do": 5}),
        ("Total Ammonia (mg/L as N);NO2-N", "0.3;0.1", {"tan": 0.3, "nitrite": 0.1}),
        ("Pressure (psi);Barometer (mmHg)", "1.5;750", {"pressure": 999.918}),
        ("aerators", "ON", {"aerators": 1}),
        ("do;ph;temp", "NaN;#N/A;−0.5", {"water_temp": -0.5}),
        ("do;ph", "1_0;7", {"ph": 7}),
        ("do", "7,125", {"do": 7.125}),
        ("pressure", "1.013,5", {"pressure": 1013.5}),
        ("pressure", "1 013,5", {"pressure": 1013.5}),
        ("pressure;rain", "1,013;0.5", {"pressure": 1013, "rain": 0.5}),
        ("pressure;rain", "1.013;0,5", {"pressure": 1013, "rain": 0.5}),
    ],
)
def test_headings_and_numbers(headings, cells, values):
    parsed = ParsedFile(build_csv(headings, cells))
    assert {name: value for row in parsed.values for name, value in row.items()} == values


@pytest.mark.parametrize(
    ("headings", "cells", "message", "options", "values"),
    [
        (
            "turbidity",
            "1,234",
            "line 2: '1,234' is ambiguous",
            {"decimal": "comma"},
            {"turbidity": 1.234},
        ),
        ("turbidity", "1,234", "--decimal point", {"decimal": "point"}, {"turbidity": 1234}),
        (
            "DO (0.01 ppm);pH",
            "512;7",
            "--column 2=do:UNIT",
            {"columns": ["2=do:0.01"]},
            {"do": 5.12, "ph": 7},
        ),
        ("DO;DO", "5;6", "--column 3=skip", {"columns": ["3=skip"]}, {"do": 5}),
        ("DO1;DO2", "5;6", "--column 3=skip", {"columns": ["do1=skip"]}, {"do": 6}),
        ("field1", "77", "--column", {"columns": ["Field1=temp:F"]}, {"water_temp": 25}),
        ("Temp", "77", "--column 2=water_temp:F", {"columns": ["2=water_temp:F"]}, {"water_temp": 25}),
        ("DO", "95", "--column 2=do_pct", {"columns": ["2=do_pct"]}, {"do_pct": 95}),
    ],
)
def test_ambiguous_column_is_rejected_until_option_resolves_it(headings, cells, message, options, values):
    content = f"time;{headings}\n" + "".join(f"{TIME}:{second:02};{cells}\n" for second in range(10))
    assert message in get_parse_error(content)
    assert ParsedFile(content, **options).values == [values] * 10


def test_headerless_file_is_read_by_column_numbers():
    content = f"{TIME},3.3,5.5\n"
    assert "there is no header" in get_parse_error(content)
    assert ParsedFile(content, columns=["1=time", "3=do"]).values == [{"do": 5.5}]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("do", "must look like"),
        ("do=gold", "cannot be 'gold'"),
        ("do=do:F", "cannot be in"),
        ("x=ph", "no such"),
    ],
)
def test_invalid_column_option_is_rejected(column, message):
    assert message in get_parse_error(build_csv("do", "5"), columns=[column])


@pytest.mark.parametrize(
    "content",
    [
        build_csv("Pond 1 DO;Pond 2 DO", "5;6"),
        build_csv("DO (pond 1);DO (pond 2)", "5;6"),
        build_csv("1号塘溶解氧;2号塘溶解氧", "5;6"),
        ";Pond 1;;Pond 2;\n" + build_csv("Feed;DO;Feed;DO", ";5;;6"),
        f"Time;Pond 1;Pond 2\n;DO;DO\n{TIME};5;6",
        f"Time;DO (mg/L);\n;Pond 1;Pond 2\n{TIME};5;6",
        "Dissolved oxygen (mg/L)\n" + build_csv("Pond 1;Pond 2", "5;6"),
        f"Pond 1\n{build_csv('DO', '5')}\nPond 2\n{build_csv('DO', '6')}",
        f"time;DO\nPond 1\n{TIME};5\nPond 2\n{TIME};6",
        f"time;Station;DO\n{TIME};1;5\n{TIME};2;6",
    ],
)
def test_ponds_named_in_headings_or_titles_are_not_merged(content):
    parsed = ParsedFile(content, default_pond=None)
    assert (parsed.probes, parsed.values) == ([("1", ""), ("2", "")], [{"do": 5}, {"do": 6}])
    assert "leave out --pond" in get_parse_error(content, pond="7")


def test_pond_option_overrides_site_but_not_pond_column():
    assert ParsedFile(build_csv("Site name;DO", "GM;5"), pond="7").probes == [("7", "")]
    assert ParsedFile(f"time,pond,do\n{TIME},1,5\n{TIME},,5", pond="7").probes == [("1", ""), ("7", "")]
    assert "--pond was not used" in ParsedFile(build_csv("pond;do", "1;5"), pond="7").report.notes[0]


def test_unknown_key_column_is_not_ignored():
    content = "date,Round,do\n" + "".join(f"2025-03-{day},dawn,3\n2025-03-{day},dusk,9\n" for day in (14, 15))
    assert "'Round' distinguishes rows with the same time; add --column 2=pond" in get_parse_error(content)
    assert ParsedFile(content, columns=["2=probe"]).probes == [("p", "dawn")] * 2 + [("p", "dusk")] * 2
    assert len(ParsedFile(content, columns=["2=skip"]).rows) == 4


def test_only_weather_needs_no_pond():
    assert get_parse_error(build_csv("do", "5"), default_pond=None).startswith(
        "line 2: the row names no pond; add --pond"
    )
    assert ParsedFile(build_csv("rain", "5"), default_pond=None).probes == [(None, "")]
    assert ParsedFile(build_csv("surface_pressure", "1005"), default_pond=None).probes == [(None, "")]


def test_empty_pond_cell_does_not_use_default_pond():
    assert get_parse_error(f"time,pond,do\n{TIME},1,5\n{TIME},,5").startswith("line 3: the row names no pond")


@pytest.mark.parametrize(
    ("content", "options", "probes"),
    [
        (build_csv("DO surface;DO bottom", "6;2"), {}, [("p", "bottom"), ("p", "surface")]),
        (build_csv("a;b", "6;2"), {"columns": ["a=do@7/east", "b=do@8"]}, [("7", "east"), ("8", "")]),
        (build_csv("tan", "0.3"), {"probe": "LAB"}, [("p", "lab")]),
        (build_csv("device;do", "A1;5"), {}, [("p", "")]),
        (build_csv("device;do", "A1;5") + f"{TIME};B2;6", {}, [("p", "A1"), ("p", "B2")]),
        (
            build_csv("probe;do;rain", "a;5;0") + f"{TIME};roof;;1",
            {},
            [(None, ""), (None, "roof"), ("p", "a")],
        ),
    ],
)
def test_probe_comes_from_heading_option_or_column(content, options, probes):
    assert ParsedFile(content, **options).probes == probes


def test_pond_spelling_variants_are_merged():
    names = ["north.", "North", "NORTH", "North", "Ｎorth"]
    parsed = ParsedFile("pond,time,do\n" + "".join(f"{name},{TIME}:0{n},5\n" for n, name in enumerate(names)))
    assert parsed.probes == [("North", "")] * 5
    assert parsed.report.notes == ["'north.', 'NORTH', 'Ｎorth' taken for pond 'North'"]


@pytest.mark.parametrize(
    ("heading", "quantity"),
    [
        *(
            (heading, "do")
            for heading in ("Disolved Oxigen (mg/L)", "dissolvedoxygn", "Oxygne", "DOppm", "DOXY")
        ),
        *(
            (heading, "do")
            for heading in ("Dissolved oxygen (DO)", "溶解氧 DO (mg/L)", "Diss. O2", "doobs_0.5")
        ),
        *(
            (heading, "do")
            for heading in ("X_00300_00000", "Кислород", "mass_concentration_of_oxygen_in_sea_water")
        ),
        *(
            (heading, "water_temp")
            for heading in ("Tempreture", "Temp (øC)", "TempÂ°C", "Temp (*C)", "wtr_10")
        ),
        *((heading, "water_temp") for heading in ("°C", "deg C", "7_00010_00003", "Temp (\ufffdC)")),
        ("% Sat", "do_pct"),
        ("HDO %Sat", "do_pct"),
        ("Turbidty", "turbidity"),
        ("NTU", "turbidity"),
    ],
)
def test_irregular_heading_is_recognized(heading, quantity):
    assert ParsedFile(build_csv(heading, "5")).values == [{quantity: 5}]


@pytest.mark.parametrize(
    "heading", ["Situation", "Maturation", "Dose", "PTemp_C", "C", "7_00010_00001", "Nitrile"]
)
def test_similar_heading_is_not_a_quantity(heading):
    parsed = ParsedFile(build_csv(f"pH;{heading}", "7;5"))
    assert (parsed.values, parsed.report.unused_oxygen_columns) == ([{"ph": 7}], [])


def test_unit_heading_does_not_compete_with_named_column():
    assert ParsedFile(build_csv("°C;Temp", "40;25")).values == [{"water_temp": 25}]


def test_depth_in_heading_names_the_probe():
    assert ParsedFile(build_csv("DO 0.5m;DO (2 m)", "6;2")).probes == [("p", "0.5m"), ("p", "2m")]


def test_legend_names_coded_columns():
    content = "# field1 = Dissolved oxygen (mg/L)\n# field2: Temperature (F)\n" + build_csv(
        "field1;field2", "5;77"
    )
    assert ParsedFile(content).values == [{"do": 5, "water_temp": 25}]
    assert ParsedFile(content, columns=["field2=skip"]).values == [{"do": 5}]


def test_error_quotes_headings_and_not_field_widths():
    message = get_parse_error(f"datetime;41_99999\n20d;14n\n{TIME};5\n")
    assert message.startswith("line 1: no heading names a known quantity: datetime, 41_99999")


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("pH;Oxygen east corner", "7;5", ["Oxygen east corner"]),
        ("pH;D0", "7;5", ["D0"]),
        ("pH;mg/L", "7;5", ["mg/L"]),
        ("pH;optodeDO", "7;5", ["optodeDO"]),
        ("pH;DO min", "7;5", ["DO min"]),
        ("pH;DO (mV)", "7;50", ["DO (mV)"]),
        ("pH;DO", "7;five", ["DO"]),
        ("DO;DO east", "5;2", ["DO east"]),
        ("DO;DO 2", "5;2", ["DO 2"]),
        ("parameter;value", f"pH;7\n{TIME};Oxygen east;5", ["Oxygen east"]),
        ("pH;Oxygen east", "7;", []),
        ("pH;Chemical oxygen demand;BOD;CO2;Door;增氧机电流", "7;5;5;5;1;3", []),
        ("DO;DO min;DO flag;DO (mV);DO adj;DO (µg/L)", "5;4;1;50;5.1;5000", []),
    ],
)
def test_unused_column_that_resembles_oxygen_is_reported(headings, cells, expected):
    report = ParsedFile(build_csv(headings, cells)).report
    assert (report.unused_oxygen_columns, len(report.notes)) == (expected, len(expected))


@pytest.mark.parametrize("meaning", ["skip", "do"])
@pytest.mark.parametrize(
    "content",
    [build_csv("pH;Oxygen east", "7;5"), build_csv("parameter;value", f"pH;7\n{TIME};Oxygen east;5")],
    ids=["wide", "long"],
)
def test_column_option_resolves_unused_oxygen(content, meaning):
    parsed = ParsedFile(content, columns=[f"Oxygen east={meaning}"])
    assert (parsed.report.unused_oxygen_columns, "do" in parsed.values[0]) == ([], meaning == "do")
