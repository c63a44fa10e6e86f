"""Requirements on every page: accessibility, both languages, and download size."""

import re

import pytest
from playwright.sync_api import expect

from pondcast.domain.times import HOUR
from pondcast.services.api.static import DASHBOARD_DIRECTORY
from testkit.browser import DESKTOP, PHONE, add_aerator, needs_axe, publish_history, save_forecast
from testkit.farm import sqlite_only

pytestmark = sqlite_only
# URL fragment -> a selector that matches only after the page has loaded.
READY_SELECTORS = {
    "#/": ".sparkline",
    "#/pond/1": ".legend li",
    "#/alerts": ".alert.cleared",
    "#/setup/guide": ".steps",
    "#/setup/farm": ".properties",
    "#/setup/gateways": "td code",
    "#/setup/channels": "td .badge",
    "#/setup/actuators": "td a",
    "#/setup/tokens": "td:has-text('2026')",
    "#/setup/upload": "input[type=file]",
    "#/setup/health": ".services",
}


@pytest.fixture
def populated_farm(harness, api, server, webhook):
    """A pond in each state."""
    harness.add_channel(webhook.url)
    for pond, oxygen in (("1", 2.0), ("2", 3.5), ("3", 6.0), ("4", 6.0), ("5", 2.0), ("Nursery" * 9, 6.0)):
        publish_history(harness, pond, [oxygen + step / 100 for step in range(12)], water_temp=28)
    harness.publish({"pond": "6", "do": 7.0, "time": harness.clock() - 3 * HOUR})
    harness.publish({"device": "sonde", "ch1": 5.8})
    harness.publish(b"{broken")
    harness.run_until_idle()
    harness.set_pond("5", empty=True)
    harness.shelve_pond("4", 60)
    add_aerator(harness, api, "1")
    harness.run_until_idle()
    save_forecast(harness, "3", low=2.9)
    server.health.mark_healthy("api")


@needs_axe
@pytest.mark.parametrize(
    ("viewport", "scheme", "locale"),
    [(DESKTOP, "light", "en-GB"), (PHONE, "dark", "zh-CN")],
    ids=["en", "zh"],
)
def test_no_page_has_serious_accessibility_violations(
    populated_farm, server, create_tab, viewport, scheme, locale
):
    tab = create_tab(viewport, color_scheme=scheme, locale=locale)

    def check_page(page_name, selector):
        expect(tab.page.locator(selector).first).to_be_visible()
        assert tab.list_accessibility_violations() == [], page_name
        assert not tab.has_horizontal_overflow(), page_name
        assert "undefined" not in tab.page.inner_text("body"), page_name

    tab.page.goto(server.url)
    check_page("sign-in", ".sign-in")
    tab.page.goto(server.create_sign_in_url())
    expect(tab.tiles).to_have_count(7)
    for fragment, selector in READY_SELECTORS.items():
        tab.navigate_to(fragment)
        check_page(fragment, f"main {selector}")
    tab.navigate_to("#/pond/1")
    tab.page.locator(".pond-title + .actions button").first.click()
    check_page("dialog", "dialog")


@needs_axe
def test_notification_link_opens_acknowledgement_page(harness, server, create_tab, webhook):
    harness.add_channel(webhook.url)
    harness.send_oxygen(2.0)
    tab = create_tab(PHONE)
    tab.page.goto(server.url + re.search(r"ack/\w+", webhook.messages[0]["text"])[0])
    assert tab.list_accessibility_violations() == []
    assert tab.page.get_by_role("button").bounding_box()["height"] > 60
    tab.page.get_by_role("button").click()
    expect(tab.page.get_by_role("button")).to_have_count(0)
    assert harness.list_alerts()[0].acknowledged_at


def test_keyboard_acknowledges_alert_and_focus_survives_updates(harness, open_dashboard):
    harness.send_oxygen(2.0)
    tab = open_dashboard()
    button, keyboard = tab.get_button("Acknowledge", tab.get_tile("7")), tab.page.keyboard
    for _ in range(10):
        keyboard.press("Tab")
    expect(button).to_be_focused()
    harness.send_oxygen(1.0, pond="8")
    tab.trigger_refresh()
    expect(tab.tiles.locator("h2")).to_have_text(["Pond 8", "Pond 7"])
    expect(button).to_be_focused()
    keyboard.press("Enter")
    expect(tab.get_tile("7").get_by_role("link")).to_be_focused()
    keyboard.press("Enter")
    expect(tab.page.locator(".alert")).to_contain_text("acknowledged by Lin")


def test_language_and_theme_persist_across_reload(harness, open_dashboard):
    harness.send_oxygen(2.0)
    tab = open_dashboard()
    tab.click_button("Account")
    tab.save_dialog(language="zh", theme="dark")
    for _ in ("before reload", "after reload"):
        expect(tab.page.get_by_role("heading", level=1)).to_have_text("1 口塘需要立即处理")
        expect(tab.page.locator(".alert")).not_to_contain_text(re.compile("oxygen|Raised"))
        expect(tab.page.locator("html")).to_have_attribute("lang", "zh-Hans")
        expect(tab.page.locator("html")).to_have_css("color-scheme", "dark")
        tab.page.reload()


def test_assets_are_under_150_kb_same_origin_and_cached(harness, server, open_dashboard):
    harness.send_oxygen(6.0)
    tab = open_dashboard("#/pond/7")
    expect(tab.get_chart()).to_be_visible()
    tab.navigate_to("#/setup/guide")
    expect(tab.page.locator(".steps")).to_be_visible()
    assert all(request.url.startswith(server.url) for request in tab.requests)
    sizes = [request.sizes() for request in list(tab.requests) if request.resource_type != "fetch"]
    assert 50_000 < sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes) < 150_000
    loaded_files = {re.sub(r".*/static/\w+/", "", request.url) for request in tab.requests}
    files = {str(path.relative_to(DASHBOARD_DIRECTORY)) for path in DASHBOARD_DIRECTORY.rglob("*.*")}
    assert files - loaded_files == {"index.html", "vendor/uPlot.LICENSE"}

    # A second visit loads every asset from the cache.
    server.requested_paths.clear()
    tab.page.goto(server.url)
    expect(tab.get_tile("7")).to_be_visible()
    assert "/" in server.requested_paths
    assert not [path for path in server.requested_paths if path.endswith((".js", ".css"))]
