"""The one handshake, over each link."""

import asyncio
import math
from dataclasses import replace

import pytest

from cellctl.cell.job import Step
from cellctl.cell.messages import Finding, Request
from cellctl.settings.plc import LINKS
from cellctl.verdicts import Reason
from tests.handshake.bench import eventually
from tests.handshake.links import connector

STEPS = ("idle", "asked", "armed", "acquired", "answered", "acknowledged")
HELD_BEFORE = {"asked": Step.ARMED, "armed": Step.ACQUIRED, "acquired": Step.INSPECTED}
OLD_PART, NEW_PART = 11, 22


@pytest.fixture(scope="module", params=LINKS)
def connect(request, tmp_path_factory):
    return connector(request.param, tmp_path_factory.mktemp("state"))


async def go_to(step, running, plc):
    """Leaves the handshake standing at this step, and gives the request's id."""
    await plc.until_ready()
    if step == "idle":
        return 0
    running.inspector.hold_before = HELD_BEFORE.get(step)
    request_id = plc.ask(stroke_number=OLD_PART)
    if step in HELD_BEFORE:
        await eventually(lambda: running.inspector.is_holding)
    shown = {"armed": "armed_id", "acquired": "acquired_id"}.get(step, "result_id")
    await plc.until(lambda seen: seen["ready"] == 0 and (step == "asked" or seen[shown] == request_id))
    if step == "acknowledged":
        plc.set(request_id=0)
    return request_id


async def next_part_gets_its_own_result(running, plc):
    running.inspector.release()
    before = len(running.inspector.inspected)
    answer = await plc.inspect(stroke_number=NEW_PART)
    assert (answer.verdict, answer.values["depth_mm"]) == ("pass", NEW_PART)
    assert [request.stroke_number for request in running.inspector.inspected[before:]] == [NEW_PART]
    return answer


async def two_beats(plc):
    for _ in range(2):
        beat = (await plc.until(lambda seen: True))["heartbeat"]
        await plc.until(lambda seen, beat=beat: seen["heartbeat"] != beat)


async def test_parameters_go_in_and_figures_come_out(connect):
    async with connect() as (running, plc):
        parameters = {
            "recipe": 65535,
            "expected_class": 7,
            "expected_diameter_mm": 4.75,
            "search_x_mm": -12.5,
            "search_y_mm": 0.125,
            "search_radius_mm": 3.0,
            "stroke_number": 4_000_000_001,
            "serial": "WING-0042/left.skin#7-0123456789",
        }
        figures = {"element_class": 7, "offset_x_mm": -0.375, "offset_y_mm": 250.5, "diameter_mm": 5.25}
        running.inspector.finding = Finding(Reason.WRONG_DIAMETER, figures=figures)
        answer = await plc.inspect(**parameters)
        assert running.inspector.inspected == [replace(Request(**parameters), request_id=answer.request_id)]
        assert (answer.verdict, answer.reason) == ("fail", Reason.WRONG_DIAMETER)
        assert {name: answer.values[name] for name in figures} == figures
        assert math.isnan(answer.values["depth_mm"])
        assert answer.values["word_order_check"] == pytest.approx(123.456)

        cleared = await plc.until(lambda seen: seen["ready"] == 1)
        assert not any(
            cleared[name] for name in ("armed_id", "acquired_id", "result_id", "verdict", *figures)
        )


class RawText(str):
    """A serial that the simulated PLC sends byte for byte."""

    __slots__ = ()

    def encode(self, *arguments, **options):
        return super().encode(errors="surrogateescape")


async def test_an_untidy_serial_is_the_same_printable_text(connect):
    async with connect() as (running, plc):
        for sent in (" A-1 \r\n", "T\udcdcR\x1d7", "TÜR\0old"):
            await plc.inspect(serial=RawText(sent))
        assert [request.serial for request in running.inspector.inspected] == ["A-1", r"T\xdcR\x1d7", "TÜR"]


async def test_each_of_many_parts_gets_its_own_result(connect):
    async with connect() as (running, plc):
        for part in range(1, 16):
            assert (await plc.inspect(stroke_number=part)).values["depth_mm"] == part
        assert len(running.inspector.records) == 15


@pytest.mark.parametrize(("step", "ids"), [("asked", 0), ("armed", 1), ("acquired", 2), ("answered", 3)])
async def test_ids_appear_one_step_at_a_time(connect, step, ids):
    async with connect() as (running, plc):
        request_id = await go_to(step, running, plc)
        seen = await plc.until(lambda seen: True)
        shown = [seen[name] for name in ("armed_id", "acquired_id", "result_id")]
        assert shown == [request_id] * ids + [0] * (3 - ids)


async def test_a_request_written_every_scan_is_inspected_once_with_its_first_parameters(connect):
    async with connect() as (running, plc):
        request_id = await go_to("armed", running, plc)
        plc.set(stroke_number=NEW_PART)
        await two_beats(plc)
        running.inspector.release()
        assert (await plc.until(lambda seen: seen["result_id"] == request_id))["depth_mm"] == OLD_PART
        assert len(running.inspector.records) == 1


async def test_a_station_that_is_not_ready_answers_invalid_with_the_cause(connect):
    async with connect() as (running, plc):
        await plc.until_ready()
        running.cell.conditions.set("camera", Reason.CAMERA_UNAVAILABLE)
        await plc.until(
            lambda seen: (seen["ready"], seen["not_ready_reason"]) == (0, Reason.CAMERA_UNAVAILABLE)
        )
        request_id = plc.ask()
        seen = await plc.until(lambda seen: seen["result_id"] == request_id)
        assert (seen["verdict"], seen["reason"]) == (3, Reason.CAMERA_UNAVAILABLE)
        assert seen["armed_id"] == seen["acquired_id"] == request_id
        assert running.inspector.inspected == []
        running.cell.conditions.clear("camera")
        plc.set(request_id=0)
        await next_part_gets_its_own_result(running, plc)


async def test_a_withdrawn_request_is_recorded_and_never_published(connect):
    async with connect() as (running, plc):
        request_id = await go_to("acquired", running, plc)
        plc.set(request_id=0)
        seen = await plc.until(lambda seen: seen["ready"] or seen["result_id"] == request_id)
        assert seen["result_id"] == 0
        assert [record.reason for record in running.inspector.records] == [Reason.WITHDRAWN]
        await next_part_gets_its_own_result(running, plc)


@pytest.mark.parametrize("link", ["modbus_server", "opcua_server"])
async def test_a_read_during_the_commit_waits_for_the_result_but_not_for_long(link, tmp_path, monkeypatch):
    async with connector(link, tmp_path)() as (running, plc):
        await plc.until_ready()
        running.inspector.hold_before, request_id = Step.DONE, plc.ask()
        await eventually(lambda: running.inspector.is_holding)
        assert (await plc.transport.read())["result_id"] == 0
        monkeypatch.setattr("cellctl.cell.cell.LONGEST_HELD_READ_S", 60)
        reading = asyncio.create_task(plc.transport.read())
        await asyncio.sleep(0.05)
        running.inspector.release()
        assert (await reading)["result_id"] == request_id


async def test_a_new_id_without_a_zero_between_is_refused(connect):
    async with connect() as (running, plc):
        await go_to("answered", running, plc)
        request_id = plc.ask(stroke_number=NEW_PART)
        seen = await plc.until(lambda seen: seen["result_id"] == request_id)
        assert (seen["verdict"], seen["reason"]) == (3, Reason.BUSY)
        assert math.isnan(seen["depth_mm"])


async def test_telemetry_arrives_with_its_quality(connect):
    async def until_telemetry(good):
        while (telemetry := await plc.telemetry())["press_force_kn_good"] != good:
            await plc.until(lambda seen: True)
        return telemetry["press_force_kn"]

    async with connect() as (running, plc):
        await plc.until_ready()
        running.cell.outputs.update({"press_force_kn": 1187.5, "press_force_kn_good": 1})
        assert await until_telemetry(1) == 1187.5
        running.cell.outputs.update({"press_force_kn": math.nan, "press_force_kn_good": 0})
        assert math.isnan(await until_telemetry(0))


@pytest.mark.parametrize("step", STEPS)
async def test_cell_restart(connect, step):
    async with connect() as (running, plc):
        request_id = await go_to(step, running, plc)
        await running.crash()
        running.inspector.inspected.clear()
        await running.start()
        if step not in ("idle", "acknowledged"):
            seen = await plc.until(lambda seen: seen["result_id"] == request_id and seen["verdict"] == 3)
            assert (seen["reason"], seen["ready"]) == (Reason.RESTARTED, 0)
            assert math.isnan(seen["depth_mm"])
            plc.set(request_id=0)
        await eventually(lambda: running.cell.outputs.values["ready"])
        await next_part_gets_its_own_result(running, plc)
        assert len(running.inspector.inspected) == 1


@pytest.mark.parametrize("step", STEPS)
async def test_plc_restart(connect, step):
    async with connect() as (running, plc):
        request_id = await go_to(step, running, plc)
        await plc.close()
        # The old inspection ends while the PLC is away, and the PLC then uses the same id again.
        running.inspector.release()
        await eventually(lambda: running.cell.job is None)
        await plc.start()
        answer = await next_part_gets_its_own_result(running, plc)
        assert answer.request_id == (request_id or 1)


@pytest.mark.parametrize("step", ["acquired", "answered"])
async def test_a_request_that_the_plc_retains_across_its_restart_is_invalid(connect, step):
    async with connect({"heartbeat_timeout_ms": 600_000}) as (running, plc):
        request_id = await go_to(step, running, plc)
        await plc.close()
        # A server link learns of the outage only from the heartbeat, which is made to look long overdue.
        running.cell.settings = running.settings.model_copy(
            update={"plc": running.settings.plc.model_copy(update={"heartbeat_timeout_ms": 1})}
        )
        await eventually(lambda: running.cell.cause is Reason.LINK_LOST)
        running.cell.settings = running.settings
        await plc.start(retained={"request_id": request_id, "stroke_number": OLD_PART})
        seen = await plc.until(lambda seen: seen["result_id"] == request_id)
        assert (seen["verdict"], seen["reason"]) == (3, Reason.RESTARTED)
        assert len(running.inspector.inspected) == 1
        plc.set(request_id=0)
        await next_part_gets_its_own_result(running, plc)
