"""Request to result as the PLC sees it: a 5 MPx frame taken, inspected and its record committed.

Daemon, camera, scenes and PLC each have their own process. The baseline is the sum of capture, inspection
and one disk sync, done back to back without a daemon. It takes turns with the links, since the machine's
speed drifts by as much as a link adds.
"""

import asyncio
import os
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np

from benchmarks.report import Row, memory_row, ms, target
from benchmarks.stations import PATIENCE_S, Daemon, Document, example, ready_daemon, simulated_sensor
from benchmarks.suite import Run
from benchmarks.timing import Spread
from cellctl.cell.acquisition import camera_options
from cellctl.cli.simulated.devices import LOOPBACK, Simulation
from cellctl.referencing.inspect import Referencer
from cellctl.settings.modbus import ModbusClientSettings
from cellctl.settings.plc import LINKS
from cellctl.tasks import running
from drivers.camera.camera import Camera
from simulators.modbus_device import ModbusDevice
from simulators.plc.program import Answer

SCENES, CYCLES, TURNS = 8, 100, 5
PAUSE_S = 0.02, 0.03
"""Between requests. It varies, or they would fall into step with the polls."""
TAGS, TAG_RATE_HZ = 50, 100
DEFAULT_POLL_INTERVAL_MS = ModbusClientSettings.model_fields["poll_interval_ms"].default
CLIENTS = [link for link in LINKS if link.endswith("client")]
WAYS = [(link, 0) for link in LINKS] + [(link, DEFAULT_POLL_INTERVAL_MS) for link in CLIENTS]
"""Each link, and its pause between polls if it is a client."""
ALLOWED = Spread(3, 10)
_luck = random.Random(0)


async def measure(run: Run) -> AsyncIterator[Row]:
    document, peaks_mb = example("referencing"), []
    async with simulated_sensor(run, document, SCENES) as camera:
        stages: list[np.ndarray] = []
        answers: dict[tuple[str, int], list[Answer]] = {way: [] for way in WAYS}
        cycles = run.repeats(CYCLES)
        for link, pause_ms in WAYS * run.repeats(TURNS):
            stages.append(await _stages_ms(run, camera, -(-cycles // 2)))
            async with ready_daemon(
                run, document, camera.producers, link, poll_interval_ms=pause_ms
            ) as daemon:
                answers[link, pause_ms] += await _answers(daemon, cycles)
                peaks_mb.append(daemon.peak_mb)
        stages_ms = np.concatenate(stages)
        medians = zip(("capture", "inspection", "disk sync"), np.median(stages_ms, axis=0), strict=True)
        yield Row("The stages alone", "", ", ".join(f"{stage} {ms(median)}" for stage, median in medians))
        baseline = Spread.of(stages_ms.sum(axis=1))
        for way in WAYS:
            yield _round_trips(*way, answers[way], baseline)
        yield await _cost_of_telemetry(run, document, camera)
    yield memory_row("Peak memory of the referencing station, with its camera's process", max(peaks_mb), 500)


async def _stages_ms(run: Run, simulation: Simulation, cycles: int) -> np.ndarray:
    ((name, inspection),) = simulation.settings.inspections.items()
    recipe = simulation.settings.recipe(0).settings
    referencer = Referencer(inspection)
    referencer.warm_up()
    camera = Camera(camera_options(inspection.camera), simulation.producers[name])
    await camera.open()
    moments = []
    with (run.folder / "synced").open("wb", buffering=0) as file:
        for _ in range(SCENES + cycles):
            await simulation.rig.upcoming(name)
            await asyncio.sleep(_luck.uniform(*PAUSE_S))
            started = time.perf_counter()
            frame = await camera.acquire(lambda: None, PATIENCE_S)
            captured = time.perf_counter()
            referencer.inspect(frame.pixels, recipe, camera.serial)
            inspected = time.perf_counter()
            file.write(bytes(4096))
            os.fdatasync(file.fileno())
            moments.append((started, captured, inspected, time.perf_counter()))
    await camera.close()
    return np.diff(moments[SCENES:]) * 1000


async def _answers(daemon: Daemon, count: int) -> list[Answer]:
    answers = []
    for _ in range(SCENES + count):
        await asyncio.sleep(_luck.uniform(*PAUSE_S))
        answers.append(await daemon.plc.inspect(timeout_s=PATIENCE_S))
    return answers[SCENES:]


async def _cost_of_telemetry(run: Run, document: Document, camera: Simulation) -> Row:
    """Stations with and without it take turns, because one start differs from the next by about as much."""
    quiet_ms: list[float] = []
    busy_ms: list[float] = []
    async with _busy_telemetry() as telemetry:
        for _ in range(run.repeats(TURNS)):
            for times_ms, station in (quiet_ms, document), (busy_ms, document | {"telemetry": telemetry}):
                async with ready_daemon(run, station, camera.producers) as daemon:
                    answers = await _answers(daemon, run.repeats(CYCLES))
                times_ms += [answer.round_trip_ms for answer in answers]
    quiet, busy = Spread.of(quiet_ms), Spread.of(busy_ms)
    added_ms = busy.p50_ms - quiet.p50_ms
    return Row(
        f"`modbus_server`, {TAGS} tags at {TAG_RATE_HZ} Hz",
        str(busy),
        f"Without them: {quiet}",
        f"{added_ms:+.1f} ms",
        target("p50 less than 1 ms more", added_ms < 1),
    )


def _round_trips(link: str, pause_ms: int, answers: list[Answer], baseline: Spread) -> Row:
    ours = Spread.of([answer.round_trip_ms for answer in answers])
    beyond = Spread(ours.p50_ms - baseline.p50_ms, ours.p99_ms - baseline.p99_ms)
    is_within = beyond.p50_ms <= ALLOWED.p50_ms and beyond.p99_ms <= ALLOWED.p99_ms
    polling = f", `poll_interval_ms: {pause_ms}`" if link in CLIENTS else ""
    return Row(
        f"`{link}`{polling}, {sum(answer.verdict == 'pass' for answer in answers)} of {len(answers)} passed",
        str(ours),
        f"Their sum: {baseline}",
        f"{beyond.p50_ms:+.1f} and {beyond.p99_ms:+.1f} ms",
        "" if pause_ms else target(f"within {ALLOWED.p50_ms} and {ALLOWED.p99_ms} ms", is_within),
    )


@asynccontextmanager
async def _busy_telemetry() -> AsyncIterator[Document]:
    async def vary() -> None:
        while True:
            device.store("holding", 0, [0x4000 + time.monotonic_ns() % 256] * 2 * TAGS)
            await asyncio.sleep(1 / TAG_RATE_HZ)

    device = ModbusDevice()
    await device.start()
    tags = {f"tag_{n}": {"area": "holding", "address": 2 * n, "type": "float32"} for n in range(TAGS)}
    source = {"modbus": {"host": LOOPBACK, "port": device.port}, "rate_hz": TAG_RATE_HZ, "tags": tags}
    async with running([vary()]):
        yield {"sources": {"busy": source}}
    await device.close()
