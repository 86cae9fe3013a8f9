"""The link for a PLC that is the Modbus client."""

import ipaddress
from collections.abc import Callable, Sequence

from cellctl.cell.cell import Cell
from cellctl.errors import CellctlError
from cellctl.plc.modbus_image import OutputImage
from cellctl.plc.modbus_layout import ModbusLayout
from cellctl.settings.modbus import ModbusServerSettings
from drivers.errors import describe_socket_error
from drivers.modbus.frames import MAX_READ_REGISTERS, Area, ExceptionCode
from drivers.modbus.server import ModbusServer, Peer
from drivers.modbus.serving import Refusal, window


class ModbusServerLink:
    def __init__(self, settings: ModbusServerSettings, cell: Cell) -> None:
        self._settings = settings
        self._cell = cell
        self._layout = ModbusLayout(cell.table, settings)
        self._outputs = OutputImage(self._layout, cell.outputs.values)
        self._holding = [0] * self._layout.request.size
        self._networks = [ipaddress.ip_network(peer) for peer in settings.allowed_peers]
        self._stop_watching: Callable[[], None] | None = None
        self._server = ModbusServer(
            self,
            settings.host,
            settings.port,
            is_allowed=self._is_allowed,
            max_connections=settings.max_connections,
            before_read=cell.imminent_result,
        )

    @property
    def port(self) -> int:
        return self._server.port

    async def start(self) -> None:
        self._outputs.update(self._cell.outputs.values)
        self._stop_watching = self._cell.outputs.watch(self._outputs.update)
        try:
            await self._server.start()
        except OSError as error:
            await self.close()
            address = f"{self._settings.host}:{self._settings.port}"
            raise CellctlError(f"cannot serve Modbus on {address}: {describe_socket_error(error)}") from None

    async def close(self) -> None:
        await self._server.close()
        if self._stop_watching:
            self._stop_watching()
            self._stop_watching = None

    def read(self, area: Area, address: int, count: int) -> Sequence[int]:
        # Any single read from address 0 is served, since many PLC drivers fetch blocks of a fixed size.
        registers = self._holding if area == "holding" else self._outputs.registers
        registers = registers + [0] * (MAX_READ_REGISTERS - len(registers))
        return registers[window(registers, address, count)]

    def write(self, address: int, registers: Sequence[int]) -> None:
        place = window(self._holding, address, len(registers))
        holding = self._holding.copy()
        holding[place] = registers
        written = self._layout.decode_request(holding, range(place.start, place.stop))
        if not self._cell.accept(self._layout.link, written):
            # The specification's code for "the server is in the wrong state for this request".
            raise Refusal(ExceptionCode.ILLEGAL_FUNCTION)
        self._holding = holding

    def _is_allowed(self, peer: Peer) -> bool:
        if self._networks:
            return any(peer in network for network in self._networks)
        return self._settings.allow_any_peer or peer.is_loopback
