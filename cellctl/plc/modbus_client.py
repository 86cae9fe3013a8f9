"""The link for a PLC that is the Modbus server.

The PLC's memory outlives cellctl, and may be wiped without the connection dropping. So nothing is written
except soon after a poll, and every beat of the heartbeat writes everything again.
"""

from collections.abc import Mapping

from cellctl.cell.cell import Cell
from cellctl.plc.modbus_connection import modbus_client
from cellctl.plc.modbus_image import OutputImage
from cellctl.plc.modbus_layout import ModbusLayout
from cellctl.plc.polling_link import RESULT_SIGNALS, PollingLink
from cellctl.plc.signals import FIRST_TELEMETRY_ADDRESS, REGISTERS_PER_TAG, Value
from cellctl.settings.modbus import ModbusClientSettings
from drivers.modbus.frames import MAX_WRITE_REGISTERS

# A value and its quality flag always go in the same write.
_TELEMETRY_PER_WRITE = MAX_WRITE_REGISTERS - MAX_WRITE_REGISTERS % REGISTERS_PER_TAG


class ModbusClientLink(PollingLink):
    def __init__(self, settings: ModbusClientSettings, cell: Cell) -> None:
        self._layout = ModbusLayout(cell.table, settings)
        super().__init__(self._layout.link, cell, settings.poll_interval_ms)
        self._outputs = OutputImage(self._layout, cell.outputs.values)
        self._result_id_offset = self._outputs.address("result_id")
        self._shown_result_id: int | None = None
        self._client = modbus_client(settings)

    async def _exchange_until_closed(self) -> None:
        await self._client.open()
        self._shown_result_id = None
        self._changed(self._cell.outputs.values)
        # The request is not looked at until the old outputs are gone and all blocks have proved usable.
        await self._write_changes()
        await self._keep_in_step()
        self._outputs.mark_telemetry_bad()
        self._unwritten |= self._telemetry
        await self._write_changes()

    async def _disconnect(self) -> None:
        await self._client.close()

    def _changed(self, changes: Mapping[str, Value]) -> None:
        self._outputs.update(changes)
        super()._changed(changes)

    async def _read_inputs(self) -> Mapping[str, Value]:
        block = self._layout.request
        registers = await self._client.read(block.area, block.address, block.size)
        return self._layout.decode_request(registers)

    async def _write_changes(self) -> None:
        changed, self._unwritten = self._unwritten, set()
        registers = self._outputs.registers.copy()
        if changed - self._telemetry:
            await self._write_result(registers[: self._layout.result.size], bool(changed & RESULT_SIGNALS))
        if "heartbeat" in changed or changed & self._telemetry:
            telemetry = registers[FIRST_TELEMETRY_ADDRESS:]
            for start in range(0, len(telemetry), _TELEMETRY_PER_WRITE):
                address = self._layout.telemetry.address + start
                await self._client.write(address, telemetry[start : start + _TELEMETRY_PER_WRITE])

    async def _write_result(self, block: list[int], is_another_result: bool) -> None:
        """A PLC may run its program halfway through a write, so `result_id` only ever changes by itself."""
        result_id = block[self._result_id_offset]
        if is_another_result:
            await self._show_result_id(0)
            block[self._result_id_offset] = 0
        await self._client.write(self._layout.result.address, block)
        await self._show_result_id(result_id)

    async def _show_result_id(self, result_id: int) -> None:
        if result_id != self._shown_result_id:
            await self._client.write(self._layout.result.address + self._result_id_offset, [result_id])
            self._shown_result_id = result_id
