"""Every view in headless Chromium, on running stations."""

import csv
import re
import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from cellctl.cli.simulated.cell import simulated_cell
from cellctl.settings.loading import load_station
from cellctl.training.detector.labels import read_labels
from cellctl.verdicts import Reason
from cellctl.web import viewfinder
from simulators.camera.faults import CameraFault
from simulators.line.line import LineFault
from simulators.rig.devices import LINE
from simulators.rig.plan import Scenario
from tests.handshake.bench import eventually
from tests.station.daemon import example_copy
from tests.web import bench
from tests.web.bench import (
    HOLES_MM,
    HOLES_PX,
    ONE_HOLE,
    PASSWORD,
    SIZE_PX,
    USER,
    records,
    waiting_request,
)

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PATIENCE_MS = 90_000
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH"),
    pytest.mark.asyncio(loop_scope="module"),
]
expect.set_options(timeout=PATIENCE_MS)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_FLAGS)


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """A touch panel, on which no script may fail and nothing may come from elsewhere."""
    context = await browser.new_context(viewport={"width": 1024, "height": 768}, has_touch=True)
    context.set_default_timeout(PATIENCE_MS)
    page, faults = await context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield page
    await context.close()
    assert faults == []


async def log_in(page):
    await page.get_by_label("Name").fill(f"{USER.title()} ")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await expect(page.locator("#account")).to_contain_text(USER)


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).tap()


async def tap(page, x_px, y_px):
    """Works out the place from the image's own box, as an eye would."""
    box = await page.locator(".manual img").bounding_box()
    scale = min(box["width"] / SIZE_PX[0], box["height"] / SIZE_PX[1])
    await page.touchscreen.tap(
        box["x"] + box["width"] / 2 + (x_px - SIZE_PX[0] / 2) * scale,
        box["y"] + box["height"] / 2 + (y_px - SIZE_PX[1] / 2) * scale,
    )


async def fits(page):
    return await page.locator("main").evaluate(
        "m => m.scrollHeight <= m.clientHeight && m.scrollWidth <= m.clientWidth"
    )


async def test_now_says_who_is_at_fault(cell, page):
    await page.goto(cell.station.page.url)
    title = page.locator("#banner h1")

    answer = await cell.plc.inspect(serial=MARKUP, **ONE_HOLE)
    await expect(title).to_have_text("Part good")
    await expect(page.locator(".latest h2 a")).to_have_text(MARKUP)
    await expect(page.locator(".latest .mark.pass")).to_contain_text(f"{answer.values['diameter_mm']:.3f} mm")
    await expect(page.locator(".latest .age")).to_have_text(re.compile(r"\d+ s ago"))
    assert await page.locator(".latest img").evaluate("image => image.naturalWidth") == SIZE_PX[0]
    assert await page.locator("img[onerror]").count() == 0

    await cell.plc.inspect(serial="TOO-SMALL", expected_diameter_mm=6.0, **ONE_HOLE)
    await expect(title).to_have_text("Part at fault")
    await expect(page.locator("#banner")).to_contain_text(Reason.WRONG_DIAMETER.advice)
    await cell.plc.inspect()
    await expect(title).to_have_text("Station could not tell")
    await expect(page.locator(".reject")).to_contain_text("TOO-SMALL")
    verdicts = [
        record["verdict"] for record in records(cell) if record["published"] and "master" not in record
    ]
    counts = [str(verdicts.count(verdict)) for verdict in ("pass", "fail", "invalid")]
    await expect(page.locator(".shift .figure b")).to_have_text(counts)
    assert await fits(page)

    await cell.rig.tell("drill", "inject", CameraFault.UNPLUGGED)
    await expect(title).to_have_text("Station fault")
    await expect(page.locator(".devices li.fault")).to_have_text("CameraDown")
    await cell.rig.tell("drill", "restore")
    await expect(title).to_have_text("Ready")


async def test_a_lost_daemon_is_said_plainly(page, tmp_path):
    async with bench.page_alone(tmp_path) as client:
        await page.goto(str(client.base_url))
        await expect(page.locator("#connection")).to_have_text("Live")
        await page.route("**/api/now", lambda route: None)
        await expect(page.locator("#banner h1")).to_have_text("No contact with the station")
        await page.unroute("**/api/now")
        await expect(page.locator("#connection")).to_have_text("Live")
    await expect(page.locator("#connection")).to_have_text("Not live")


async def test_a_page_beyond_this_pc_shows_nothing_before_a_login(page, tmp_path):
    async with bench.page_alone(tmp_path, names=["cell.example"]) as client:
        await page.goto(str(client.base_url))
        await expect(page.get_by_role("dialog")).to_be_visible()
        await expect(page.locator("main")).to_be_empty()
        await log_in(page)
        await expect(page.locator("#station-name")).to_have_text("wing")


async def test_history(cell, page):
    for serial in (*(f"LOT7-{index}" for index in range(5)), "=LOT7()"):
        await cell.plc.inspect(serial=serial, **ONE_HOLE)
    await cell.plc.inspect(serial=f"{MARKUP}lot7", expected_diameter_mm=6.0, **ONE_HOLE)
    await page.goto(f"{cell.station.page.url}#history")
    await page.get_by_label("Serial").fill("lot7")
    await press(page, "Search")
    await expect(page).to_have_url(re.compile("serial=lot7"))
    await expect(page.locator("tbody tr")).to_have_count(7)

    async with page.expect_download() as download:
        await page.get_by_text("Download CSV").tap()
    rows = list(csv.DictReader((await (await download.value).path()).read_text("utf-8-sig").splitlines()))
    assert [row["serial"] for row in rows[4:6]] == ["LOT7-4", "'=LOT7()"]

    await page.get_by_text("Control charts").tap()
    await expect(page.locator(".chart h2")).to_contain_text(re.compile(r"7 parts, mean 4\.[78]"))
    await expect(page.locator(".chart canvas")).to_be_visible()

    await page.get_by_role("link", name="Parts", exact=True).tap()
    await expect(page.locator("tbody tr")).to_have_count(7)
    await page.get_by_label("Reason").select_option("wrong_diameter")
    await press(page, "Search")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await page.locator("tbody tr").tap()
    await expect(page.locator(".facts")).to_contain_text(records(cell)[-1]["versions"]["model"])
    await expect(page.locator(".record h2")).to_contain_text(MARKUP)
    await expect(page.locator(".record .mark.fail")).to_be_visible()
    assert await fits(page)


async def test_set_up_never_reaches_the_plc(cell, page, monkeypatch):
    monkeypatch.setattr(viewfinder, "QUIET_S", 0.01)
    await cell.plc.until_ready()
    changed, recorded = set(), len(records(cell))
    stop_watching = cell.station.cell.outputs.watch(changed.update)
    await page.goto(f"{cell.station.page.url}#setup")
    await press(page, "Live picture")
    await log_in(page)
    await expect(page.locator(".quality .figure b")).to_have_text(
        [re.compile(r"^\d\d"), re.compile(r"^\d\d"), "0.0 %"]
    )
    await page.get_by_label("Recipe").select_option("left")
    await press(page, "Test shot")
    await expect(page.locator(".test .badge")).to_have_text("Pass")
    stop_watching()
    assert changed <= {"heartbeat"}
    assert len(records(cell)) == recorded
    assert await fits(page)

    await page.goto(f"{cell.station.page.url}#actions")
    newest = [f"{USER}Test shotrecipe left", f"{USER}Live picture", f"{USER}Login"]
    await expect(page.locator("tbody tr:nth-child(-n+3)")).to_contain_text(newest)


async def test_manual_reference(cell, page):
    await page.goto(cell.station.page.url)
    asking = await waiting_request(cell, serial="WING-9")
    await expect(page.locator("#banner h1")).to_have_text("Operator wanted")
    send = page.get_by_role("button", name="Send to the PLC")

    await tap(page, 320, 420)
    await log_in(page)
    await expect(page.locator(".answer")).to_contain_text("Not usable")
    await expect(send).to_be_disabled()
    await tap(page, HOLES_PX["right"][0] + 25, HOLES_PX["right"][1] - 20)
    await expect(send).to_be_enabled()
    assert cell.plc.seen["result_id"] == 0
    assert await fits(page)
    await send.tap()

    answer = await asking
    values = answer.values
    assert (answer.verdict, values["manual"], values["operator_wanted"]) == ("pass", 1, 0)
    assert (values["offset_x_mm"], values["offset_y_mm"]) == pytest.approx(HOLES_MM["right"], abs=0.01)
    record = records(cell)[-1]
    assert (record["manual"], record["operator"]["name"]) == (1, USER)
    await expect(page.locator("#banner")).to_contain_text("Referenced by the operator")
    await expect(page.locator(".rate b")).not_to_have_text("0.0 %")

    picture = cell.station.state_dir / "simulated" / "manual-references" / f"{record['uid']}.png"
    await eventually(picture.exists)
    (element_class, circle), *others = read_labels(picture.with_suffix(".txt"), SIZE_PX[::-1])
    assert (element_class, len(others)) == ("D", 1)
    assert circle == pytest.approx((*HOLES_PX["right"], 120), abs=1)
    assert (await cell.plc.inspect(**ONE_HOLE)).values["manual"] == 0


async def test_alarms_and_the_master_check(cell, page):
    for _ in range(3):
        await cell.plc.inspect()
    await page.goto(cell.station.page.url)
    await expect(page.locator(".alarm")).to_contain_text("in a row")
    await press(page, "Acknowledge")
    await log_in(page)
    await expect(page.locator(".alarm")).to_have_count(0)

    await page.get_by_role("link", name="Set-up").tap()
    await press(page, "Check now")
    await expect(page.locator(".master")).to_contain_text("Good at")
    await cell.plc.inspect(serial="AFTER", **ONE_HOLE)
    await page.get_by_role("link", name="History").tap()
    await page.get_by_text("Since the last good master check").tap()
    await expect(page.locator("tbody tr")).to_contain_text(["AFTER", "master part"])
    await expect(page.locator("tbody tr")).to_have_count(2)


async def test_the_forming_station(page, tmp_path, monkeypatch):
    monkeypatch.setattr(viewfinder, "QUIET_S", 0.01)
    changes = [("deadline_ms: 3000", "deadline_ms: 60000"), ("learn_strokes: 5", "learn_strokes: 3")]
    settings = load_station(example_copy("forming", tmp_path, changes))
    bench.add_login(tmp_path)
    async with simulated_cell(
        settings, tmp_path, Scenario(mishaps=False, line_speed=8, pitch_mm=0.2)
    ) as cell:
        for _ in range(4):
            await cell.cycle()
        await cell.rig.tell(LINE, "inject", LineFault.SHORT_STROKE)
        while (await cell.cycle())[0].verdict != "fail":
            pass
        async with page.expect_response("**/envelopes/cup") as envelope:
            await page.goto(cell.station.page.url)
        band = await (await envelope.value).json()
        assert all(map(float.__lt__, band["lower_kn"], band["upper_kn"]))
        await expect(page.locator("#banner")).to_contain_text(Reason.INCOMPLETE.meaning)
        await expect(page.locator(".latest img")).to_be_visible()
        await expect(page.locator(".force canvas")).to_be_visible()
        await expect(page.locator(".force h2")).to_contain_text("Left its envelope")
        await expect(page.locator(".zones .figure")).to_have_count(4)
        await expect(page.locator(".zones .figure").first).to_have_text(
            re.compile(r"Zone 1(19|20)\d°C190…210")
        )
        assert await fits(page)

        await page.locator(".reject a").tap()
        await expect(page.locator(".record .force canvas")).to_be_visible()
        await page.goto(f"{cell.station.page.url}#charts")
        await expect(page.locator(".chart h2")).to_contain_text(["Depth", "Peak force"])

        recorded = len(records(cell))
        await page.get_by_role("link", name="Set-up").tap()
        await press(page, "Test scan")
        await log_in(page)
        await expect(page.locator(".test")).to_contain_text("The PLC did not get this result")
        assert len(records(cell)) == recorded
