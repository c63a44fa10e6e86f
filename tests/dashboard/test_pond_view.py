"""The pond view."""

import csv
import re

import pytest
from playwright.sync_api import expect

from pondcast.domain.scoring import ForecastScore
from pondcast.domain.times import DAY, HOUR, MINUTE
from pondcast.store.repositories.forecasts import save_scores
from testkit.browser import add_aerator, confirm_commands, publish_history, save_forecast
from testkit.farm import FARM_PATH, sqlite_only

pytestmark = sqlite_only


def expect_chart_image(tab, quantity="do"):
    return expect(tab.get_chart(quantity).get_by_role("img"))


@pytest.fixture
def history_tab(harness, open_dashboard):
    """The view of a pond with 300 days of readings, including one low and two gaps."""
    hourly_values = [6 + hour % 5 / 10 for hour in range(300 * 24)]
    hourly_values[1000:1005] = [4.5, 3.0, 1.7, 3.0, 4.5]
    hourly_values[3000:3100], hourly_values[-12:-6] = [None] * 100, [None] * 6
    publish_history(harness, "7", hourly_values, interval=HOUR)
    harness.publish({"air_temp": 27.5})
    return open_dashboard("#/pond/7")


def test_period_steps_back_and_returns_to_current_time(harness, history_tab):
    tab = history_tab
    expect_chart_image(tab).to_have_accessible_name(re.compile("from 6.0 to 6.4, with 1 gap"))
    expect_chart_image(tab, "air_temp").to_have_accessible_name(re.compile("from 27.5 to 27.5"))
    tab.click_button("Earlier")
    expect_chart_image(tab).to_have_accessible_name(re.compile("with 0 gaps"))
    harness.clock.now += MINUTE
    tab.trigger_refresh()
    expect(tab.page.locator(".clock")).to_contain_text("20:01")
    tab.click_button("Later")
    expect(tab.get_button("Later")).to_be_disabled()


def test_year_chart_preserves_minimum_and_gaps_when_zoomed(history_tab):
    tab = history_tab
    tab.click_button("1 year")
    expect_chart_image(tab).to_have_accessible_name(re.compile("from 1.7 to 6.4, with 1 gap"))
    expect(tab.get_chart()).to_contain_text("the lowest reading of each 24 h")

    # Dragging zooms in, and an arrow key shows the values at the cursor.
    area = tab.get_chart().locator(".u-over")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] * 0.25, box["y"] + 100)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"] * 0.33, box["y"] + 100, steps=3)
    tab.page.mouse.up()
    expect_chart_image(tab).to_have_accessible_name(re.compile("from 1.7 to 6.4, with 0 gaps"))
    tab.get_chart().get_by_role("img").press("ArrowRight")
    expect(tab.get_chart().locator(".legend")).to_contain_text(re.compile(r"Apr 2025.*Lowest \d.\d mg/L"))


def test_chart_shows_forecasts_and_error_of_previous_forecast(harness, open_dashboard):
    publish_history(harness, "7", [6.01, 5.99, 6.02, 6.0, 5.98] * 5, interval=HOUR)
    harness.run_until_idle()
    save_forecast(harness, "7", low=4.0)
    save_forecast(harness, "7", low=4.4, model="pca-fnn-de")
    previous_forecast, ponds = save_forecast(harness, "7", low=6.0, age=DAY + MINUTE)
    with harness.database.begin() as connection:
        save_scores(connection, ponds, [(previous_forecast, ForecastScore(24, 1.25, 0.5, 0.25))])
    tab = open_dashboard("#/pond/7")
    legend = expect(tab.get_chart().locator(".legend li"))
    legend.to_have_text(["Measured (6.0)", "Forecast (pondnet)", "Night"])
    expect(tab.get_panel("Low tonight")).to_contain_text("4.0mg/Lat 06:00Likely 3.5–4.5")
    tab.click_button("Compare models")
    tab.click_button("Yesterday's forecast")
    legend.to_contain_text(["Forecast (pondnet)", "pca-fnn-de", "Forecast of 4 Jan, 19:59"])
    expect(tab.get_chart()).to_contain_text("was off by 1.3 mg/L on average")
    expect(tab.get_panel("How the models did over the last week").get_by_role("cell")).to_contain_text(
        ["pondnet", "1.25", "25%"]
    )


def test_edited_threshold_raises_alert_and_invalid_order_is_rejected(harness, api, open_dashboard):
    harness.send_oxygen(4.6)
    tab = open_dashboard("#/pond/7")
    tab.allow_errors("status of 4")
    tab.click_button("Edit thresholds")
    tab.submit_dialog("Save", do_critical=5)
    expect(tab.dialog.get_by_role("alert")).to_contain_text("do_warning")
    tab.save_dialog(do_warning=5.5)
    expect(tab.get_panel("Thresholds").get_by_role("row").nth(1)).to_contain_text("Under 5.5Under 5")
    harness.send_oxygen(4.5)
    tab.trigger_refresh()
    expect(tab.page.locator(".alert.critical")).to_contain_text("Low oxygen")

    tab.click_button("Edit thresholds")
    tab.save_dialog(do_warning="", do_critical="")
    assert api.get(f"{FARM_PATH}/ponds/7").json()["overridden"] == []


def test_lab_sample_uses_farm_timezone_and_is_exported(harness, open_dashboard):
    harness.send_oxygen(6.0)
    tab = open_dashboard("#/pond/7")
    tab.click_button("Lab sample")
    tab.save_dialog(time="2026-01-05T09:30", nitrite=0.35)
    expect(tab.get_chart("nitrite").locator(".legend")).to_have_text("Lab sample (0.35)")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert {(row["probe"], row["time"], row["nitrite"]) for row in rows} == {
        ("", "2026-01-05T20:00:00+05:30", ""),
        ("lab", "2026-01-05T09:30:00+05:30", "0.35"),
    }


def test_aerator_shows_as_on_only_after_confirmation(harness, api, open_dashboard):
    harness.send_oxygen(6.0)
    add_aerator(harness, api, "7")
    confirm_commands(harness)
    tab = open_dashboard("#/pond/7")
    tab.click_button("Switch on")
    tab.save_dialog("Switch on", minutes=30)
    harness.run_until_idle()
    tab.trigger_refresh()
    expect(tab.get_panel("wheel")).to_contain_text("unconfirmed · By hand until 20:30")
    confirm_commands(harness)
    tab.trigger_refresh()
    expect(tab.get_panel("wheel")).to_contain_text("On · By hand")
    expect(tab.get_chart()).to_contain_text("Aerator running")
    tab.navigate_to("#/")
    expect(tab.get_tile("7")).to_contain_text("Aeration on")
