import hmac

from testkit.farm import sqlite_only


def test_webhook_is_signed_and_has_value_trend_advice_and_link(harness, webhook):
    key = harness.add_channel(webhook.url).signing_key
    harness.send_series([4.4, 4.2, 2.0], every=30)
    (call,), (message,) = webhook.calls, webhook.messages
    signature = hmac.digest(
        key.encode(), f"{call.headers['Pondcast-Timestamp']}.".encode() + call.body, "sha256"
    )
    assert call.headers["Pondcast-Signature"] == f"sha256={signature.hex()}"
    assert message["farm"] == "delta"
    assert message["text"].splitlines() == [
        "CRITICAL: Pond 7: oxygen is 2.00 mg/L at 21:00, falling 2.4 an hour.",
        "Start the aerators now, and stop feeding.",
        f"Acknowledge: http://farm.test/ack/{message['id']}",
    ]


@sqlite_only
def test_apprise_message_uses_the_farm_language(harness, webhook):
    harness.set_farm(language="zh")
    harness.add_channel(f"json://127.0.0.1:{webhook.port}/")
    harness.send_oxygen(2.0)
    (message,) = webhook.messages
    assert (message["title"], message["type"]) == ("delta：紧急", "failure")
    assert message["message"].startswith("紧急：7 塘：20:00 溶解氧 2.00 mg/L。\n请立即开启增氧机")


@sqlite_only
def test_pond_name_is_escaped_in_an_html_message(harness, webhook):
    harness.add_channel(f"json://127.0.0.1:{webhook.port}/?format=html")
    harness.send_oxygen(2.0, pond="<b>{value}")
    assert "&lt;b&gt;{value}" in webhook.messages[0]["message"]
