"""The message catalogs and plural selection."""

import re

import pytest

from pondcast.domain.alerting.lifecycle import AlertEvent, AlertKind
from pondcast.domain.alerting.thresholds import SPECIES
from pondcast.domain.quantities import QUANTITIES
from pondcast.services.api.static import DASHBOARD_DIRECTORY
from testkit.farm import sqlite_only

pytestmark = sqlite_only
TRANSLATE_SCRIPT = """async ([language, key, counts]) => {
    const { selectLanguage, t } = await import("/static/lib/i18n.js");
    selectLanguage(language);
    return counts.map((count) => t(key, { count }));
}"""


@pytest.fixture
def page(server, create_tab):
    page = create_tab(locale="en-GB").page
    page.goto(server.url)
    return page


@pytest.fixture
def messages(page):
    """Maps each key to its English and Chinese translations."""
    messages = {}
    for path in DASHBOARD_DIRECTORY.glob("locales/*.js"):
        catalog = page.evaluate("async (url) => (await import(url)).default", f"/static/locales/{path.name}")
        # A duplicate within one file is visible only in the source.
        assert len(re.findall(r'^  "?[\w.-]+"?: \[', path.read_text(), re.M)) == len(catalog), path.name
        assert not catalog.keys() & messages.keys()
        messages |= catalog
    return messages


def test_every_message_is_translated_with_equal_placeholders(messages):
    for key, (english, chinese) in messages.items():
        assert isinstance(english, str) or english.keys() == {"one", "other"}, key
        for form in [english] if isinstance(english, str) else english.values():
            assert set(re.findall(r"{\w+}", form)) == set(re.findall(r"{\w+}", chinese)), key
            assert "(s)" not in form, key
        assert re.search("[一-鿿]", chinese) or english == "pH", key


def test_catalog_has_no_missing_or_unused_key(messages):
    paths = [
        path for path in DASHBOARD_DIRECTORY.rglob("*.js") if path.parent.name not in ("locales", "vendor")
    ]
    source = "".join(path.read_text() for path in paths)
    names_by_prefix = {"kind": AlertKind, "event": AlertEvent, "quantity": QUANTITIES, "species": SPECIES}
    expected_keys = {f"{prefix}.{name}" for prefix, names in names_by_prefix.items() for name in names}
    assert expected_keys | set(re.findall(r'\bt\("([\w.]+)"', source)) <= messages.keys()
    assert [key for key in messages if f'"{key}"' not in source and "." not in key] == []


def test_count_selects_plural_form_in_each_language(page):
    assert page.evaluate(TRANSLATE_SCRIPT, ["en", "days", [0, 1, 2]]) == ["0 days", "1 day", "2 days"]
    assert page.evaluate(TRANSLATE_SCRIPT, ["zh", "days", [0, 1, 2]]) == ["0 天", "1 天", "2 天"]
