"""Sends a notification as signed JSON."""

import hmac
import time
from contextlib import suppress

import msgspec

from pondcast.domain.alerting.channels import Channel
from pondcast.notifications.http import send_request
from pondcast.notifications.interface import DeliveryError, Notification


def send_notification(channel: Channel, notification: Notification) -> None:
    payload = {"id": notification.id, "farm": notification.farm_name, "text": notification.message.text}
    body, timestamp = msgspec.json.encode(payload | {"alerts": notification.alerts}), str(int(time.time()))
    signature = hmac.digest(channel.signing_key.encode(), f"{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "Pondcast-Timestamp": timestamp,
        "Pondcast-Signature": f"sha256={signature.hex()}",
    }
    send_request(
        "POST", channel.url, channel.trusted, content=body, headers=headers, check_body=_check_response_body
    )


def _check_response_body(body: bytes) -> None:
    """Chat services reject a message with HTTP 200 and an error in the body."""
    with suppress(ValueError, RecursionError):
        if isinstance(response := msgspec.json.decode(body), dict) and (
            response.get("errcode") not in (None, 0, "0")
            or False in (response.get("ok"), response.get("success"))
            or ("msg" in response and response.get("code") not in (None, 0, "0", 200, "200"))
        ):
            raise DeliveryError(f"the server returned an error: {body.decode(errors='replace')}")
