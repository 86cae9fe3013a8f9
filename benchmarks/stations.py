"""The example stations as files of their own, and as daemons that a simulated PLC talks to."""

import asyncio
import json
import socket
import tempfile
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from benchmarks.daemon import run_daemon
from benchmarks.inputs import SEED
from benchmarks.processes import SPAWN, Cost, family_cost
from benchmarks.suite import Run
from cellctl.cli.simulated.devices import LOOPBACK, Simulation, simulate
from cellctl.examples import EXAMPLES
from cellctl.plc.listing import signal_rows
from cellctl.settings.loading import load_station
from cellctl.settings.station import StationSettings
from drivers.camera.options import Producer
from simulators.line.line import SimulatedLine
from simulators.plc.modbus import ModbusClientTransport, ModbusServerTransport
from simulators.plc.opcua import OpcUaClientTransport, OpcUaServerTransport
from simulators.plc.program import HEARTBEAT_PERIOD_S, SimulatedPlc
from simulators.rig.plan import Scenario

Document = dict[str, Any]

PATIENCE_S = 600
PLC_SCAN_S = 0.0005
LINE_SPEED = 100
"""A stroke in well under a quarter of a second."""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def example(kind: str, copies: int = 1) -> Document:
    """With that many copies of each recipe."""
    document = YAML(typ="safe").load(EXAMPLES / f"{kind}.yaml")
    recipes = inspection_of(document)["recipes"]
    for name, recipe in list(recipes.items()):
        if "reference" in recipe:
            recipe["reference"] = str(EXAMPLES / recipe["reference"])
        recipes |= {f"{name}_{n}": recipe | {"number": recipe["number"] + 10 * n} for n in range(1, copies)}
    document.setdefault("default_recipe", next(iter(recipes)))
    return document


def inspection_of(document: Document) -> Document:
    (inspection,) = document["inspections"].values()
    return inspection


def station_file(run: Run, document: Document) -> Path:
    file = Path(tempfile.mkdtemp(dir=run.folder), "station.yaml")
    file.write_text(json.dumps(document, indent=2))
    return file


@asynccontextmanager
async def simulated_sensor(run: Run, document: Document, scenes: int) -> AsyncIterator[Simulation]:
    """Its few scenes repeat, so that rendering disturbs no timing. Every fourth scan is cracked."""
    inspection = inspection_of(document)
    scenario = Scenario(SEED, mishaps=inspection["kind"] == "forming", repeat_after=scenes)
    settings = load_station(station_file(run, document)).model_copy(update={"telemetry": None})
    async with simulate(settings, scenario, free_ports=True) as simulation:
        if "gocator" in inspection:
            (moved,) = simulation.settings.inspections.values()
            inspection["gocator"] |= moved.gocator.model_dump(
                include={"control_port", "health_port", "data_port"}
            )
        yield simulation


@asynccontextmanager
async def simulated_line(document: Document) -> AsyncIterator[SimulatedLine]:
    line = SimulatedLine(SEED, LINE_SPEED, press_port=0, tool_port=0, mishaps=False)
    await line.start()
    sources = document["telemetry"]["sources"]
    sources["press"]["modbus"]["port"] = line.press_port
    sources["tool"]["opcua"]["url"] = f"opc.tcp://{LOOPBACK}:{line.tool_port}"
    try:
        yield line
    finally:
        await line.close()


@dataclass(frozen=True)
class Daemon:
    plc: SimulatedPlc
    page_url: str
    state_dir: Path
    start: Cost
    """From the start of the process until the PLC read `ready`."""
    _pid: int
    _probe: Connection

    @property
    def peak_mb(self) -> float:
        return family_cost(self._pid, 0).peak_mb

    async def loop_lags_ms(self) -> Sequence[float]:
        """Since the last call."""
        self._probe.send(None)
        return await asyncio.to_thread(self._probe.recv)


@asynccontextmanager
async def ready_daemon(
    run: Run,
    document: Document,
    producers: Mapping[str, Producer],
    link: str = "modbus_server",
    state_dir: Path | None = None,
    poll_interval_ms: int = 0,
) -> AsyncIterator[Daemon]:
    """The PLC asks over `link`. The example's two servers and its page are on in any case."""
    ports = {name: free_port() for name in ("modbus_server", "opcua_server", "web", link)}
    file = station_file(run, _on_ports(document, link, ports, poll_interval_ms))
    state_dir = state_dir or file.with_name("state")
    ours, theirs = SPAWN.Pipe()
    process = SPAWN.Process(target=run_daemon, args=(file, state_dir, producers, theirs))
    plc = _simulated_plc(load_station(file), link, ports[link])
    async with AsyncExitStack() as stack:
        await plc.start()
        stack.push_async_callback(plc.close)
        started = time.perf_counter()
        process.start()
        stack.push_async_callback(asyncio.to_thread, process.join)
        stack.callback(process.terminate)
        while not plc.seen.get("ready"):
            if not process.is_alive() or time.perf_counter() - started > PATIENCE_S:
                raise RuntimeError(f"the station did not get ready:\n{file.with_suffix('.log').read_text()}")
            await asyncio.sleep(0.01)
        start = family_cost(process.pid, time.perf_counter() - started)
        yield Daemon(plc, f"http://{LOOPBACK}:{ports['web']}", state_dir, start, process.pid, ours)


def _on_ports(document: Document, link: str, ports: Mapping[str, int], poll_interval_ms: int) -> Document:
    links: Document = {name: {"host": LOOPBACK, "port": port} for name, port in ports.items()}
    web = document["web"] | links.pop("web")
    if link == "opcua_client":
        links[link] = {"url": f"opc.tcp://{LOOPBACK}:{ports[link]}"}
    if link.endswith("client"):
        links[link]["poll_interval_ms"] = poll_interval_ms
    return document | {"plc": {"owner": link, **links}, "web": web}


def _simulated_plc(settings: StationSettings, link: str, port: int) -> SimulatedPlc:
    """One that is a server looks at its memory when that is written, so that no scan of its own is timed."""

    def scan_now() -> None:
        plc.scan_now()

    rows = signal_rows(settings)
    transport = {
        "modbus_server": lambda: ModbusClientTransport(rows, LOOPBACK, port),
        "modbus_client": lambda: ModbusServerTransport(rows, port, scan_now),
        "opcua_server": lambda: OpcUaClientTransport(rows, f"opc.tcp://{LOOPBACK}:{port}"),
        "opcua_client": lambda: OpcUaServerTransport(rows, port, scan_now),
    }[link]()
    plc = SimulatedPlc(rows, transport, PLC_SCAN_S if link.endswith("server") else HEARTBEAT_PERIOD_S)
    return plc
