"""Sends a notification through Apprise: chat, SMS, email or push."""

from contextlib import closing
from functools import cache
from io import BytesIO
from typing import Any

# It loads over a hundred plugins, and a farm with only webhooks needs none.
lazy import requests.adapters
lazy import urllib3
lazy from apprise import Apprise, AppriseAsset

from pondcast.domain.alerting.channels import Channel
from pondcast.domain.errors import InvalidInputError
from pondcast.notifications.deadline import is_outbound_call, run_outbound_call
from pondcast.notifications.http import NO_COMPRESSION, read_limited_body
from pondcast.notifications.interface import DeliveryError, Notification

# Longer than a webhook's, since a service can need a login or an SMTP dialogue first.
TIMEOUT_SECONDS = 15
# Apprise sends to the recipients of one URL in turn, and pauses up to 5.5 seconds between them.
SECONDS_PER_EXTRA_RECIPIENT = 8
MAX_TIMEOUT_SECONDS = 120
_NOTIFY_TYPES = {"critical": "failure", "warning": "warning", "cleared": "success", "info": "info"}


def send_notification(channel: Channel, notification: Notification) -> None:
    notifier = create_notifier(channel.url)
    _install_response_limit()

    def notify_service() -> None:
        errors: list[str] = []
        if not notifier.notify(
            body=notification.message.text,
            title=notification.message.title,
            notify_type=_NOTIFY_TYPES[notification.message.level],
            body_format="text",
            log_callback=lambda entry, _: errors.append(entry.message),
        ):
            raise DeliveryError(errors[0] if errors else "the service rejected the message")

    timeout_seconds = TIMEOUT_SECONDS + SECONDS_PER_EXTRA_RECIPIENT * max(len(notifier[0]) - 1, 0)
    run_outbound_call(notify_service, channel.url, channel.trusted, min(timeout_seconds, MAX_TIMEOUT_SECONDS))


def create_notifier(url: str) -> Apprise:
    # With either default, Apprise sends on a pool that all channels share, and that stalled ones would fill.
    asset = AppriseAsset(async_mode=False, service_timeout=0, app_id="pondcast", app_desc="pondcast")
    notifier = Apprise(asset=asset)
    if (plugin := Apprise.instantiate(url, asset=notifier.asset)) is None or not notifier.add(plugin):
        scheme = url.partition("://")[0][:20]
        raise InvalidInputError(f"Apprise cannot use this {scheme}:// URL; check its format")
    return notifier


@cache
def _install_response_limit() -> None:
    """Apprise's plugins call `requests.post` directly, so there is no session to mount an adapter on."""
    adapter_class: Any = requests.adapters.HTTPAdapter
    send_unlimited = adapter_class.send

    def send_limited(adapter: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        if not is_outbound_call():
            return send_unlimited(adapter, request, *arguments, **options)
        request.headers.update(NO_COMPRESSION)
        with closing(response := send_unlimited(adapter, request, *arguments, **options)):
            try:
                chunks = response.raw.stream(2**14, decode_content=False)
                body = read_limited_body(chunks, response.headers.get("Content-Encoding"))
            except urllib3.exceptions.HTTPError as error:
                raise requests.ConnectionError(error) from error
        response.raw = urllib3.HTTPResponse(BytesIO(body), preload_content=False)
        return response

    adapter_class.send = send_limited
