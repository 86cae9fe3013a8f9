"""A simulated Gocator 3210: a TCP server with the control, health and data ports."""

import asyncio
import socket
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from drivers.gocator import control, messages, options
from drivers.gocator.control import State
from drivers.gocator.scan import Stamp
from simulators.background import Background
from simulators.gocator import encoding
from simulators.gocator.encoding import Message, SimulatedScan
from simulators.gocator.faults import GocatorFault
from simulators.gocator.firmware import DEFAULT_SERIAL, Client, Firmware, Trigger
from simulators.gocator.subscriber import Subscriber

_HEALTH_PERIOD_S = 0.5
_REBOOT_S = 1.0
_REBOOT_DELAY_S = 3.0
_MAX_WAITING_TRIGGERS = 8
_UNKNOWN_TYPE = 0x7001

Parts = Sequence[bytes | memoryview]
Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Ports(NamedTuple):
    control: int = options.CONTROL_PORT
    health: int = options.HEALTH_PORT
    data: int = options.DATA_PORT


class _Exposure(NamedTuple):
    at: float
    stamp: Stamp
    stop_count: int
    """Stopping the sensor discards the scans that it has not sent."""
    fault: GocatorFault | None


class GocatorSimulator:
    def __init__(
        self,
        next_scan: Callable[[], Awaitable[SimulatedScan]],
        ports: Ports,
        *,
        host: str = "127.0.0.1",
        serial: int | None = None,
        trigger: Trigger = "software",
        jobs: Sequence[str] = (),
        password: str | None = None,
        point_cloud: bool = False,
        rate_hz: float = 4.0,
    ) -> None:
        """A port of 0 is any free one. Scans are sent no faster than `rate_hz`."""
        self.ports = ports
        self._serial = serial or DEFAULT_SERIAL
        job_names = list(dict.fromkeys(["default", *map(control.job_name, jobs)]))
        self.firmware = Firmware(self._serial, trigger, job_names, password, self._trigger, self._reboot_soon)
        self._next_scan = next_scan
        self._host = host
        self._point_cloud = point_cloud
        self._period_s = 1 / rate_hz
        self._background = Background()
        self._servers: list[asyncio.Server] = []
        self._writers: set[asyncio.StreamWriter] = set()
        self._health_clients: set[Subscriber] = set()
        self._data_clients: set[Subscriber] = set()
        self._triggers: asyncio.Queue[_Exposure] = asyncio.Queue(_MAX_WAITING_TRIGGERS)
        self._lasting_fault: GocatorFault | None = None
        self._scan_faults: deque[GocatorFault] = deque()
        self._away_until = 0.0
        self._last_scan: Parts = ()
        self._late_scans: deque[tuple[int, Parts]] = deque()

    @property
    def job(self) -> str:
        return self.firmware.job

    async def start(self) -> None:
        handlers: list[Handler] = [self._answer]
        handlers += [partial(self._feed, clients) for clients in (self._health_clients, self._data_clients)]
        try:
            for port, handler in zip(self.ports, handlers, strict=True):
                accept = partial(self._accept, handler)
                self._servers.append(
                    await asyncio.start_server(accept, self._host, port, family=socket.AF_INET)
                )
        except OSError:
            await self.close()
            raise
        self.ports = Ports(*(server.sockets[0].getsockname()[1] for server in self._servers))
        self._background.start(self._report_health())
        self._background.start(self._scan_when_triggered())
        if self.firmware.trigger == "time":
            self._background.start(self._trigger_by_time())

    async def close(self) -> None:
        while self._servers:
            self._servers.pop().close()
        await self._background.close()

    def fire_hardware_trigger(self) -> None:
        if self.firmware.state is State.RUNNING and self.firmware.trigger == "hardware":
            self._trigger()

    def inject(self, fault: GocatorFault) -> None:
        if fault.is_lasting:
            self.restore()
            self._lasting_fault = fault
            self.firmware.serial = self._serial ^ (fault is GocatorFault.DIFFERENT_SENSOR)
            if fault is not GocatorFault.SILENT:
                self._drop_connections()
        elif fault is GocatorFault.REBOOT:
            self._drop_connections()
            self._away_until = time.monotonic() + _REBOOT_S
            self._last_scan = ()
            self.firmware.boot()
        elif fault is GocatorFault.STOPPED:
            self.firmware.stop()
        else:
            self._scan_faults.append(fault)

    def restore(self) -> None:
        """End the lasting fault, and forget those that have not happened yet."""
        if self._lasting_fault is not None:
            self._drop_connections()
        self._lasting_fault = None
        self.firmware.serial = self._serial
        self._scan_faults.clear()

    def _drop_connections(self) -> None:
        for writer in self._writers:
            writer.transport.abort()

    def _reboot_soon(self) -> None:
        asyncio.get_running_loop().call_later(_REBOOT_DELAY_S, self.inject, GocatorFault.REBOOT)

    def _accept(self, handler: Handler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def serve() -> None:
            try:
                with suppress(OSError, asyncio.IncompleteReadError):
                    await handler(reader, writer)
            finally:
                self._writers.remove(writer)
                writer.transport.abort()

        if self._lasting_fault is GocatorFault.UNPLUGGED or time.monotonic() < self._away_until:
            writer.transport.abort()
        else:
            self._writers.add(writer)
            self._background.start(serve())

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = Client(socket.inet_aton(writer.get_extra_info("sockname")[0]))
        header = control.REQUEST_HEADER
        while True:
            size, command = header.unpack(await reader.readexactly(header.size))
            if not header.size <= size <= control.MAX_REPLY_BYTES:
                return
            arguments = await reader.readexactly(size - header.size)
            if self._lasting_fault is not GocatorFault.SILENT:
                writer.write(self.firmware.answer(client, command, arguments))
                await writer.drain()

    async def _feed(
        self, clients: set[Subscriber], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        subscriber = Subscriber(writer)
        clients.add(subscriber)
        sending = asyncio.create_task(subscriber.run())
        try:
            while await reader.read(4096):
                pass
        finally:
            clients.remove(subscriber)
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)

    def _send(self, clients: set[Subscriber], parts: Parts) -> None:
        if self._lasting_fault is not GocatorFault.SILENT:
            for client in clients:
                client.send(parts)

    async def _report_health(self) -> None:
        while True:
            self._send(
                self._health_clients, encoding.frame_group([encoding.health_message(self.firmware.health())])
            )
            await asyncio.sleep(_HEALTH_PERIOD_S)

    def _trigger(self) -> None:
        firmware = self.firmware
        if not self._triggers.full():
            stamp = Stamp(firmware.frame_index, firmware.ticks, 0, 0, 0, firmware.serial)
            firmware.frame_index += 1
            fault = self._scan_faults.popleft() if self._scan_faults else None
            self._triggers.put_nowait(_Exposure(time.monotonic(), stamp, firmware.stop_count, fault))

    async def _trigger_by_time(self) -> None:
        while True:
            if self.firmware.state is State.RUNNING and self._triggers.empty():
                self._trigger()
            await asyncio.sleep(self._period_s - time.monotonic() % self._period_s)

    async def _scan_when_triggered(self) -> None:
        next_at = 0.0
        while True:
            exposure = await self._triggers.get()
            next_at = max(next_at, exposure.at) + self._period_s
            scan = await self._next_scan()
            group = await asyncio.to_thread(encoding.scan_messages, scan, self._point_cloud)
            if exposure.stop_count == self.firmware.stop_count:
                self._deliver([encoding.stamp_message(exposure.stamp), *group], exposure.fault)
            await asyncio.sleep(next_at - time.monotonic())

    def _deliver(self, group: list[Message], fault: GocatorFault | None) -> None:
        parts = _spoil(group, fault)
        if fault is GocatorFault.LOST_SCAN:
            return
        if fault is GocatorFault.LATE_SCAN:
            self._late_scans.append((self.firmware.stop_count, parts))
            return
        while self._late_scans:
            stop_count, late_scan = self._late_scans.popleft()
            if stop_count == self.firmware.stop_count:
                self._send(self._data_clients, late_scan)
        if fault is GocatorFault.FROZEN_SCAN and self._last_scan:
            parts = self._last_scan
        self._send(self._data_clients, parts)
        for client in self._data_clients:
            if fault is GocatorFault.CUT_OFF:
                client.hang_up()
            elif fault is GocatorFault.STALLED:
                client.stall()
        if fault not in (GocatorFault.CUT_OFF, GocatorFault.STALLED, GocatorFault.OVERSIZED):
            self._last_scan = parts


def _spoil(group: list[Message], fault: GocatorFault | None) -> Parts:
    stamp, surface, *_ = group
    match fault:
        case GocatorFault.STAMP_ONLY:
            return encoding.frame_group([stamp])
        case GocatorFault.UNKNOWN_TYPES:
            strangers = Message(_UNKNOWN_TYPE, bytes(range(99))), Message(_UNKNOWN_TYPE + 1, b"")
            return encoding.frame_group([stamp, strangers[0], *group[1:], strangers[1]])
        case GocatorFault.CUT_OFF | GocatorFault.STALLED:
            return [*encoding.frame_group(group)[:3], surface.payload[: len(surface.payload) // 2]]
        case GocatorFault.OVERSIZED:
            return [*encoding.frame_group(group)[:2], messages.HEADER.pack(2**32 - 1, surface.kind)]
    return encoding.frame_group(group)
