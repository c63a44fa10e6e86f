from pondcast.domain.auth import Role
from pondcast.services.api.routes import files
from testkit.farm import FARM_PATH, load_stored_values, sqlite_only
from tests.files.samples import MANUAL_LOG, UNKNOWN_OXYGEN_CSV

OPTIONS = {"pond": "7", "date_order": "dmy"}


def test_dry_run_upload_returns_preview_and_stores_nothing(api, database):
    preview = api.post(
        f"{FARM_PATH}/import", params=OPTIONS | {"dry_run": True, "column": ["3=skip"]}, content=MANUAL_LOG
    )
    first = {"pond": "7", "probe": "", "time": "2025-02-01T06:00:00+05:30", "values": {"do": 3.5}}
    assert (preview.json()["preview"][0], load_stored_values(database)) == (first, {})


def test_uploaded_readings_are_stored_and_exported(api):
    assert api.post(f"{FARM_PATH}/import", params=OPTIONS, content=MANUAL_LOG).json()["stored"]["added"] == 2
    download = api.get(f"{FARM_PATH}/export", params={"pond": "7", "to": "2025-02-02"})
    assert download.headers["content-type"] == "text/csv; charset=utf-8"
    assert [line[:33] for line in download.text.splitlines()[1:]] == ["7,,2025-02-01T06:00:00+05:30,3.5,"]


@sqlite_only
def test_invalid_upload_is_rejected(api, database):
    response = api.post(f"{FARM_PATH}/import?pond=7", content=MANUAL_LOG)
    assert response.status_code == 422 and "line 2" in response.json()["detail"]
    assert api.post(f"{FARM_PATH}/import", params=OPTIONS, files={"file": MANUAL_LOG}).status_code == 415
    assert load_stored_values(database) == {}


@sqlite_only
def test_viewer_may_export_but_not_import(harness, database):
    viewer = harness.create_client(Role.VIEWER)
    assert viewer.post(f"{FARM_PATH}/import", params=OPTIONS, content=MANUAL_LOG).status_code == 403
    assert viewer.get(f"{FARM_PATH}/export").status_code == 200
    assert load_stored_values(database) == {}


@sqlite_only
def test_invalid_export_parameters_are_rejected(api):
    assert api.get(f"{FARM_PATH}/export?pond=9").status_code == 404
    assert api.get(f"{FARM_PATH}/export?from=2025-02-02&to=2025-02-01").status_code == 422


@sqlite_only
def test_oversized_upload_is_rejected(api, database):
    chunks = [bytes(2**20)] * (files.MAX_UPLOAD_BYTES // 2**20 + 1)
    for options in (
        {"headers": {"Content-Length": str(2**30)}, "content": MANUAL_LOG},
        {"content": iter(chunks)},
    ):
        response = api.post(f"{FARM_PATH}/import", params=OPTIONS, **options)
        assert (response.status_code, "256 MiB" in response.json()["detail"]) == (413, True)
    assert load_stored_values(database) == {}


@sqlite_only
def test_unused_oxygen_column_marks_reply_incomplete(api):
    report = api.post(f"{FARM_PATH}/import?pond=7", content=UNKNOWN_OXYGEN_CSV).json()
    assert (report["complete"], report["file"]["unused_oxygen_columns"]) == (False, ["Oxygen east"])
    assert api.post(f"{FARM_PATH}/import?pond=7&column=3=do", content=UNKNOWN_OXYGEN_CSV).json()["complete"]
