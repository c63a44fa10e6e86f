"""The setup guide and the other setup sections."""

import re

import httpx
from playwright.sync_api import expect

from pondcast import __version__
from pondcast.application.gateways import delete_gateway
from pondcast.domain.times import HOUR, MINUTE
from pondcast.store.repositories.farms import FARMS
from testkit.farm import FARM_PATH, sqlite_only

pytestmark = sqlite_only
LOGGER_CSV = (
    "Date,DO (mg/L),Temp (F),Notes\n2025-11-20 05:00,3.9,77,dull\n2025-11-20 05:30,3.7,77,\nsoon,5,77,\n"
)


def test_guide_completes_all_setup_steps(harness, server, open_dashboard, webhook):
    delete_gateway(harness.get_context(), "gw")
    tab = open_dashboard()
    tab.page.get_by_role("link", name="Set up the farm").click()
    expect(tab.main).to_contain_text("0 of 7 done")

    tab.click_button("Add a gateway")
    tab.submit_dialog("Add", name="pier")
    command = tab.page.locator("pre", has_text="curl").inner_text()
    url, authorization, body = re.fullmatch(
        r"curl (\S+) -H 'Authorization: (.+)' -d '(.+)'", command
    ).groups()
    tab.click_button("Close")
    expect(tab.main).to_contain_text("Waiting for the first reading")
    assert httpx.post(url, content=body, headers={"Authorization": authorization}).is_success
    harness.run_until_idle()
    tab.trigger_refresh()
    expect(tab.main).to_contain_text("4 of 7 done")

    tab.click_button("Add a channel")
    tab.submit_dialog("Add", url=webhook.url)
    tab.click_button("Close")
    webhook.status = 500
    tab.click_button("Send a trial")
    expect(tab.page.locator("#toast")).to_contain_text("The trial failed")
    # The button ignores clicks until the refresh that displays the channel's error has completed.
    expect(tab.main.locator(".notice.critical")).to_contain_text("500")
    expect(tab.get_button("Send a trial")).not_to_have_attribute("aria-busy", "true")
    expect(tab.main).to_contain_text("5 of 7 done")
    webhook.status = 200
    tab.click_button("Send a trial")
    expect(tab.main).to_contain_text("6 of 7 done")
    assert webhook.messages[-1]["farm"] == "delta"

    tab.click_button("Set the heartbeat")
    tab.save_dialog(heartbeat_url=webhook.url)
    tab.page.get_by_role("link", name="All set").click()
    expect(tab.get_tile("1")).to_contain_text("6.5")
    expect(tab.page.locator(".notices")).to_have_count(0)


def test_file_is_previewed_imported_and_charted(harness, open_dashboard):
    tab = open_dashboard("#/setup/upload")
    tab.page.get_by_label("Pond", exact=True).fill("East")
    tab.page.get_by_label("File", exact=True).set_input_files(
        {"name": "log.csv", "mimeType": "text/csv", "buffer": LOGGER_CSV.encode()}
    )
    expect(tab.get_panel("Preview")).to_contain_text("Rows left out: 1")
    expect(tab.get_panel("Preview").get_by_role("cell")).to_contain_text(
        ["East", "20 Nov 2025, 05:00", "3.9", "25"]
    )
    expect(tab.get_panel("Columns").get_by_role("row").last).to_contain_text("NotesLeft out")
    assert not harness.load_stored_values()

    tab.click_button("Import 2 readings")
    expect(tab.get_panel("Imported")).to_contain_text("2 added")
    assert [values["do"] for values in harness.load_stored_values().values()] == [3.9, 3.7]
    tab.get_panel("Imported").get_by_role("link", name="East").click()
    tab.click_button("Show the last readings")
    expect(tab.get_chart().locator(".legend")).to_contain_text("Measured (3.7–3.9)")


def test_mapping_a_device_stores_its_pending_report(harness, open_dashboard):
    harness.publish({"device": "sonde", "ch1": 5.8})
    tab = open_dashboard("#/setup/gateways")
    expect(tab.get_panel("Devices")).to_contain_text("1 report waiting")
    tab.click_button("Map")
    tab.save_dialog(pond="9", target0="do", offset0=0.2)
    expect(tab.get_panel("Devices")).to_contain_text("Pond 9 · sondech1 → Dissolved oxygen")
    assert list(harness.load_stored_values().values()) == [{"do": 6.0}]


def test_adding_device_under_existing_name_keeps_its_mapping(api, open_dashboard):
    tab = open_dashboard("#/setup/gateways")
    tab.allow_errors("status of 409")
    tab.click_button("Add a device")
    tab.save_dialog(name="sonde", pond="9", field0="ch1", target0="do")
    tab.click_button("Add a device")
    tab.submit_dialog("Save", name="sonde", pond="3")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("Gateway gw already has a device named sonde")
    (device,) = api.get(f"{FARM_PATH}/devices").json()["devices"]
    assert (device["pond"], device["fields"]) == ("9", {"ch1": "do"})


def test_unknown_field_is_listed_and_mapped(harness, open_dashboard):
    harness.publish({"pond": "7", "ph": 7.8, "x1": 6.5})
    tab = open_dashboard("#/setup/gateways")
    expect(tab.get_panel("Devices")).to_contain_text("Not stored until mapped: x1")
    tab.click_button("Map")
    expect(tab.dialog).to_contain_text("x1 = 6.5")
    tab.save_dialog(pond="7", target0="do")
    expect(tab.get_panel("Devices")).not_to_contain_text("Not stored")
    harness.publish({"pond": "7", "ph": 7.8, "x1": 6.4})
    assert [values.get("do") for values in harness.load_stored_values().values()] == [None, 6.4]


def test_import_without_oxygen_column_is_marked_incomplete(open_dashboard):
    content = b"Date,pH,Oxygen east\n2025-11-20 05:00,7.8,3.9\n2025-11-20 05:30,7.7,3.7\n"
    tab = open_dashboard("#/setup/upload")
    tab.page.get_by_label("Pond", exact=True).fill("East")
    tab.page.get_by_label("File", exact=True).set_input_files(
        {"name": "log.csv", "mimeType": "text/csv", "buffer": content}
    )
    expect(tab.get_panel("Preview").locator(".notice.critical")).to_contain_text("Oxygen east=do")
    tab.click_button("Import 2 readings")
    expect(tab.get_panel("Imported").locator(".notice.critical")).to_contain_text("Incomplete")
    expect(tab.main.locator(".notice.ok")).to_have_count(0)
    expect(tab.main).not_to_contain_text("--column")


def test_health_page_shows_clock_offset_and_rejected_reading(harness, open_dashboard):
    for oxygen in (6.0, 6.1, 6.2):
        harness.clock.now += 10 * MINUTE
        harness.publish({"pond": "7", "do": oxygen, "time": harness.clock() - 5 * HOUR - 30 * MINUTE})
    harness.publish([{"pond": "8", "probe": f"p{index}", "do": 0.8} for index in range(101)])
    tab = open_dashboard("#/setup/health")
    expect(tab.get_panel("Wrong device clocks").get_by_role("cell")).to_have_text(
        ["Pond 7", "–", "5 h 30 min slow"]
    )
    expect(tab.get_panel("Rejected messages")).to_contain_text(re.compile('probes.*"pond":"8".*"do":0.8'))


def test_health_page_shows_version_failing_service_and_rejected_message(harness, server, open_dashboard):
    harness.publish(b"{broken")
    tab = open_dashboard()
    tab.allow_errors("status of 503")
    server.health.mark_healthy("ingest")
    server.health.mark_unhealthy("alert", OSError("the disk is full"))
    tab.page.reload()
    tab.banners.get_by_role("link", name="Not working: Alarm rules").click()
    expect(tab.get_panel("Services").get_by_role("listitem")).to_have_text(
        ["Storing readingsWorking", "Alarm rulesthe disk is fullFailing"]
    )
    expect(tab.get_panel("Services")).to_contain_text(f"Version {__version__}")
    expect(tab.get_panel("Rejected messages")).to_contain_text("{broken")


def test_farm_settings_are_saved_and_clock_uses_new_timezone(harness, open_dashboard):
    tab = open_dashboard("#/setup/farm")
    tab.click_button("Edit")
    tab.save_dialog(timezone="Asia/Shanghai", outlook_at="18:30", species="crab")
    expect(tab.page.locator(".clock")).to_contain_text("Live 22:30")
    with harness.database.connect() as connection:
        farm = FARMS.get(connection, harness.farm.id)
    assert (farm.species, farm.outlook_at, farm.latitude) == ("crab", "18:30", 16.7)
