"""A station with simulated devices and a simulated PLC, on free ports: for the demo, tests and benchmarks."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellctl.cli.simulated.devices import LOOPBACK, simulate
from cellctl.plc.listing import signal_rows
from cellctl.settings.station import StationSettings
from cellctl.station import Station
from simulators.plc.modbus import ModbusClientTransport
from simulators.plc.program import Answer, SimulatedPlc
from simulators.plc.transport import SignalMap, Transport
from simulators.rig.plan import Scenario, Truth
from simulators.rig.process import RigProcess


@dataclass(frozen=True)
class SimulatedCell:
    station: Station
    rig: RigProcess
    plc: SimulatedPlc
    inspection: str
    """The one that the default recipe belongs to."""

    async def cycle(self, **parameters: Any) -> tuple[Answer, Truth]:
        """Wait for the next part, and ask about it."""
        truth = await self.rig.upcoming(self.inspection)
        return await self.plc.inspect(**{**truth.request, **parameters}), truth


@asynccontextmanager
async def simulated_cell(
    settings: StationSettings,
    state_dir: Path,
    scenario: Scenario,
    link: str = "modbus_server",
    images: Sequence[Path] = (),
) -> AsyncIterator[SimulatedCell]:
    async with AsyncExitStack() as stack:
        simulation = await stack.enter_async_context(simulate(settings, scenario, images, free_ports=True))
        station = simulation.station(state_dir)
        await stack.enter_async_context(station.running())
        rows = signal_rows(settings)
        plc = SimulatedPlc(rows, _transport(link, rows, station.ports[link]))
        await plc.start()
        stack.push_async_callback(plc.close)
        default = settings.recipe(0)
        assert default is not None
        yield SimulatedCell(station, simulation.rig, plc, default.inspection)


def _transport(link: str, rows: SignalMap, port: int) -> Transport:
    if link == "modbus_server":
        return ModbusClientTransport(rows, LOOPBACK, port)
    from simulators.plc.opcua import OpcUaClientTransport

    return OpcUaClientTransport(rows, f"opc.tcp://{LOOPBACK}:{port}")
