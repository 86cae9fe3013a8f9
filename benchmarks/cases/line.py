"""The forming example at the sensor's 4 Hz, with telemetry, the page open, an uplink and the archive.

A scan is lost if the next is due before it could be asked for, or if it gets the wrong verdict or none.
"""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack

import httpx

from benchmarks.report import Row, memory_row, target
from benchmarks.stations import (
    PATIENCE_S,
    Daemon,
    Document,
    example,
    ready_daemon,
    simulated_line,
    simulated_sensor,
)
from benchmarks.suite import Run
from benchmarks.timing import Spread
from cellctl.cli.simulated.devices import LOOPBACK
from cellctl.records.journal import reading, select_records
from cellctl.records.pictures import PICTURES_FOLDER
from cellctl.tasks import running
from simulators.line.line import SimulatedLine
from simulators.plc.program import Answer
from simulators.thingworx import ThingWorxStandIn

PERIOD_S = 0.25
VERDICTS = ("pass", "pass", "pass", "fail")
"""Of the scenes, in their order."""
PLC_SCAN_S = 0.005
PAGE_PERIOD_S = 0.3
LONGEST_LAG_MS = 5
LAST_UPLINK_S = 2
THING, KEY = "Benchmark", "benchmark"


def measure(run: Run) -> AsyncIterator[Row]:
    return produce_for(run, 30)


async def produce_for(run: Run, seconds: int) -> AsyncIterator[Row]:
    document, due = example("forming"), round(run.repeats(seconds) / PERIOD_S)
    async with AsyncExitStack() as stack:
        sensor = await stack.enter_async_context(simulated_sensor(run, document, len(VERDICTS)))
        line = await stack.enter_async_context(simulated_line(document))
        uplink = await _start_uplink(run, document)
        stack.push_async_callback(uplink.close)
        daemon = await stack.enter_async_context(ready_daemon(run, document, {}))
        daemon.plc.scan_s = PLC_SCAN_S
        await stack.enter_async_context(running([_watch_page(daemon.page_url)]))
        for _ in VERDICTS:
            await sensor.rig.upcoming(*document["inspections"])
            await _cycle(daemon, line)
        await asyncio.sleep(PERIOD_S)  # or every scan would wait for the sensor to end the warm-up's period
        await daemon.loop_lags_ms()
        answers = await _produce(daemon, line, due)
        lag, peak_mb = Spread.of(await daemon.loop_lags_ms()), daemon.peak_mb
        await asyncio.sleep(LAST_UPLINK_S)
    right = sum(answer.verdict == wanted for answer, wanted in zip(answers, itertools.cycle(VERDICTS)))
    yield Row(
        f"{due:,} scans of 4.2 M points", f"{due - right} lost", target=target("none lost", right == due)
    )
    yield Row("Request to result", str(Spread.of([answer.round_trip_ms for answer in answers])))
    goal = target(f"p99 under {LONGEST_LAG_MS} ms", lag.p99_ms < LONGEST_LAG_MS)
    yield Row("Lag of the event loop", str(lag), target=goal)
    yield _what_else_was_done(daemon, uplink)
    yield memory_row("Peak memory of the forming station", peak_mb, 1000)


async def _produce(daemon: Daemon, line: SimulatedLine, due: int) -> list[Answer]:
    answers, started = [], time.monotonic()
    for number in range(due):
        wait_s = started + number * PERIOD_S - time.monotonic()
        if wait_s > -PERIOD_S:
            await asyncio.sleep(wait_s)
            answers.append(await _cycle(daemon, line))
    return answers


async def _cycle(daemon: Daemon, line: SimulatedLine) -> Answer:
    part = await line.waiting_part()
    line.scanned()
    return await daemon.plc.inspect(
        timeout_s=PATIENCE_S, serial=part.serial, stroke_number=part.stroke_number
    )


async def _start_uplink(run: Run, document: Document) -> ThingWorxStandIn:
    tags = [tag for source in document["telemetry"]["sources"].values() for tag in source["tags"]]
    texts = [f"result_{name}" for name in ("uid", "serial", "verdict", "reason")]
    properties = {"result": "JSON"} | dict.fromkeys(tags, "NUMBER") | dict.fromkeys(texts, "STRING")
    server = ThingWorxStandIn(THING, KEY, properties)
    await server.start()
    key_file = run.folder / "thingworx.key"
    key_file.write_text(KEY)
    address = {"url": f"http://{LOOPBACK}:{server.port}", "thing": THING, "app_key": {"file": str(key_file)}}
    document["uplinks"] = {"destinations": {"plant": {"kind": "thingworx", **address}}}
    return server


async def _watch_page(url: str) -> None:
    """Asks for what the Now view does: the state, and each new part's record and heat map."""
    shown = None
    async with httpx.AsyncClient(base_url=f"{url}/api/", trust_env=False, timeout=PATIENCE_S) as browser:
        while True:
            latest = (await browser.get("now")).raise_for_status().json()["latest"]
            if latest and latest["id"] != shown:
                shown = latest["id"]
                record = (await browser.get(f"records/{shown}")).raise_for_status().json()
                await browser.get(f"pictures/{record['verdict']}/{record['uid']}")
            await asyncio.sleep(PAGE_PERIOD_S)


def _what_else_was_done(daemon: Daemon, uplink: ThingWorxStandIn) -> Row:
    with reading(daemon.state_dir) as journal:
        paired = [bool(record.get("stroke")) for record in select_records(journal, "")]
    archived = len(list((daemon.state_dir / PICTURES_FOLDER).glob("*/*.scan")))
    sent = len(set(uplink.values("result_uid")))
    return Row(
        f"Of {len(paired):,} records, with those of the warm-up",
        f"{sum(paired):,} have their stroke, {sent:,} reached the uplink, {archived:,} scans were archived",
    )
