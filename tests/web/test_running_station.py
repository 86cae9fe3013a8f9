"""The page's requests to a running station, without a browser."""

import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cellctl.verdicts import Reason
from cellctl.web import viewfinder
from simulators.camera.faults import CameraFault
from tests.web import bench
from tests.web.bench import (
    HASTY,
    HOLES_PX,
    ONE_HOLE,
    records,
    waiting_request,
)

pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_a_request_takes_the_camera_from_the_live_picture(cell, monkeypatch):
    monkeypatch.setattr(viewfinder, "QUIET_S", 0.01)
    monkeypatch.setattr(viewfinder, "FRAME_TIMEOUT_S", 200)
    await cell.plc.inspect(**ONE_HOLE)
    camera, armed = cell.station.inspectors["drill"].camera, asyncio.Event()
    acquire = camera.acquire
    monkeypatch.setattr(
        camera, "acquire", lambda tell, timeout_s: acquire(lambda: (tell(), armed.set()), timeout_s)
    )
    async with bench.client_of(cell.station) as client:
        await bench.log_in(client)
        await cell.rig.tell("drill", "inject", CameraFault.LATE_FRAME)
        live = asyncio.create_task(client.post("api/setup/live", json={"recipe": "hole"}))
        await armed.wait()
        await asyncio.sleep(0.2)
        assert (await cell.plc.inspect(**ONE_HOLE)).verdict == "pass"
        assert (await live).json()["note"] == "The PLC has just asked, and comes first"

        monkeypatch.setattr(viewfinder, "QUIET_S", 1000)
        armed.clear()
        for action in ("live", "test"):
            shown = await client.post(f"api/setup/{action}", json={"recipe": "hole"})
            assert "left to it" in shown.json()["note"]
        assert shown.json()["result"]["time"] <= records(cell)[-1]["time"]
        assert not armed.is_set()


async def test_a_tap_counts_only_for_its_own_picture(cell):
    async with bench.client_of(cell.station) as client:
        await bench.log_in(client)

        async def picture():
            return {"picture": (await client.get("api/now")).json()["call"]["picture"]}

        async def tap_on(picture, hole):
            place = dict(zip(("x_px", "y_px"), HOLES_PX[hole], strict=True))
            return await client.post("api/manual/tap", json=picture | place)

        async def confirm(picture, tapped):
            return await client.post(
                "api/manual/confirm", json=picture | {"proposal": tapped.json()["proposal"]}
            )

        withdrawn = await waiting_request(cell)
        old = await picture()
        old_tap = await tap_on(old, "left")
        withdrawn.cancel()
        await cell.plc.until(lambda seen: not seen["operator_wanted"])

        asking = await waiting_request(cell)
        new = await picture()
        replaced_tap = await tap_on(new, "left")
        await tap_on(new, "right")
        refused = [await tap_on(old, "left"), await client.post("api/manual/decline", json=old)]
        refused += [
            await confirm(old, old_tap),
            await confirm(new, old_tap),
            await confirm(new, replaced_tap),
        ]
        assert [response.status_code for response in refused] == [409] * 5

        await client.post("api/manual/decline", json=new)
        answer = await asking
        assert (answer.verdict, answer.values["manual"]) == ("invalid", 0)
        assert records(cell)[-1]["operator"]["outcome"] == "declined"


async def test_an_unanswered_call_ends_as_invalid(cell):
    answer = await cell.plc.inspect(recipe=HASTY)
    assert (Reason(answer.reason), answer.values["operator_wanted"]) == (Reason.TWO_ELEMENTS, 0)
    operator = records(cell)[-1]["operator"]
    assert (operator["outcome"], operator["name"]) == ("unanswered", None)
    assert operator["waited_s"] >= 0.99


async def test_a_browser_that_stops_reading_holds_up_nothing(cell):
    async with bench.client_of(cell.station) as client:
        _, stalled = await asyncio.open_connection("127.0.0.1", client.base_url.port)
        paths = ["api/now", "api/records.csv", *["vendor/uplot/uPlot.iife.min.js"] * 20] * 20
        stalled.write("".join(f"GET /{path} HTTP/1.1\r\nHost: localhost\r\n\r\n" for path in paths).encode())
        for serial in ("FIRST", "SECOND"):
            assert (await cell.plc.inspect(serial=serial, **ONE_HOLE)).verdict == "pass"
            assert (await client.get("api/records")).json()["rows"][0]["serial"] == serial
        stalled.transport.abort()


async def test_health_and_metrics(cell):
    async def scrape():
        families = text_string_to_metric_families((await client.get("metrics")).text)
        return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}

    async with bench.client_of(cell.station) as client:
        before = await scrape()
        await cell.plc.inspect(**ONE_HOLE)
        await cell.rig.tell("drill", "inject", CameraFault.UNPLUGGED)
        await cell.plc.until(lambda seen: seen["not_ready_reason"] == Reason.CAMERA_UNAVAILABLE)
        health = await client.get("healthz")
        assert (health.status_code, health.json()["reasons"]) == (503, ["camera_unavailable"])
        await cell.rig.tell("drill", "restore")
        await cell.plc.until_ready()
        assert (await client.get("healthz")).status_code == 200
        after = await scrape()

    assert all(name.startswith("cellctl_") for name, *_ in after)
    stages = [("cellctl_stage_seconds_count", stage) for stage in ("acquire", "inspect", "record", "total")]
    counted = [("cellctl_results_total", "ok", "pass"), ("cellctl_reconnections_total", "Camera"), *stages]
    assert [after[key] - before.get(key, 0) for key in counted] == [1] * 6
