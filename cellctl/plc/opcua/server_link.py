"""The link for a PLC, or any other OPC UA client, that connects to cellctl."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import structlog
from asyncua import ua

from cellctl.cell.cell import Cell
from cellctl.errors import CellctlError
from cellctl.plc.opcua.connection import read_password
from cellctl.plc.opcua.flat import LINK, FlatNodes
from cellctl.plc.opcua.node_ids import NAMESPACES
from cellctl.plc.opcua.vision.nodeset import machine_vision_catalogue
from cellctl.plc.opcua.vision.recorded import recorded_outcomes
from cellctl.plc.opcua.vision.system import VisionSystem
from cellctl.settings.opcua import OpcUaServerSettings
from cellctl.versions import software_version
from drivers.errors import describe_socket_error
from drivers.opcua.pki import MAX_REJECTED, CertificateError, Pki
from drivers.opcua.server.access import Access, Encryption
from drivers.opcua.server.host import ServerHost

log = structlog.get_logger()

_REFUSAL_LOG_PERIOD_S = 600


class OpcUaServerLink:
    def __init__(self, settings: OpcUaServerSettings, cell: Cell, state_dir: Path) -> None:
        self.port: int = settings.port
        self._settings = settings
        self._cell = cell
        self._state_dir = state_dir
        self._pki = Pki.in_state_dir(state_dir)
        self._running = AsyncExitStack()
        self._refusals_logged: dict[str, float] = {}

    async def start(self) -> None:
        self.host = ServerHost(
            f"cellctl {self._cell.settings.name}", software_version(), self._access(), self._write
        )
        self.host.core.before_read = self._cell.imminent_result
        await self.host.prepare(NAMESPACES, [machine_vision_catalogue()])
        VisionSystem(self.host, self._cell, await asyncio.to_thread(recorded_outcomes, self._state_dir))
        self._flat = FlatNodes(self.host, self._cell)
        self._running.callback(self._cell.outputs.watch(self._flat.show))
        try:
            self.port = await self.host.listen(self._settings.host, self.port)
        except OSError as error:
            await self.close()
            cause = describe_socket_error(error)
            raise CellctlError(f"cannot serve OPC UA on {self._settings.host}:{self.port}: {cause}") from None
        self._running.push_async_callback(self.host.stop)
        log.info("listening", link=LINK, host=self._settings.host, port=self.port)

    async def close(self) -> None:
        await self._running.aclose()

    def _access(self) -> Access:
        passwords = {user: read_password(secret) for user, secret in self._settings.users.items()}
        try:
            identity = self._pki.identity(self._cell.settings.name, self._settings.host)
        except (CertificateError, OSError) as error:
            raise CellctlError(f"OPC UA certificate: {error}") from None
        encryption = Encryption(identity, self._pki)
        return Access(self._settings.serves_unencrypted, encryption, passwords, self._refused)

    def _write(self, items: Sequence[ua.WriteValue]) -> list[ua.StatusCode]:
        return self._flat.write(items)

    def _refused(self, cause: str) -> None:
        """A refused client tries again and again, so each cause is logged only now and then."""
        now = time.monotonic()
        recent = {old: at for old, at in self._refusals_logged.items() if now - at < _REFUSAL_LOG_PERIOD_S}
        if cause not in recent and len(recent) < MAX_REJECTED:
            recent[cause] = now
            log.warning("refused an OPC UA client", detail=cause)
        self._refusals_logged = recent
