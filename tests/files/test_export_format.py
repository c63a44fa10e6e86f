from hypothesis import given
from hypothesis import strategies as st

from pondcast.files.export_format import escape_formula, unescape_formula


@given(st.text("=+-@'\"; a＝", max_size=8))
def test_formula_escaping_round_trips(name):
    assert unescape_formula(escape_formula(name)) == name and not escape_formula(name).startswith(
        tuple("=+-@＝")
    )
