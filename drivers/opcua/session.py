"""Opening and closing one OPC UA session."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from asyncua import Client, ua
from asyncua.crypto import security_policies

from drivers.errors import DeviceError
from drivers.opcua.channel import QuickChannel
from drivers.opcua.pki import Pki
from drivers.opcua.quiet import silence_asyncua

_POLICIES_BEST_FIRST = (
    security_policies.SecurityPolicyAes256Sha256RsaPss,
    security_policies.SecurityPolicyAes128Sha256RsaOaep,
    security_policies.SecurityPolicyBasic256Sha256,
)
_MODES = {
    "encrypted": ua.MessageSecurityMode.SignAndEncrypt,
    "signed": ua.MessageSecurityMode.Sign,
    "none": ua.MessageSecurityMode.None_,
}
# A PLC has few sessions, and keeps one whose cable was pulled for this long.
_SESSION_TIMEOUT_MS = 30_000
_GOODBYE_TIMEOUT_S = 0.5


@dataclass(frozen=True)
class ClientOptions:
    url: str
    namespace: str
    timeout_s: float = 2.0
    security: Literal["encrypted", "signed", "none"] = "none"
    pki: Pki | None = None
    """Needed for any security but `none`."""
    name: str = "client"
    username: str | None = None
    password: str | None = field(default=None, repr=False)


def new_client(options: ClientOptions) -> Client:
    silence_asyncua()
    client = Client(options.url, timeout=options.timeout_s)
    client.name = client.description = f"cellctl {options.name}"
    client.application_uri = client.product_uri = "urn:cellctl"
    client.session_timeout = _SESSION_TIMEOUT_MS
    if options.username and options.password:
        client.set_user(options.username)
        client.set_password(options.password)
    return client


async def open_session(client: Client, options: ClientOptions) -> None:
    if options.security != "none":
        await _secure(client, options)
    # Not `connect`: its supervisor drops a healthy PLC whose keep-alive read is slow or refused.
    await client._connect_sequence()
    client.uaclient.protocol._connection.__class__ = QuickChannel


async def close_session(client: Client) -> None:
    """Give the session back if the server still listens, and drop the socket in any case."""
    protocol = client.uaclient.protocol
    try:
        with suppress(Exception):
            async with asyncio.timeout(_GOODBYE_TIMEOUT_S):
                try:
                    await client.close_session()
                    await client.close_secure_channel()
                except asyncio.CancelledError:
                    # asyncua raises a subclass if the reply comes with the time-out. Python 3.11 would not
                    # know that for its own, and the caller's task would end without a word.
                    raise asyncio.CancelledError from None
    finally:
        if protocol and protocol.transport:
            protocol.transport.abort()


async def _secure(client: Client, options: ClientOptions) -> None:
    if options.pki is None:
        raise DeviceError("security needs a folder for certificates")
    identity = options.pki.identity(options.name)
    mode = _MODES[options.security]
    endpoints = await client.connect_and_get_server_endpoints()
    offered = {
        endpoint.SecurityPolicyUri: endpoint for endpoint in endpoints if endpoint.SecurityMode == mode
    }
    policy = next((policy for policy in _POLICIES_BEST_FIRST if policy.URI in offered), None)
    if policy is None:
        others = [name for name, other in _MODES.items() if any(e.SecurityMode == other for e in endpoints)]
        raise DeviceError(
            f"the server offers no `{options.security}` endpoint with Basic256Sha256 or newer;"
            f" its modes are: {', '.join(others)}"
        )
    server = options.pki.check_peer(offered[policy.URI].ServerCertificate or b"")
    client.application_uri = identity.application_uri
    client.security_policy = policy(server.parsed, identity.certificate.parsed, identity.key, mode)
    client.uaclient.set_security(client.security_policy)
