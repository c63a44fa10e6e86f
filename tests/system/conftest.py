import pytest

from testkit.stack import MOSQUITTO, Stack


@pytest.fixture(params=["box", "company"])
def stack(request, tmp_path):
    database_url = None
    if request.param == "company":
        if not MOSQUITTO:
            pytest.skip("mosquitto is not on the PATH, and PONDCAST_TEST_MOSQUITTO is not set")
        database_url = request.getfixturevalue("empty_postgres")
    stack = Stack(tmp_path, database_url, proxy_database=True)
    yield stack
    stack.close()
    for log in sorted(tmp_path.glob("*.log")):
        print(f"--- {log.name}\n{log.read_text()[-4000:]}")
    assert stack.find_logged_warnings() == []
