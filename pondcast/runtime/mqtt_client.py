"""Credentials and TLS settings of MQTT clients."""

import ssl

lazy from paho.mqtt.client import Client

from pondcast.domain.errors import InvalidInputError
from pondcast.protocols.mqtt.url import BrokerUrl


def create_tls_context(url: BrokerUrl) -> ssl.SSLContext | None:
    if not url.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=url.ca)
    except OSError as error:
        raise InvalidInputError(f"cannot read the certificates in {url.ca}: {error}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # A private CA often lacks the key usage extension.
    return context


def configure_client(client: Client, url: BrokerUrl) -> Client:
    if url.username:
        client.username_pw_set(url.username, url.password)
    if context := create_tls_context(url):
        client.tls_set_context(context)
    return client
