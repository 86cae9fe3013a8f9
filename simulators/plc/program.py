"""The PLC's side of the handshake, the same over every transport."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from drivers.errors import DeviceError
from simulators.plc.transport import SignalMap, Transport, Value

HEARTBEAT_PERIOD_S = 0.05
CELL_SILENT_AFTER_S = 1.0
VERDICTS = ("none", "pass", "fail", "invalid")

Signals = Mapping[str, Value]


@dataclass(frozen=True)
class Answer:
    request_id: int
    verdict: str
    reason: int
    values: Signals
    """Everything that was read together with `result_id`."""
    round_trip_ms: float


class SimulatedPlc:
    """Scans like a PLC: it writes all its signals over and over, and reads all of the cell's."""

    def __init__(self, signal_map: SignalMap, transport: Transport, scan_s: float = 0.002) -> None:
        self.transport = transport
        self.seen: Signals = {}
        """The last scan's reading; empty while the cell cannot be reached."""
        self.problem = ""
        """Why the last scan failed, if it did."""
        self.scan_s = scan_s
        zeros: dict[str, Value] = {"string": "", "float32": 0.0}
        self._idle = {
            row["name"]: zeros.get(row["type"], 0) for row in signal_map if row["group"] == "request"
        }
        self._outputs = dict(self._idle)
        self._unwritten = True
        self._last_request_id = 0
        self._own_beat_at = self._cell_beat_at = -CELL_SILENT_AFTER_S
        self._waiting: dict[asyncio.Future[Signals], Callable[[Signals], bool]] = {}
        self._wake = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def start(self, retained: Signals | None = None) -> None:
        """A cold start, with its memory zero but for `retained`. It counts its requests from 1 again."""
        self._outputs, self._last_request_id = dict(self._idle), 0
        self.seen, self._cell_beat_at = {}, -CELL_SILENT_AFTER_S
        self.set(**(retained or {}))
        await self.transport.open()
        with suppress(DeviceError):
            await self._write()
        self._unwritten = True
        self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        if self._task:
            task, self._task = self._task, None
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        await self.transport.close()

    async def inspect(
        self, *, timeout_s: float = 60.0, on_armed: Callable[[], None] | None = None, **parameters: Value
    ) -> Answer:
        """One whole handshake. Raises TimeoutError if the cell is not ready, or gives no answer, in time."""
        try:
            async with asyncio.timeout(timeout_s):
                await self.until_ready()
                request_id = self.ask(**parameters)
                asked_at = time.perf_counter()
                if on_armed:
                    armed = await self.until(lambda seen: seen["armed_id"] == request_id)
                    if armed["acquired_id"] != request_id:
                        on_armed()
                values = await self.until(lambda seen: seen["result_id"] == request_id)
        finally:
            self.set(request_id=0)
        round_trip_ms = (time.perf_counter() - asked_at) * 1000
        return Answer(
            request_id, VERDICTS[int(values["verdict"])], int(values["reason"]), values, round_trip_ms
        )

    async def telemetry(self) -> Signals:
        return await self.transport.read_telemetry()

    async def until_ready(self) -> None:
        await self.until(
            lambda seen: (
                seen["ready"] == 1
                and seen["result_id"] == 0
                and time.monotonic() - self._cell_beat_at < CELL_SILENT_AFTER_S
            )
        )

    def ask(self, **parameters: Value) -> int:
        """Raise the next request id, whether or not the cell is ready."""
        self._last_request_id = self._last_request_id % 0xFFFF + 1
        heartbeat = self._outputs["plc_heartbeat"]
        self.set(
            **{**self._idle, **parameters, "plc_heartbeat": heartbeat, "request_id": self._last_request_id}
        )
        return self._last_request_id

    def set(self, **values: Value) -> None:
        if unknown := values.keys() - self._idle.keys():
            raise KeyError(f"the PLC writes no signal named {', '.join(sorted(unknown))}")
        self._outputs.update(values)
        self._unwritten = True
        self._wake.set()

    def scan_now(self) -> None:
        self._wake.set()

    async def until(self, condition: Callable[[Signals], bool]) -> Signals:
        """The first reading that meets the condition, taken after everything set so far was written."""
        if (scanning := self._task) is None:
            raise DeviceError("the simulated PLC is switched off")
        met: asyncio.Future[Signals] = asyncio.get_running_loop().create_future()
        self._waiting[met] = condition
        self._wake.set()
        either: list[asyncio.Future[Any]] = [met, scanning]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[met]
        if not met.done():
            cause = None if scanning.cancelled() else scanning.exception()
            raise DeviceError("the simulated PLC has stopped") from cause
        return met.result()

    async def _run(self) -> None:
        while True:
            self._wake.clear()
            try:
                await self._scan()
                self.problem = ""
            except DeviceError as error:
                self.seen, self.problem, self._unwritten = {}, str(error), True
                await asyncio.sleep(HEARTBEAT_PERIOD_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(self.scan_s if self._waiting else HEARTBEAT_PERIOD_S):
                    await self._wake.wait()

    async def _scan(self) -> None:
        if time.monotonic() - self._own_beat_at >= HEARTBEAT_PERIOD_S:
            self._own_beat_at = time.monotonic()
            self._outputs["plc_heartbeat"] = (int(self._outputs["plc_heartbeat"]) + 1) % 0x10000
            self._unwritten = True
        if self._unwritten:
            await self._write()
        before, self.seen = self.seen, dict(await self.transport.read())
        if before and before["heartbeat"] != self.seen["heartbeat"]:
            self._cell_beat_at = time.monotonic()
        if not self._unwritten:
            for met, condition in self._waiting.items():
                if not met.done() and condition(self.seen):
                    met.set_result(self.seen)

    async def _write(self) -> None:
        values = dict(self._outputs)
        values["request_id"] = values.pop("request_id")
        self._unwritten = False
        await self.transport.write(values)
