"""An asyncua server, quick to start and stop and closed by default, for the link and the simulators."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.address_space import AddressSpace, AttributeService
from asyncua.server.binary_server_asyncio import OPCUAProtocol
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession

from drivers.opcua.headers import TOKEN_BYTES
from drivers.opcua.quiet import silence_asyncua
from drivers.opcua.server.access import Access
from drivers.opcua.server.catalogue import Catalogue, LazyNodes, standard_catalogue
from drivers.opcua.server.connection import Connection
from drivers.opcua.server.nodes import GOOD, Nodes, status
from drivers.opcua.server.subscriptions import Subscriptions

WriteHandler = Callable[[Sequence[ua.WriteValue]], list[ua.StatusCode]]

_ENCRYPTED_POLICIES = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_ANONYMOUS = User()


class _Attributes(AttributeService):
    def __init__(self, aspace: AddressSpace, on_write: WriteHandler) -> None:
        super().__init__(aspace)
        self._on_write = on_write

    async def write(self, params: ua.WriteParameters, user: User = _ANONYMOUS) -> list[ua.StatusCode]:
        if user.role is UserRole.Admin:
            return list(await super().write(params, user))
        return self._on_write(params.NodesToWrite or [])


class _Core(InternalServer):
    def __init__(self, access: Access, on_write: WriteHandler) -> None:
        super().__init__(access)
        self.before_read: Callable[[], Awaitable[None]] | None = None
        """It may hold up the answer to a read."""
        self.allow_remote_admin = False
        self.max_connections = 200
        self.max_unacked_messages_per_subscription = 100
        self.max_monitored_item_queue_size = 1000
        self.supported_tokens = (ua.UserNameIdentityToken if access.passwords else ua.AnonymousIdentityToken,)
        self.attribute_service = _Attributes(self.aspace, on_write)
        self.subscription_service = self.isession.subscription_service = Subscriptions(self.aspace, self)
        if access.encryption:
            self.certificate = access.encryption.identity.certificate.parsed
            self.private_key = access.encryption.identity.key

    async def load_standard_address_space(self, shelf_file: Path | None = None) -> None:
        """`ServerHost.prepare` has put it in place."""

    def register_external_session(self, session: InternalSession) -> None:
        # The token lets a new connection take the session over, and asyncua's own just count up.
        session.auth_token = ua.NodeId(secrets.token_bytes(TOKEN_BYTES), 0, ua.NodeIdType.ByteString)
        super().register_external_session(session)


class ServerHost:
    def __init__(self, name: str, version: str, access: Access, on_write: WriteHandler) -> None:
        """`on_write` gets each write request of a client whole, and stores whatever it accepts."""
        silence_asyncua()
        self.core = _Core(access, on_write)
        self.server = Server(self.core)
        self.nodes = Nodes(self.core)
        self.connections: list[OPCUAProtocol] = []
        self._name, self._version, self._access = name, version, access
        self._listener: asyncio.Server | None = None

    async def prepare(self, namespaces: Sequence[str], models: Sequence[Catalogue] = ()) -> None:
        """The namespaces get the indices from 2. Afterwards nodes can be added."""
        self.core.aspace._nodes = LazyNodes(self.core.node_mgt_service, [standard_catalogue(), *models])
        server, encryption = self.server, self._access.encryption
        await server.init()
        await server.set_application_uri(encryption.identity.application_uri if encryption else "urn:cellctl")
        for uri in namespaces:
            await server.register_namespace(uri)
        server.name, server.product_uri = self._name, "urn:cellctl"
        server.application_type = ua.ApplicationType.Server
        await server.set_build_info(
            "urn:cellctl", "cellctl", self._name, self._version, "", datetime.now(UTC)
        )
        unencrypted = [ua.SecurityPolicyType.NoSecurity] if self._access.allow_unencrypted else []
        server.set_security_policy(unencrypted + (_ENCRYPTED_POLICIES if encryption else []))
        # Only the scheme is used: each client is told the address by which it came.
        server.set_endpoint("opc.tcp://localhost")
        await server._setup_server_nodes()

    async def listen(self, host: str, port: int, connect: Callable[..., Connection] = Connection) -> int:
        """Gives the port. Raises OSError if it cannot be had."""
        self._listener = await asyncio.get_running_loop().create_server(
            lambda: connect(self.core, self.server._policies, self._access, self.connections), host, port
        )
        await self.core.start()
        return int(self._listener.sockets[0].getsockname()[1])

    async def stop(self) -> None:
        """Drop every client and session. The nodes stay, so `listen` may follow."""
        listener, self._listener = self._listener, None
        if listener is None:
            return
        listener.close()
        # asyncua would wait for its clock's next tick.
        if self.core.time_task:
            self.core.time_task.cancel()
        for subscription in list(self.core.subscription_service.subscriptions.values()):
            await subscription.publish_results()
        for connection in list(self.connections):
            if connection.transport:
                connection.transport.abort()
        for session in list(self.core._external_sessions.values()):
            await session.close_session()
        await asyncio.sleep(0)

    def check_write(
        self, item: ua.WriteValue, kind: ua.VariantType | None, is_array: bool = False
    ) -> ua.StatusCode:
        """The checks that asyncua leaves out. `kind` is the node's type, or None if it is not for clients."""
        if item.NodeId not in self.core.aspace:
            return status("BadNodeIdUnknown")
        if kind is None or item.AttributeId != ua.AttributeIds.Value:
            return status("BadNotWritable")
        if item.IndexRange or not (item.Value.StatusCode or GOOD).is_good():
            return status("BadWriteNotSupported")
        variant = item.Value.Value or ua.Variant()
        if variant.VariantType is not kind or bool(variant.is_array) != is_array:
            return status("BadTypeMismatch")
        return GOOD
