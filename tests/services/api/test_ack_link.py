import pytest

from pondcast.domain.times import HOUR


@pytest.fixture
def link_path(harness, webhook, api):
    harness.add_channel(webhook.url, name="watchman")
    harness.send_oxygen(2.0, pond="<script>")
    del api.headers["Authorization"]
    return webhook.messages[0]["text"].partition("http://farm.test")[2]


def test_preview_escapes_names_and_does_not_acknowledge(harness, api, link_path):
    page = api.get(link_path).text
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert api.head(link_path).status_code == 200
    assert harness.list_alerts()[0].acknowledged_at is None


def test_post_acknowledges_as_the_channel(harness, api, link_path):
    assert "Acknowledged" in api.post(link_path).text
    assert harness.list_alerts()[0].acknowledged_by == "watchman"


def test_expired_or_unknown_link_returns_404(api, clock, link_path):
    clock.now += 25 * HOUR
    assert api.post(link_path).status_code == api.post("/ack/unknown").status_code == 404
