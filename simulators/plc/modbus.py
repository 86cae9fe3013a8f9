"""The simulated PLC's two Modbus roles."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from drivers.modbus import registers as codec
from drivers.modbus.client import ModbusClient
from drivers.modbus.frames import MAX_READ_REGISTERS, Area
from simulators.modbus_device import ModbusDevice
from simulators.plc.transport import SignalMap, Value


class _Block:
    """Neighbouring signals, which travel together."""

    def __init__(self, rows: SignalMap) -> None:
        self._places: dict[str, Mapping[str, Any]] = {row["name"]: row["modbus"] for row in rows}
        places = self._places.values()
        self.area: Area = next((place["area"] for place in places), "input")
        self.address: int = min((place["address"] for place in places), default=0)
        self.end: int = max((place["address"] + place["registers"] for place in places), default=0)
        self.size = self.end - self.address

    def encode(self, values: Mapping[str, Value]) -> list[int]:
        registers = [0] * self.size
        for name, value in values.items():
            place = self._places[name]
            if isinstance(value, str):
                encoded = codec.encode_text(value, place["registers"], place["order"])
            else:
                encoded = codec.encode_number(value * place.get("scale", 1), place["type"], place["order"])
            registers[self._slice(place)] = encoded
        return registers

    def decode(self, registers: Sequence[int]) -> dict[str, Value]:
        values: dict[str, Value] = {}
        for name, place in self._places.items():
            number = codec.decode_number(registers[self._slice(place)], place["type"], place["order"])
            if "scale" in place:
                number = math.nan if number == place["no_value"] else number / place["scale"]
            values[name] = number
        return values

    def _slice(self, place: Mapping[str, Any]) -> slice:
        start = place["address"] - self.address
        return slice(start, start + place["registers"])


def _blocks(signal_map: SignalMap) -> tuple[_Block, _Block, _Block]:
    return (
        _Block([row for row in signal_map if row["group"] == "request"]),
        _Block([row for row in signal_map if row["group"] not in ("request", "telemetry")]),
        _Block([row for row in signal_map if row["group"] == "telemetry"]),
    )


class ModbusClientTransport:
    """The PLC connects to the cell's server."""

    def __init__(self, signal_map: SignalMap, host: str, port: int, timeout_s: float = 5.0) -> None:
        self._request, self._result, self._telemetry = _blocks(signal_map)
        self._client = ModbusClient(host, port, timeout_s=timeout_s)

    async def open(self) -> None:
        """The first read or write connects."""

    async def close(self) -> None:
        await self._client.close()

    async def read(self) -> Mapping[str, Value]:
        return await self._read(self._result)

    async def read_telemetry(self) -> Mapping[str, Value]:
        return await self._read(self._telemetry)

    async def write(self, values: Mapping[str, Value]) -> None:
        await self._client.ensure_open()
        await self._client.write(self._request.address, self._request.encode(values))

    async def _read(self, block: _Block) -> Mapping[str, Value]:
        await self._client.ensure_open()
        registers: list[int] = []
        # An even count keeps both halves of every 32-bit value in one read.
        step = MAX_READ_REGISTERS - 1
        for address in range(block.address, block.end, step):
            registers += await self._client.read(block.area, address, min(step, block.end - address))
        return block.decode(registers)


class ModbusServerTransport:
    """The cell connects to the PLC's server."""

    def __init__(
        self, signal_map: SignalMap, port: int = 0, on_write: Callable[[], None] = lambda: None
    ) -> None:
        self._request, self._result, self._telemetry = blocks = _blocks(signal_map)
        self.device = ModbusDevice(
            port, size=max(block.end for block in blocks), on_write=lambda *_: on_write()
        )

    @property
    def port(self) -> int:
        return self.device.port

    async def open(self) -> None:
        for memory in self.device.registers.values():
            memory[:] = [0] * len(memory)
        await self.device.start()

    async def close(self) -> None:
        await self.device.close()

    async def read(self) -> Mapping[str, Value]:
        return self._read(self._result)

    async def read_telemetry(self) -> Mapping[str, Value]:
        return self._read(self._telemetry)

    async def write(self, values: Mapping[str, Value]) -> None:
        self.device.store(self._request.area, self._request.address, self._request.encode(values))

    def _read(self, block: _Block) -> Mapping[str, Value]:
        return block.decode(self.device.read(block.area, block.address, block.size))
