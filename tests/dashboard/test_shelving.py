from playwright.sync_api import expect

from testkit.browser import add_aerator
from testkit.farm import sqlite_only

pytestmark = sqlite_only


def test_shelving_dialog_states_when_actuators_start(harness, api, open_dashboard):
    harness.send_oxygen(6.0)
    add_aerator(harness, api, "7")
    tab = open_dashboard("#/pond/7")
    tab.click_button("Shelve")
    tab.dialog.locator("[name=minutes]").select_option("30")
    expect(tab.dialog.get_by_role("status")).to_contain_text("No machine starts by itself before 20:30")
    tab.dialog.locator("[name=minutes]").select_option("120")
    expect(tab.dialog.get_by_role("status")).to_contain_text("The aerators start at 21:00")
    tab.save_dialog("Shelve")
    expect(tab.main).to_contain_text("The aerators start at 21:00")
    tab.click_button("End shelving")
    expect(tab.dialog).to_contain_text("A machine may start at once")
    tab.save_dialog("End shelving")
    expect(tab.main).not_to_contain_text("The aerators start")
