"""The link for a PLC that is the OPC UA server.

The PLC's memory outlives cellctl, and may be wiped without the session ending. So nothing is written except
soon after a poll, and each poll reads `word_order_check` back to see that our outputs are still there.
"""

import asyncio
import math
import time
from collections.abc import Mapping
from pathlib import Path

from cellctl.cell.cell import Cell
from cellctl.plc.opcua.connection import client_options
from cellctl.plc.opcua.node_ids import plc_nodes
from cellctl.plc.opcua.plc_tags import PlcTags
from cellctl.plc.polling_link import RESULT_SIGNALS, PollingLink
from cellctl.plc.signals import INPUTS, WORD_ORDER_CHECK, Value
from cellctl.settings.opcua import OpcUaClientSettings
from drivers.errors import DeviceError
from drivers.opcua.client import TagClient

_MARKER = "word_order_check"


class OpcUaClientLink(PollingLink):
    def __init__(self, settings: OpcUaClientSettings, cell: Cell, state_dir: Path) -> None:
        super().__init__("opcua_client", cell, settings.poll_interval_ms)
        nodes = plc_nodes(settings, cell.table)
        self._client = TagClient(client_options(settings, cell.settings.name, state_dir), nodes)
        # `request_id` is read first, so its parameters are never older than it is.
        self._inputs = [signal.name for signal in INPUTS if signal.name in nodes] + [_MARKER]
        self._shown_result_id: Value | None = None
        self._telemetry_interval_s = settings.telemetry_interval_ms / 1000
        self._telemetry_due = 0.0

    async def _exchange_until_closed(self) -> None:
        await self._client.open()
        self._tags = PlcTags(self._cell.table, self._client.tags)
        await self._write_everything()
        await self._keep_in_step()
        await self._write_handshake()
        bad = {signal.name: math.nan for signal in self._cell.table if signal.quality}
        await self._write({name: bad.get(name, 0) for name in self._telemetry})

    async def _disconnect(self) -> None:
        await self._client.close()

    async def _read_inputs(self) -> Mapping[str, Value]:
        """The request is not looked at until the PLC shows what we wrote."""
        deadline = None
        while True:
            values = self._tags.decode(await self._client.read(self._inputs))
            if math.isclose(float(values.pop(_MARKER)), WORD_ORDER_CHECK, rel_tol=1e-6):
                return values
            deadline = deadline or time.monotonic() + self._client.options.timeout_s
            if time.monotonic() > deadline:
                raise DeviceError(f"the PLC does not keep {_MARKER}; its program must not write our signals")
            self._cell.link_lost(self._name)
            await self._write_everything()
            await asyncio.sleep(min(max(self._poll_interval_s, 0.001), self._client.options.timeout_s / 4))

    async def _write_changes(self) -> None:
        await self._write_handshake()
        await self._write_telemetry()

    async def _write_everything(self) -> None:
        self._shown_result_id = None
        self._unwritten.update(self._cell.outputs.values)
        await self._write_handshake()

    async def _write_handshake(self) -> None:
        """A server may apply one request's values in any order, so what vouches for the rest goes alone."""
        values = self._take(self._unwritten - self._telemetry)
        is_another_result = not RESULT_SIGNALS.isdisjoint(values)
        result_id = values.pop("result_id", self._cell.outputs.values["result_id"])
        ready = {"ready": values.pop("ready")} if is_another_result and values.get("ready") else {}
        if is_another_result:
            await self._show_result_id(0)
        await self._write(values)
        await self._show_result_id(result_id)
        await self._write(ready)

    async def _show_result_id(self, result_id: Value) -> None:
        if result_id != self._shown_result_id:
            await self._write({"result_id": result_id})
            self._shown_result_id = result_id

    async def _write_telemetry(self) -> None:
        if time.monotonic() >= self._telemetry_due and not self._wake.is_set():
            self._telemetry_due = time.monotonic() + self._telemetry_interval_s
            await self._write(self._take(self._unwritten & self._telemetry))

    def _take(self, names: set[str]) -> dict[str, Value]:
        self._unwritten -= names
        return {name: value for name, value in self._cell.outputs.values.items() if name in names}

    async def _write(self, values: Mapping[str, Value]) -> None:
        if encoded := self._tags.encode(values):
            await self._client.write(encoded)
