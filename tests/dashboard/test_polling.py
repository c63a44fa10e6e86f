"""The endpoints that the farm view polls."""

from pondcast.domain.times import HOUR
from testkit.browser import publish_history, save_forecast
from testkit.farm import FARM_PATH, sqlite_only


@sqlite_only
def test_unchanged_list_returns_304(harness, api):
    harness.send_oxygen(6.0)
    etags = {url: api.get(url).headers["etag"] for url in (f"{FARM_PATH}/ponds", f"{FARM_PATH}/alerts")}

    def get_statuses():
        return [api.get(url, headers={"If-None-Match": etag}).status_code for url, etag in etags.items()]

    assert get_statuses() == [304, 304]
    harness.send_oxygen(5.9)
    assert get_statuses() == [200, 304]
    harness.send_oxygen(2.0)
    assert get_statuses() == [200, 200]


def test_curves_contain_minimum_valid_oxygen_and_twelve_forecast_hours(harness, api):
    harness.publish({"pond": "7", "do": 1.0, "time": harness.clock() - 13 * HOUR})
    publish_history(harness, "7", [5.2, 5.0, 5.1, None, None, None, 5.4, -999, 5.6, 5.5])
    publish_history(harness, "7", [4.8], probe="deep")
    harness.publish({"pond": "8", "ph": 7.9})
    save_forecast(harness, "7", low=4.0)
    curves = {curve["pond"]: curve for curve in api.get(f"{FARM_PATH}/curves").json()["curves"]}
    minima = [(row["time"][11:16], row["do_min"]) for row in curves["7"]["readings"]]
    assert minima == [("18:30", 5.0), ("19:30", 5.4), ("20:00", 4.8)]
    assert len(curves["7"]["forecast"]) == 12
    assert curves["7"]["forecast"][9] == {
        "time": "2026-01-06T06:00:00+05:30",
        "q10": 3.5,
        "q50": 4,
        "q90": 4.5,
    }
    assert curves["8"] == {"pond": "8", "readings": [], "forecast": []}
