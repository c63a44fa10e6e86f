from urllib.parse import quote

import pytest

from testkit.farm import FARM_PATH, START_TIME, sqlite_only

pytestmark = sqlite_only


@pytest.mark.parametrize("name", ["north/forecast", "a/readings", "b/shelve", "50%2F50", "东 ?#/skill"])
def test_escaped_pond_name_is_routed_to_that_pond(harness, api, name):
    harness.publish([{"pond": name, "time": START_TIME - offset, "do": 5} for offset in (0, 60)])
    path = f"{FARM_PATH}/ponds/{quote(name, safe='')}"
    assert api.get(path).json()["name"] == name
    assert api.post(f"{path}/shelve", json={"minutes": 5}).json()["name"] == name
    next_url = api.get(f"{path}/readings?limit=1").json()["next"]
    assert [row["do"] for row in api.get(next_url).json()["readings"]] == [5]


def test_unescaped_slash_is_part_of_a_pond_name(harness, api):
    harness.publish({"pond": "north/7", "do": 5})
    assert api.get(f"{FARM_PATH}/ponds/north/7").json()["name"] == "north/7"
    assert len(api.get(f"{FARM_PATH}/ponds/north/7/readings").json()["readings"]) == 1


@pytest.mark.parametrize(
    "body", [{"latitude": None}, {"latitud": 5}, {"species": "x" * 2001}, {"control": []}]
)
def test_invalid_update_names_the_field(api, body):
    response = api.patch(FARM_PATH, json=body)
    assert (response.status_code, response.json()["detail"].partition(":")[0]) == (422, *body)
