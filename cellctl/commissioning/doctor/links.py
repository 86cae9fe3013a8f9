"""The links to the PLC, and the page. Nothing is ever written to a PLC."""

import errno
import ipaddress
import os
import socket
import ssl
from collections.abc import AsyncIterator
from pathlib import Path

from cellctl.commissioning.doctor.diagnosis import Diagnosis, fine, note, problem
from cellctl.errors import CellctlError
from cellctl.plc.modbus_connection import modbus_client
from cellctl.plc.modbus_layout import ModbusLayout
from cellctl.plc.opcua.connection import client_options
from cellctl.plc.opcua.node_ids import plc_nodes
from cellctl.plc.opcua.plc_tags import PlcTags
from cellctl.plc.signals import INPUTS, signal_table
from cellctl.settings.modbus import ModbusClientSettings, ModbusServerSettings
from cellctl.settings.opcua import OpcUaClientSettings, OpcUaServerSettings
from cellctl.settings.secrets import Secret, SecretError
from cellctl.settings.station import StationSettings
from cellctl.settings.web import WebSettings
from cellctl.web.logins import Logins
from drivers.errors import DeviceError
from drivers.modbus.client import RequestRefused
from drivers.modbus.frames import MAX_READ_REGISTERS
from drivers.opcua.client import TagClient
from drivers.opcua.pki import Pki

Server = ModbusServerSettings | OpcUaServerSettings | WebSettings

_BINDING_ADVICE = {
    errno.EADDRINUSE: "Stop the program that has it (`ss -ltnp` names it), or choose another `port`",
    errno.EADDRNOTAVAIL: "Set `host` to one of this PC's addresses (`ip address`), or to 0.0.0.0",
    errno.EACCES: "Choose a `port` above 1023, or give the service CAP_NET_BIND_SERVICE",
}


async def check_server(server: Server, state_dir: Path) -> AsyncIterator[Diagnosis]:
    yield _check_binding(server)
    if isinstance(server, OpcUaServerSettings):
        for secret in server.users.values():
            for diagnosis in _check_secret(secret):
                yield diagnosis
        if not server.serves_unencrypted:
            yield _check_trust(state_dir)
    if isinstance(server, WebSettings):
        for diagnosis in (
            *_check_secret(server.metrics_token),
            *_check_tls(server),
            _check_logins(state_dir),
        ):
            yield diagnosis


def _check_binding(server: Server) -> Diagnosis:
    """It binds and does not listen, so that a PLC which keeps trying cannot connect."""
    address, place = ipaddress.ip_address(server.host), f"{server.host}:{server.port}"
    try:
        with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((server.host, server.port))
    except OSError as error:
        number = error.errno or 0
        advice = _BINDING_ADVICE.get(number, "Check `host` and `port`")
        return problem(f"cannot listen on {place}: {os.strerror(number)}", advice)
    if address.is_loopback and not isinstance(server, WebSettings):
        return note(
            f"{place} is free, but only this PC can reach it", "For a PLC, set `host` to this PC's address"
        )
    return fine(f"{place} is free")


def _check_secret(secret: Secret | None) -> list[Diagnosis]:
    try:
        if secret:
            secret.read()
    except SecretError as error:
        return [problem(error, "Put the secret there, for the service's user too")]
    return []


def _check_trust(state_dir: Path) -> Diagnosis:
    if trusted := Pki.in_state_dir(state_dir).trusted():
        return fine(f"{len(trusted)} certificates are trusted")
    return note("no client's certificate is trusted yet", "Let the PLC try once, then run `cellctl trust`")


def _check_tls(page: WebSettings) -> list[Diagnosis]:
    try:
        if page.tls:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(page.tls.certificate, page.tls.key, "")
    except OSError as error:
        return [
            problem(
                f"`tls` cannot be used: {error}", "Give a PEM certificate and its key, without passphrase"
            )
        ]
    return []


def _check_logins(state_dir: Path) -> Diagnosis:
    try:
        logins = Logins(state_dir).read()
    except CellctlError as error:
        return problem(error, "Run doctor as the service's user, or create the logins again")
    if logins:
        return fine(f"logins: {', '.join(logins)}")
    return note("nobody can log in to act on the page", "Run `cellctl login`")


async def check_modbus_client(
    plc: ModbusClientSettings, station: StationSettings
) -> AsyncIterator[Diagnosis]:
    client = modbus_client(plc)
    try:
        await client.open()
        for block in ModbusLayout(signal_table(station), plc).blocks:
            try:
                for start in range(block.address, block.end, MAX_READ_REGISTERS):
                    await client.read(block.area, start, min(MAX_READ_REGISTERS, block.end - start))
            except RequestRefused as error:
                yield problem(error, f"Make room in the PLC for {block}, or change `{block.name}_address`")
            else:
                if block.size:
                    yield fine(f"{plc.host}:{plc.port} has {block}")
    except DeviceError as error:
        yield problem(error, "Check `host`, `port` and `unit_id`, and that the PLC's Modbus server runs")
    finally:
        await client.close()


async def check_opcua_client(
    plc: OpcUaClientSettings, station: StationSettings, state_dir: Path
) -> AsyncIterator[Diagnosis]:
    table = signal_table(station)
    nodes = plc_nodes(plc, table)
    client = TagClient(client_options(plc, station.name, state_dir), nodes)
    try:
        await client.open()
        inputs = [signal.name for signal in INPUTS if signal.name in nodes]
        PlcTags(table, client.tags).decode(await client.read(inputs))
        yield fine(f"{plc.url} has all {len(nodes)} tags, with fitting types and rights")
    except DeviceError as error:
        yield problem(error, "Check `url` and `namespace`, and the PLC's tags against `cellctl map`")
    finally:
        await client.close()
