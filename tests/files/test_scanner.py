"""The same two readings, as people and programs save them."""

import pytest

from pondcast.files import tokenizer
from testkit.files import ParsedFile, get_parse_error
from tests.files.samples import EXPECTED_ROWS, FIRST, HEADER, PLAIN_CSV, SECOND, TEXT_FORMATS


@pytest.mark.parametrize("block_size", [tokenizer.BLOCK_CHARACTERS, 1], ids=["one block", "line by line"])
@pytest.mark.parametrize("format_name", TEXT_FORMATS)
def test_each_format_gives_same_readings(format_name, block_size, monkeypatch):
    monkeypatch.setattr(tokenizer, "BLOCK_CHARACTERS", block_size)
    assert ParsedFile(TEXT_FORMATS[format_name]).rows == EXPECTED_ROWS


@pytest.mark.parametrize(
    ("header", "pond", "encoding"),
    [
        ("pond,time,do,Temp °C", "Boë Mürô", "utf-8"),
        ("pond,time,do,Temp °C", "చెరువు", "utf-8-sig"),
        ("pond,time,do,Temp °C", "Étang", "cp1252"),
        ("pond,time,do,Temp °C", "东塘", "utf-16"),
        ("pond,time,do,Temp °C", "7", "utf-16-be"),
        ("池塘,时间,溶解氧(mg/L),水温(℃)", "东塘", "gb18030"),
    ],
)
def test_common_encodings_need_no_option(header, pond, encoding):
    parsed = ParsedFile(PLAIN_CSV.replace(HEADER, header).replace("\n7,", f"\n{pond},").encode(encoding))
    assert (parsed.probes, parsed.values) == ([(pond, "")] * 2, [row[3] for row in EXPECTED_ROWS])


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
@pytest.mark.parametrize("shift", range(3))
def test_encoding_sample_may_end_inside_a_character(encoding, shift):
    rows = "".join(f"{1741912200 + n},5,{'天气晴朗' * 100}\n" for n in range(400))
    assert len(ParsedFile(f"{' ' * shift}时间,溶解氧,备注\n{rows}".encode(encoding)).rows) == 400


def test_non_ascii_text_may_start_after_encoding_sample():
    rows = "".join(f"7,{1741912200 + n},5\n" for n in range(20000))
    assert ParsedFile(f"pond,time,do\n{rows}东塘,1741912200,5\n").probes[-1] == ("东塘", "")


def test_rare_encoding_requires_option():
    content = PLAIN_CSV.replace(HEADER, "池號,時間,溶氧,水溫").encode("big5")
    assert "--encoding" in get_parse_error(content)
    assert ParsedFile(content, encoding="big5").rows == EXPECTED_ROWS
    assert "unknown encoding" in get_parse_error(content, encoding="rot13")
    assert "not valid utf-8" in get_parse_error(content, encoding="utf-8")


def test_nul_padded_file_requires_encoding_option():
    assert "--encoding utf-8" in get_parse_error(PLAIN_CSV + "\0" * 512)
    assert ParsedFile(PLAIN_CSV + "\0" * 512, encoding="utf-8").rows == EXPECTED_ROWS


def test_few_invalid_rows_are_skipped_and_reported():
    rows = [f"7,2025-03-14 06:{minute:02},5.5,27" for minute in range(30)]
    rows[3], rows[9], rows[12] = (
        "7,2025-02-30 06:00,5,27",
        rows[9] + ",fed",
        rows[12].replace(",5.5,", ",<0.1,"),
    )
    parsed = ParsedFile("\n".join([HEADER, *rows]))
    assert parsed.skipped == {
        "rows with no readable time": (1, "line 5"),
        "rows whose cells do not line up with the header": (1, "line 11"),
    }
    (value,) = parsed.report.left_values
    assert (value.place, value.text, parsed.report.rows) == ("line 14", "<0.1", 28)
    assert parsed.values[10] == {"water_temp": 27}


def test_row_shifted_by_one_decimal_comma_is_skipped():
    rows = [f"7,2025-03-14 06:{minute:02},{'5,5' if minute == 2 else '5.5'},27.1," for minute in range(5)]
    parsed = ParsedFile("\n".join([f"{HEADER},ph", *rows]))
    assert parsed.values == [{"do": 5.5, "water_temp": 27.1}] * 4
    assert parsed.skipped == {"rows whose cells do not line up with the header": (1, "line 4")}


def test_truncated_last_row_is_skipped():
    parsed = ParsedFile(f"{PLAIN_CSV}7,2025-03-14 19:00,1")
    assert (parsed.rows, parsed.skipped) == (
        EXPECTED_ROWS,
        {"rows whose cells do not line up with the header": (1, "line 4")},
    )


def test_line_numbers_count_multiline_cells():
    content = f'{HEADER},note\n{FIRST},"a\nb\nc"\n7,soon,4,27,\n'
    assert get_parse_error(content).startswith("line 5: 'soon' is not a date and time")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        (HEADER, "there are no rows below the header"),
        ("date,time,do\n2025-03-14,22:00,5\n,02:00,3\n,06:00,2\n", "line 3: '02:00' is not a date and time"),
        (
            "time,do,,time,ph\n2025-03-14,5,,2025-03-20,7\n",
            "heads columns 1 and 4, as in side-by-side tables",
        ),
        ("a,b\n1,2\n", "is a header that names the time and a quantity"),
        ("do,temp\n5,27\n", "is a header that names the time and a quantity"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "neither text nor a workbook"),
        (PLAIN_CSV.replace(".", ","), "line 2: '7,2025-03-14 06:00,3,5,27,25' has 6 cells under 4 headings"),
        ("time,do,note\n2025-03-14 06:00,3,5,\n", "unquoted decimal commas shift the columns"),
        (f'{HEADER},note\n{FIRST},"cloudy\n{SECOND},\n', "line 2: '\"cloudy' opens a quote"),
        ("time,do\n2025-03-14 06:00,low\n", "'low'"),
        (f"{HEADER}\n{'x' * 65},{FIRST[2:]}", "line 2: a pond's name must be 1 to 64"),
        (f"{PLAIN_CSV}{'x' * 70000}\n", "line 4 is over the limit of 65,536 characters"),
        (f"{HEADER}{',' * 600}\n", "line 1 has 604 columns, over the limit of 500"),
        ("time,do\n" + "2025-03-14,5\n" * 1001, "over 1,000 rows of one probe have the time 2025-03-14"),
        (HEADER + "".join(f"\n{n},{FIRST[2:]}" for n in range(10001)), "more than the 10,000 probes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_error_names_its_cause(content, message):
    assert message in get_parse_error(content)


def test_undated_data_row_without_a_value_is_not_a_header():
    content = "Timestamp,Record,DO\ntime not set,Oxygen,\n2025-03-14 06:00,Oxygen,5\n"
    assert ParsedFile(content).values == [{"do": 5}]


def test_aligned_columns_may_contain_single_spaces():
    content = "Date Time          Water Temp F   DO mg/L\n2025-03-14 06:00   77             5\n"
    assert ParsedFile(content).values == [{"water_temp": 25, "do": 5}]


def test_unit_is_not_split_at_its_space():
    content = "Date Time Temp DO\nYMD HHMM deg F % Sat\n2025-03-14 0600 77 80\n"
    assert ParsedFile(content).values == [{"water_temp": 25, "do_pct": 80}]
