"""The farm view, its alerts and the connection state."""

import re

from playwright.sync_api import expect

from pondcast.domain.auth import Role
from pondcast.domain.times import HOUR
from testkit.browser import PHONE, WALL_DISPLAY, publish_history, save_forecast
from testkit.farm import FARM_PATH, sqlite_only
from testkit.network import TcpProxy
from testkit.waiting import wait_until

pytestmark = sqlite_only
COUNT_TONES_SCRIPT = """
    window.toneCount = 0;
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (...args) { window.toneCount += 1; start.apply(this, args); };
"""


def test_tiles_are_sorted_by_severity_and_reorder_on_new_reading(harness, open_dashboard):
    for pond in "123":
        publish_history(harness, pond, [6.4, 6.3, 6.2, 6.1])
    harness.publish({"pond": "4", "do": 7.0, "time": harness.clock() - 3 * HOUR})
    harness.step()
    save_forecast(harness, "2", low=5.0)
    save_forecast(harness, "3", low=2.9)
    tab = open_dashboard()
    expect(tab.tiles.locator("h2")).to_have_text(["Pond 4", "Pond 3", "Pond 2", "Pond 1"])
    expect(tab.get_tile("4")).to_contain_text(re.compile("Unmonitored.*3 h ago"))
    expect(tab.get_tile("4").locator(".oxygen b")).to_have_css("text-decoration-line", "line-through")
    expect(tab.get_tile("3")).to_contain_text(
        re.compile(r"At risk6.1.*−0.6/hLow tonight 2.9 at 06:00Risk 61%")
    )
    expect(tab.get_tile("3").locator(".sparkline .forecast")).to_be_visible()
    expect(tab.page.locator(".clock")).to_contain_text("Live 20:00")

    harness.send_oxygen(2.2, pond="1")
    tab.skip_to_next_poll()
    expect(tab.tiles.first).to_contain_text(re.compile("Pond 1Critical2.2.*Low oxygen"))
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(
        "1 pond needs you now · 1 pond is unmonitored"
    )
    expect(tab.page).to_have_title(re.compile(r"^\(1\) Critical"))


def test_tile_uses_server_risk_and_trend_classification(harness, api, open_dashboard):
    publish_history(harness, "7", [6.4, 6.3, 6.2, 6.1])
    harness.step()
    save_forecast(harness, "7", low=2.9)
    tab = open_dashboard()
    expect(tab.get_tile("7")).to_contain_text(re.compile("At risk.*−0.6/h"))
    expect(tab.page.locator(".tonight.at-risk")).to_have_count(1)

    # Only the classifications change, so a client-side rule would leave the tile as it is.
    response = api.get(f"{FARM_PATH}/ponds").json()
    response["ponds"][0]["tonight"]["at_risk"] = False
    response["ponds"][0]["latest"]["do"]["trend_direction"] = "steady"
    tab.page.route("**/ponds?*", lambda route: route.fulfill(json=response))
    tab.trigger_refresh()
    expect(tab.get_tile("7")).to_contain_text(re.compile("OK.*steady.*Risk 61%"))
    expect(tab.page.locator(".tonight.at-risk")).to_have_count(0)


def test_critical_alert_sounds_until_acknowledged(harness, open_dashboard):
    harness.send_oxygen(2.0)
    tab = open_dashboard(role=Role.OPERATOR, name="Mei", viewport=PHONE, has_touch=True)
    tab.page.evaluate(f"() => {{ {COUNT_TONES_SCRIPT} }}")
    tab.click_button("Sound")
    # The first tone is the volume sample that enabling the sound plays.
    wait_until(lambda: tab.page.clock.fast_forward(2500) or tab.page.evaluate("toneCount") > 1)

    tab.get_button("Acknowledge", tab.get_tile("7")).tap()
    expect(tab.get_tile("7")).to_contain_text("Acknowledged")
    assert [alert.acknowledged_by for alert in harness.list_alerts()] == ["Mei"]
    tone_count = tab.page.evaluate("toneCount")
    tab.page.clock.run_for(3000)
    assert tab.page.evaluate("toneCount") == tone_count

    tab.click_button("History")
    expect(tab.dialog.get_by_role("listitem")).to_contain_text(["Raised", "Acknowledged Mei"])


def test_bulk_acknowledgement_excludes_critical_alerts(harness, open_dashboard):
    for pond, oxygen in (("1", 3.6), ("2", 3.5), ("3", 2.0)):
        publish_history(harness, pond, [oxygen + 0.02, oxygen + 0.01, oxygen])
    harness.run_until_idle()
    tab = open_dashboard("#/pond/1")
    expect(tab.banners).to_have_text("Pond 3 · Low oxygen")
    tab.navigate_to("#/alerts")
    tab.click_button("Acknowledge 2 warnings")
    expect(tab.page.locator("nav .count")).to_have_text("1")
    assert [alert.severity for alert in harness.list_alerts() if not alert.acknowledged_at] == ["critical"]


def test_shelving_suppresses_alert_until_it_ends(harness, open_dashboard):
    harness.send_oxygen(2.0, pond="3")
    tab = open_dashboard("#/alerts")
    expect(tab.page.locator("nav .count")).to_have_text("1")
    tab.click_button("Shelve", tab.page.locator(".alert.critical"))
    tab.save_dialog("Shelve", minutes=120)
    expect(tab.get_panel("Shelved")).to_contain_text("Pond 322:00")
    expect(tab.page).to_have_title("delta · pondcast")
    expect(tab.page.locator("nav .count")).to_have_count(0)
    tab.click_button("End shelving", tab.get_panel("Shelved"))
    expect(tab.page).to_have_title(re.compile(r"^\(1\) Critical"))


def test_cleared_alert_moves_to_cleared_panel(harness, open_dashboard):
    harness.send_oxygen(2.0, pond="3")
    tab = open_dashboard("#/alerts")
    expect(tab.get_panel("Open alerts")).to_contain_text("Low oxygen")
    harness.send_series([6.0, 6.1, 6.2, 6.3, 6.4], pond="3")
    tab.trigger_refresh()
    expect(tab.get_panel("Cleared alerts")).to_contain_text("Low oxygenPond 3Cleared")


def test_offline_banner_shows_until_connection_recovers(harness, server, create_tab):
    harness.send_oxygen(6.0)
    tab, proxy = create_tab(), TcpProxy("127.0.0.1", server.port)
    tab.allow_errors("net::ERR_")
    tab.page.goto(server.create_sign_in_url().replace(str(server.port), str(proxy.port), 1))
    expect(tab.get_tile("7")).to_contain_text("6.0")

    proxy.disconnect()
    tab.skip_to_next_poll()
    expect(tab.banners).to_contain_text("Server lostNothing since 20:00.")
    expect(tab.page).to_have_title(re.compile("^Server lost"))
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("Last known state")
    expect(tab.main).to_have_css("filter", "grayscale(1)")
    expect(tab.get_tile("7").locator(".badge")).to_have_text("Unknown")

    harness.send_oxygen(5.5)
    proxy.reconnect()
    tab.skip_to_next_poll()
    expect(tab.get_tile("7")).to_contain_text("5.5")
    expect(tab.banners).to_be_empty()
    proxy.close()


def test_request_timeout_shows_offline_banner(harness, open_dashboard):
    harness.send_oxygen(6.0)
    tab, stalled_routes = open_dashboard(), []
    tab.page.route("**/api/**", lambda route: stalled_routes.append(route))
    wait_until(lambda: tab.skip_to_next_poll() or "Server lost" in tab.banners.inner_text())
    assert stalled_routes


def test_sixty_tiles_fit_wall_display_and_first_two_fit_phone(harness, open_dashboard):
    for pond in range(1, 61):
        harness.publish({"pond": str(pond), "do": 2.9 - pond / 100 if pond % 2 else 6.0, "aerators": 2})
        save_forecast(harness, str(pond), low=2.0)
    harness.run_until_idle()
    tab = open_dashboard(viewport=WALL_DISPLAY)
    expect(tab.tiles).to_have_count(60)
    expect(tab.tiles.last).to_be_in_viewport(ratio=0.99)

    tab.page.set_viewport_size(PHONE)
    expect(tab.tiles.first.locator("h2")).to_have_text("Pond 59")
    second_tile = tab.tiles.nth(1).bounding_box()
    navigation = tab.page.get_by_role("navigation").bounding_box()
    assert second_tile["y"] + second_tile["height"] < navigation["y"]
