"""Logs in to each destination, and sends no result."""

import secrets
from collections.abc import AsyncIterator

import aiomqtt

from cellctl.commissioning.doctor.diagnosis import Diagnosis, fine, problem
from cellctl.settings.uplinks import MqttSettings, ThingWorxSettings
from cellctl.uplink.mqtt import connection_options
from cellctl.uplink.thingworx import ThingWorxTransport
from cellctl.uplink.transport import DeliveryError


async def check_mqtt(name: str, broker: MqttSettings) -> AsyncIterator[Diagnosis]:
    """With an id of its own, no will and no status message, so that the daemon's session stands."""
    address = f"{broker.host}:{broker.chosen_port}"
    identifier = f"cellctl-doctor-{secrets.token_hex(4)}"
    client = aiomqtt.Client(identifier=identifier, **connection_options(name, broker))
    try:
        async with client:
            pass
    except aiomqtt.MqttError as error:
        yield problem(f"{address}: {error}", "Check `host`, `port`, `tls`, `protocol` and the login")
    else:
        yield fine(f"{address} accepts the login; nothing was published")


async def check_thingworx(name: str, server: ThingWorxSettings) -> AsyncIterator[Diagnosis]:
    transport = ThingWorxTransport(name, server)
    try:
        await transport.connect()
    except DeliveryError as error:
        yield problem(error, "Check `url`, `thing`, `app_key` and `ca_file`")
    else:
        yield fine(f"{server.url} accepts an empty update of {server.thing}")
    finally:
        transport.close()
