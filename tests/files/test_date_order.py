import pytest

from pondcast.files import tokenizer
from testkit.files import ParsedFile, build_timed_csv, get_parse_error


def test_ambiguous_date_order_requires_option():
    content = build_timed_csv("01/02/2025 06:00", "02/02/2025 06:00", "03/02/2025 06:00")
    message = get_parse_error(content)
    assert message.startswith("line 2: '01/02/2025 06:00'")
    assert "--date-order dmy" in message and "--date-order mdy" in message
    assert ParsedFile(content, date_order="dmy").times[0].startswith("2025-02-01")
    assert ParsedFile(content, date_order="mdy").times[0].startswith("2025-01-02")


@pytest.mark.parametrize("block_size", [tokenizer.BLOCK_CHARACTERS, 1], ids=["one block", "line by line"])
@pytest.mark.parametrize(
    ("times", "heading", "first", "evidence"),
    [
        (["01/02/2025"] * 20 + ["13/02/2025"], "time", "2025-02-01", "day first, as '13/02/2025' on line 22"),
        (["01/02/2025", "01/13/2025"], "time", "2025-01-02", "month first, as '01/13/2025' on line 3"),
        (["01/02/2025"], "Date (dd/mm/yyyy)", "2025-02-01", "day first, as the heading"),
        (["1/2/25 22:00", "1/2/25 23:00", "2/2/25 0:00"], "time", "2025-02-01", "day first, since"),
        (["1/2/25 22:00", "1/2/25 23:00", "1/3/25 0:00"], "time", "2025-01-02", "month first, since"),
        (["25/2/1 22:00", "25/2/1 23:00", "25/2/2 0:00"], "time", "2025-02-01", "year first, since"),
        (["13/05/24", "20/05/24", "27/05/24"], "time", "2024-05-13", "day first"),
    ],
)
def test_date_order_is_resolved_from_evidence(times, heading, first, evidence, block_size, monkeypatch):
    monkeypatch.setattr(tokenizer, "BLOCK_CHARACTERS", block_size)
    parsed = ParsedFile(build_timed_csv(*times, heading=heading))
    assert parsed.times[0].startswith(first) and parsed.report.rows == len(times)
    assert parsed.report.date_order.startswith(evidence)


def test_symmetric_date_needs_no_evidence():
    assert ParsedFile(build_timed_csv("03/03/2025 06:00")).times == ["2025-03-03T06:00:00+05:30"]


def test_mixed_date_orders_are_rejected():
    assert get_parse_error(build_timed_csv("13/02/2025", "02/14/2025")).startswith(
        "line 3: '02/14/2025' does not fit"
    )
    assert "given by --date-order" in get_parse_error(build_timed_csv("13/02/2025"), date_order="mdy")
