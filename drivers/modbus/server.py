"""A Modbus TCP server that answers every request, in order, under any unit id."""

import asyncio
import ipaddress
import socket
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import structlog

from drivers.modbus.frames import ExceptionCode, Frame, NotModbus, read_frame
from drivers.modbus.serving import Device, answer, exception_reply

Peer = ipaddress.IPv4Address | ipaddress.IPv6Address

# At the limit a connection this quiet makes way. A PLC that loses power never closes its own.
IDLE_BEFORE_EVICTION_S = 2.0
_WARNING_INTERVAL_S = 60.0
_READ_INPUT_REGISTERS = 4

log = structlog.get_logger()


@dataclass
class _Connection:
    peer: Peer
    writer: asyncio.StreamWriter
    heard_at: float = field(default_factory=time.monotonic)


class ModbusServer:
    def __init__(
        self,
        device: Device,
        host: str = "127.0.0.1",
        port: int = 0,
        *,
        is_allowed: Callable[[Peer], bool] = lambda peer: peer.is_loopback,
        max_connections: int = 16,
        before_read: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`before_read` may hold up the answer to a read of input registers."""
        self.port = port
        self._before_read = before_read
        self._device = device
        self._host = host
        self._is_allowed = is_allowed
        self._max_connections = max_connections
        self._listener: asyncio.Server | None = None
        self._connections: dict[asyncio.Task[None], _Connection] = {}
        self._warned_at: dict[str, float] = {}

    async def start(self) -> None:
        """Raises OSError if the address cannot be bound. A closed server starts again on the same port."""
        self._listener = await asyncio.start_server(self._admit, self._host, self.port)
        self.port = self._listener.sockets[0].getsockname()[1]

    async def close(self) -> None:
        if self._listener is not None:
            self._listener.close()
            self._listener = None
        await asyncio.gather(*map(self._hang_up, list(self._connections)), return_exceptions=True)

    def respond(self, request: Frame) -> bytes:
        """The bytes to send back."""
        try:
            pdu = answer(self._device, request.pdu)
        except Exception:
            log.exception("a Modbus request could not be served", request=request.pdu.hex(" "))
            pdu = exception_reply(request.pdu, ExceptionCode.SERVER_DEVICE_FAILURE)
        return request._replace(pdu=pdu).encode()

    def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        address = writer.get_extra_info("peername")
        peer = ipaddress.ip_address(address[0]) if address else None
        if peer is None or self._listener is None or not self._has_place_for(peer):
            writer.transport.abort()
            return
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        connection = _Connection(peer, writer)
        self._connections[asyncio.create_task(self._serve(reader, connection))] = connection

    def _has_place_for(self, peer: Peer) -> bool:
        if not self._is_allowed(peer):
            self._warn("refused a Modbus client that is not an allowed peer", peer)
            return False
        if len(self._connections) < self._max_connections:
            return True
        task, quietest = min(self._connections.items(), key=lambda item: item[1].heard_at)
        if time.monotonic() - quietest.heard_at < IDLE_BEFORE_EVICTION_S:
            self._warn("refused a Modbus client: all connections are in use", peer)
            return False
        self._warn("closed the quietest Modbus connection to make room", quietest.peer)
        self._hang_up(task)
        return True

    def _hang_up(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self._connections.pop(task).writer.transport.abort()
        task.cancel()
        return task

    async def _serve(self, reader: asyncio.StreamReader, connection: _Connection) -> None:
        try:
            while True:
                request = await read_frame(reader)
                connection.heard_at = time.monotonic()
                if self._before_read and request.pdu[0] == _READ_INPUT_REGISTERS:
                    await self._before_read()
                connection.writer.write(self.respond(request))
                await connection.writer.drain()
                # Reading buffered frames never yields, so a flood would starve the other clients.
                await asyncio.sleep(0)
        except NotModbus:
            self._warn("closed a connection that does not speak Modbus TCP", connection.peer)
        except (OSError, asyncio.IncompleteReadError):
            pass
        finally:
            connection.writer.close()
            if task := asyncio.current_task():
                self._connections.pop(task, None)

    def _warn(self, event: str, peer: Peer) -> None:
        now = time.monotonic()
        if now - self._warned_at.get(event, -_WARNING_INTERVAL_S) >= _WARNING_INTERVAL_S:
            self._warned_at[event] = now
            log.warning(event, peer=str(peer), port=self.port)
