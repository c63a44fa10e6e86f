"""No page shows a pond as safe without evidence."""

import re

import pytest
from playwright.sync_api import expect

from pondcast.application.gateways import delete_gateway
from pondcast.domain.errors import UnavailableError
from pondcast.domain.times import HOUR, MINUTE
from pondcast.store.database import Database
from testkit.browser import PHONE, WALL_DISPLAY, publish_history, save_forecast
from testkit.farm import FARM_PATH, sqlite_only

pytestmark = sqlite_only


def expect_headline(tab):
    return expect(tab.page.get_by_role("heading", level=1))


@pytest.fixture
def unmonitored_ponds(harness):
    """One pond per monitoring gap, a silent pond with a lab sample, and a healthy pond."""
    harness.publish({"pond": "bare", "ph": 7.8})
    harness.publish(
        [{"pond": pond, "do": 7.0, "time": harness.clock() - 4 * HOUR} for pond in ("silent", "sampled")]
    )
    harness.publish({"pond": "sampled", "probe": "lab", "do": 5.8, "tan": 0.3})
    publish_history(harness, "frozen", [6.5] * 40)
    publish_history(harness, "healthy", [6.4, 6.3, 6.4, 6.5])
    harness.run_until_idle()
    for pond in ("frozen", "healthy"):
        save_forecast(harness, pond, low=6.0)


def test_unmonitored_ponds_show_reason_and_qualified_values(unmonitored_ponds, open_dashboard):
    tab = open_dashboard()
    expect_headline(tab).to_contain_text("4 ponds are unmonitored")
    expect(tab.page.locator(".tile.ok h2")).to_have_text(["healthy"])
    expect(tab.page.locator(".tile:has(.tonight) h2")).to_have_text(["healthy"])
    expected_texts = {
        "bare": "No oxygen reading.*Unmonitored: no oxygen probe. Connect",
        "silent": "7.0mg/L4 h ago.*Unmonitored: no oxygen readings. Check",
        "sampled": "5.8mg/LSample, 20:00.*Unmonitored: no oxygen readings",
        "frozen": "6.5mg/LDo not trust.*Unmonitored: faulty oxygen probe. Measure by hand",
    }
    for pond, pattern in expected_texts.items():
        expect(tab.get_tile(pond)).to_contain_text(re.compile(pattern))
    expect(tab.get_tile("frozen").locator(".oxygen b")).to_have_css("text-decoration-line", "line-through")

    tab.navigate_to("#/pond/frozen")
    expect(tab.main.locator(".notice.critical")).to_contain_text("Unmonitored: faulty oxygen probe")
    expect(tab.get_panel("Low tonight")).to_contain_text("Unknown while the pond is unmonitored")
    tab.navigate_to("#/pond/sampled")
    expect(tab.main.locator(".card .oxygen")).to_have_text("5.8mg/LSample, 20:00")
    expect(tab.main.locator(".latest")).to_contain_text("0.30 mg/LSample, 20:00")


def test_unmonitored_ponds_are_translated_and_fit_phone(unmonitored_ponds, open_dashboard):
    tab = open_dashboard(viewport=PHONE, locale="zh-CN")
    expect_headline(tab).to_contain_text("4 口塘未受监测")
    expect(tab.get_tile("frozen")).to_contain_text(re.compile("读数不可信.*未监测：溶氧探头故障"))
    assert not tab.has_horizontal_overflow()


def test_sixty_unmonitored_tiles_fit_wall_display_with_full_names(harness, open_dashboard):
    harness.publish([{"pond": str(pond), "do": 6.0} for pond in range(1, 61)])
    tab = open_dashboard(viewport=WALL_DISPLAY)
    expect(tab.page.locator(".tile.stale")).to_have_count(60)
    expect(tab.tiles.last).to_be_in_viewport(ratio=0.99)
    assert tab.tiles.last.locator("h2").evaluate("name => name.scrollWidth <= name.clientWidth")


def test_headline_counts_shelved_unmonitored_pond(harness, open_dashboard):
    harness.publish({"pond": "8", "ph": 7.8})
    harness.shelve_pond("8", 60)
    harness.send_oxygen(6.0)
    expect_headline(open_dashboard()).to_have_text("1 pond is unmonitored")


def test_alert_service_banner_follows_polls_on_every_page(harness, open_dashboard):
    harness.publish([{"pond": "7", "do": 1.0}, {"pond": "8", "do": 6.0}])
    tab = open_dashboard()
    expect(tab.tiles.locator(".badge")).to_have_text(["Critical", "Unmonitored"])
    expect_headline(tab).to_have_text("1 pond needs you now · 2 ponds are unmonitored")
    assert not harness.list_alerts()
    for fragment, selector in (("#/pond/8", ".legend"), ("#/setup/guide", ".steps"), ("#/", ".tiles")):
        tab.navigate_to(fragment)
        expect(tab.main.locator(selector).first).to_be_visible()
        expect(tab.banners).to_contain_text("Nothing is alerting")

    harness.run_until_idle()
    tab.skip_to_next_poll()
    expect(tab.get_tile("8").locator(".badge")).to_have_text("OK")
    assert tab.banners.inner_text() == ""
    harness.clock.now += 2 * MINUTE
    tab.skip_to_next_poll()
    expect(tab.get_tile("8").locator(".badge")).to_have_text("Unmonitored")
    assert "Nothing is alerting" in tab.banners.inner_text()


def test_guide_names_each_missing_condition(harness, api, server, open_dashboard, webhook):
    channel = harness.add_channel(webhook.url)
    api.post(f"{FARM_PATH}/channels/{channel.name}/test").raise_for_status()
    harness.set_farm(heartbeat_url=webhook.url)
    harness.send_oxygen(6.0)
    tab = open_dashboard("#/setup/guide")
    tab.allow_errors("status of 503")

    def expect_missing_steps(*titles):
        tab.trigger_refresh()
        expect(tab.main.locator(".steps li:not(.done) h3")).to_have_text(list(titles))
        expect(tab.page.get_by_role("link", name="All set")).to_have_count(0 if titles else 1)

    expect_missing_steps()
    server.health.mark_unhealthy("delivery", OSError("the disk is full"))
    expect_missing_steps("Keep the services running")
    server.health.mark_healthy("delivery")
    harness.clock.now += 2 * MINUTE
    expect_missing_steps("Keep the services running", "Monitor every stocked pond")
    delete_gateway(harness.get_context(), "gw")
    harness.run_until_idle()
    expect_missing_steps("Add a gateway", "Monitor every stocked pond")
    harness.add_gateway("gw")
    expect_missing_steps("Monitor every stocked pond")
    expect(tab.main).to_contain_text("Pond 7 · Unmonitored: no oxygen probe")
    harness.send_oxygen(6.1)
    expect_missing_steps()


def test_database_outage_leaves_no_pond_ok(harness, open_dashboard, monkeypatch):
    harness.send_oxygen(6.0)
    tab = open_dashboard()
    tab.allow_errors("status of 503")
    expect(tab.tiles.locator(".badge")).to_have_text("OK")

    def raise_unavailable(database):
        raise UnavailableError("the database is unavailable")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "connect", raise_unavailable)
        tab.trigger_refresh()
        expect(tab.banners).to_contain_text(re.compile("Server lost.*unavailable"))
        expect(tab.main.locator(".badge")).to_have_text(["1 Unknown", "Unknown"])
    tab.trigger_refresh()
    expect(tab.tiles.locator(".badge")).to_have_text("OK")


def test_outage_health_parts_have_names(harness, server, open_dashboard):
    for part in ("cache", "outage", "channels"):
        server.health.mark_healthy(part)
    tab = open_dashboard("#/setup/health")
    expect(tab.get_panel("Services").locator("b")).to_have_text(
        ["Settings copy for outages", "Outage notifications", "Alarm channels"]
    )
