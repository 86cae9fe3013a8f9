"""The simulated PLC's two OPC UA roles, unencrypted on loopback."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from drivers.errors import DeviceError
from drivers.opcua.client import TagClient
from drivers.opcua.session import ClientOptions
from simulators.opcua_device import DeviceServer, Variable
from simulators.plc.transport import SignalMap, Value

_CELL_NAMESPACE = "urn:cellctl:signals"
_TYPES = {
    "uint16": ("UInt16", 0),
    "uint32": ("UInt32", 0),
    "float32": ("Float", 0.0),
    "string": ("String", ""),
}


def _results_and_telemetry(signal_map: SignalMap) -> tuple[list[str], list[str]]:
    results = [row["name"] for row in signal_map if row["group"] not in ("request", "telemetry")]
    results.sort(key=lambda name: name != "result_id")
    return results, [row["name"] for row in signal_map if row["group"] == "telemetry"]


class OpcUaClientTransport:
    """The PLC connects to the cell's server."""

    def __init__(self, signal_map: SignalMap, url: str, timeout_s: float = 5.0) -> None:
        nodes = {row["name"]: row["node_id"].partition(";")[2] for row in signal_map}
        self._client = TagClient(
            ClientOptions(url, _CELL_NAMESPACE, timeout_s=timeout_s, name="simulated PLC"), nodes
        )
        self._results, self._telemetry = _results_and_telemetry(signal_map)
        self._connecting = asyncio.Lock()
        self._is_open = False

    async def open(self) -> None:
        """The first read or write connects."""

    async def close(self) -> None:
        self._is_open = False
        await self._client.close()

    async def read(self) -> Mapping[str, Value]:
        return await self._read(self._results)

    async def read_telemetry(self) -> Mapping[str, Value]:
        return await self._read(self._telemetry)

    async def write(self, values: Mapping[str, Value]) -> None:
        async with self._session():
            await self._client.write(values)

    async def _read(self, names: list[str]) -> Mapping[str, Value]:
        async with self._session():
            readings = await self._client.read(names)
        return {name: value if isinstance(value, Value) else math.nan for name, value in readings.items()}

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[None]:
        async with self._connecting:
            if not self._is_open:
                await self._client.open()
                self._is_open = True
        try:
            yield
        except DeviceError:
            self._is_open = False
            raise


class OpcUaServerTransport:
    """The cell connects to the PLC's server. The map must be that of a station with an `opcua_client`."""

    def __init__(
        self, signal_map: SignalMap, port: int = 0, on_write: Callable[[], None] = lambda: None
    ) -> None:
        rows = [row for row in signal_map if row["plc_node_id"]]
        self._nodes: dict[str, str] = {row["name"]: row["plc_node_id"] for row in rows}
        self._results, self._telemetry = _results_and_telemetry(rows)
        variables = {}
        for row in rows:
            kind, zero = _TYPES[row["type"]]
            variables[row["plc_node_id"]] = Variable(zero, kind, writable=row["direction"] == "cell_to_plc")
        self.device = DeviceServer(rows[0]["plc_namespace"], variables, port, lambda *_: on_write())
        self._zeros = dict(self.device.values)

    @property
    def port(self) -> int:
        return self.device.port

    async def open(self) -> None:
        self.device.values.update(self._zeros)
        await self.device.start()

    async def close(self) -> None:
        await self.device.close()

    async def read(self) -> Mapping[str, Value]:
        return {name: self.device.values[self._nodes[name]] for name in self._results}

    async def read_telemetry(self) -> Mapping[str, Value]:
        return {name: self.device.values[self._nodes[name]] for name in self._telemetry}

    async def write(self, values: Mapping[str, Value]) -> None:
        self.device.values.update(
            {node: values[name] for name, node in self._nodes.items() if name in values}
        )
