"""The stores and backups of earlier releases keep every row, give the same replies, and still work."""

import hmac
import json

import pytest

from tests.upgrade.application import HEAD_REVISION, Application
from tests.upgrade.recordings import STORE_KINDS, list_recordings
from tests.upgrade.replies import find_differences, parse_output, parse_response
from tests.upgrade.scenario import FARM_PATH, PENDING_DO_VALUES
from tests.upgrade.stores import RENAMED_TABLES, find_row_differences

each_recording = pytest.mark.parametrize("recording", list_recordings(), ids=str)


@pytest.fixture(params=["store", "backup"])
def application(request, recording, create_empty_store, load_store, tmp_path):
    """The checkout on the recorded store, or on an empty one into which the recorded backup was restored."""
    if request.param == "store":
        return Application(load_store(recording), recording)
    application = Application(create_empty_store(recording.store_kind), recording)
    application.run_command("restore", *recording.extract_files("backup.db", tmp_path))
    return application


@each_recording
def test_migration_preserves_rows_and_sequences_and_gives_the_schema_of_a_new_store(
    recording, create_empty_store, load_store
):
    new_store = create_empty_store(recording.store_kind)
    Application(new_store, recording).migrate_store()
    expected_schema = new_store.read_schema()
    store = load_store(recording)
    assert store.read_revision() == recording.revision
    expected_tables = store.read_tables()
    expected_sequences = {RENAMED_TABLES.get(name, name): id for name, id in store.read_sequences().items()}

    Application(store, recording).migrate_store()

    assert store.read_revision() == HEAD_REVISION
    assert list(find_row_differences(expected_tables, store.read_tables())) == []
    assert store.read_sequences().items() >= expected_sequences.items()
    assert store.read_schema() == expected_schema


@pytest.mark.parametrize("target_kind", STORE_KINDS)
@each_recording
def test_restore_preserves_rows_and_leaves_the_backup_unchanged(
    recording, target_kind, create_empty_store, tmp_path
):
    backup_as_store = create_empty_store("sqlite")
    (backup_as_store.data_directory / "pondcast.db").write_bytes(recording.read_file("backup.db"))
    # A backup has no weights, so a restore omits the records of their training. Liveness describes the old server.
    expected_tables = backup_as_store.read_tables() | {"trainings": [], "service_liveness": []}
    (backup_path,) = recording.extract_files("backup.db", tmp_path)
    store = create_empty_store(target_kind)

    Application(store, recording).run_command("restore", backup_path)

    assert list(find_row_differences(expected_tables, store.read_tables())) == []
    assert backup_path.read_bytes() == recording.read_file("backup.db")


@pytest.mark.parametrize("store_kind", STORE_KINDS)
def test_every_table_has_rows_in_the_newest_recording(store_kind, load_store):
    recording = list_recordings(store_kind)[-1]
    store = load_store(recording)
    Application(store, recording).migrate_store()
    empty_tables = [name for name, rows in store.read_tables().items() if not rows]
    assert not empty_tables, (
        "fill these tables in scenario.py, then run `python -m tests.upgrade.record HEAD`"
    )


@each_recording
def test_requests_and_commands_give_the_recorded_replies(recording, application):
    replies, differences = recording.read_replies(), []
    if recording.revision == "0001":  # That release's replies assume that an alert service is running.
        application.save_alert_liveness()
    with application.open_api() as send_request:
        for expected in replies["requests"]:
            path, secret_name = expected.pop("path"), expected.pop("secret_name")
            actual = parse_response(send_request("GET", path, secret_name))
            differences += [f"{path} as {secret_name}: {line}" for line in find_differences(expected, actual)]
    for command in replies["commands"]:
        command_line = command["command_line"]
        actual = parse_output(command_line, application.run_command(command_line))
        differences += [f"{command_line}: {line}" for line in find_differences(command["output"], actual)]
    assert not differences, "\n".join(differences)


@each_recording
def test_secrets_mappings_thresholds_and_channels_still_work(application, new_webhook):
    webhooks = {name: new_webhook() for name in ("working-webhook", "failing-webhook", "apprise")}
    with application.open_api() as send_request:
        for name, webhook in webhooks.items():
            application.store.redirect_channel(name, webhook.port)
        check_outbox_is_delivered(application, webhooks["failing-webhook"])
        check_mapping_releases_pending_reports(send_request)
        check_new_reading_alerts_at_the_stored_threshold(
            application, send_request, webhooks["working-webhook"]
        )
        send_request("POST", f"{FARM_PATH}/channels/apprise/test", "operator").raise_for_status()
    assert webhooks["apprise"].calls
    for name in ("working-webhook", "failing-webhook"):
        for call in webhooks[name].calls:
            signed_bytes = f"{call.headers['Pondcast-Timestamp']}.".encode() + call.body
            signature = hmac.new(application.secrets[name].encode(), signed_bytes, "sha256").hexdigest()
            assert call.headers["Pondcast-Signature"] == f"sha256={signature}"


def check_outbox_is_delivered(application, webhook):
    pending_query = "SELECT message_id FROM outbox WHERE done_at IS NULL AND message_id IS NOT NULL"
    pending_ids = {message_id for (message_id,) in application.store.execute(pending_query)}
    assert pending_ids
    application.run_alert_service(seconds=5)
    assert pending_ids <= {json.loads(call.body)["id"] for call in webhook.calls}
    assert not application.store.execute(pending_query)


def check_mapping_releases_pending_reports(send_request):
    mapping = {"pond": "released", "fields": {"ANALOG.A0": "do"}}
    send_request("PUT", f"{FARM_PATH}/gateways/pier/devices/raft", json=mapping).raise_for_status()
    readings = send_request("GET", f"{FARM_PATH}/ponds/released/readings", "viewer").json()["readings"]
    assert tuple(reading["do"] for reading in readings) == PENDING_DO_VALUES


def check_new_reading_alerts_at_the_stored_threshold(application, send_request, webhook):
    reading = {"pond": "flags", "do": 2.0}
    send_request("POST", "/api/v1/ingest", "pier", json=reading).raise_for_status()
    application.run_alert_service(seconds=3)
    (alert,) = [alert for alert in webhook.alerts("low_do") if alert["pond"] == "flags"]
    assert (alert["severity"], alert["threshold"]) == ("critical", 2.25)
    response = send_request("POST", f"{FARM_PATH}/alerts/{alert['id']}/acknowledge", "operator")
    assert response.json()["acknowledged_by"] == "operator"


@pytest.mark.parametrize(
    ("expected", "actual", "is_equivalent"),
    [
        ({"do": 2.4}, {"do": 2.4, "new_key": 1}, True),
        ({"text": "DO is 2.4 at 21:55"}, {"text": "At 21:55, oxygen was 2.4"}, True),
        ({"text": "DO is 2.4"}, {"text": "DO is 2.5"}, False),
        ({"outcome": "stored text"}, {"outcome": "other text"}, False),
        ({"history": [{"detail": "stored text"}]}, {"history": [{"detail": "other text"}]}, False),
        ({"do": None}, {}, False),
        ({"on": True}, {"on": 1}, False),
        ([1, 2], [1, 2, 3], False),
    ],
)
def test_reply_comparison_ignores_only_new_keys_and_generated_wording(expected, actual, is_equivalent):
    assert (not list(find_differences(expected, actual))) == is_equivalent
