"""A referencing station whose camera always shows the same two holes, and a page without devices."""

import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from cellctl.cli.simulated.cell import simulated_cell
from cellctl.records.journal import Journal, reading, select_records
from cellctl.referencing.images import write_png
from cellctl.settings.station import StationSettings
from cellctl.station import Station
from cellctl.web.logins import Logins
from simulators.rig.plan import Scenario
from simulators.scenes.panels.render import Element, render_panel

USER, PASSWORD = "maria", "correct horse"
MM_PER_PX = 0.04
SIZE_PX = 640, 480
HOLES_PX = {"left": (219.5, 259.5), "right": (419.5, 219.5)}
HOLES_MM = {"left": (-4.0, 0.8), "right": (4.0, -0.8)}
ONE_HOLE = {"search_x_mm": -4.0, "search_radius_mm": 2.0}
ASSISTED, HASTY = 2, 3


def settings(**web):
    hole = {"element_class": "D", "diameter_mm": 4.8, "search_radius_mm": 6, "deadline_ms": 60_000}
    recipes = {
        "hole": hole,
        "assisted": hole | {"number": ASSISTED, "manual": {"deadline_ms": 120_000}},
        "hasty": hole | {"number": HASTY, "manual": {"deadline_ms": 1000}},
        "left": hole | {"number": 4} | ONE_HOLE,
    }
    station = StationSettings.model_validate(
        {
            "version": 1,
            "name": "wing",
            "default_recipe": "hole",
            "inspections": {
                "drill": {"kind": "referencing", "camera": {}, "mm_per_px": MM_PER_PX, "recipes": recipes}
            },
            "masters": {
                "plate": {"recipe": "left", "values": {"diameter_mm": {"nominal": 4.8, "tolerance": 0.1}}}
            },
            "alarms": {"rejects_in_a_row": 3},
            "plc": {"modbus_server": {}},
            "records": {"keep_free_mb": 0},
            "web": web,
        }
    )
    return station.model_copy(update={"web": station.web.model_copy(update={"port": 0})})


def two_holes():
    holes = [Element("D", *at, 4.8 / MM_PER_PX) for at in HOLES_PX.values()]
    return render_panel(np.random.default_rng(1), *SIZE_PX[::-1], holes, surface="painted", light="ring")


@cache
def _logins_text():
    with TemporaryDirectory() as folder:
        logins = Logins(Path(folder))
        logins.set(USER, PASSWORD)
        return logins.file.read_text()


def add_login(state_dir):
    file = Logins(state_dir).file
    file.parent.mkdir(parents=True)
    file.write_text(_logins_text())


def two_hole_cell(folder):
    add_login(folder)
    write_png(folder / "holes.png", two_holes())
    return simulated_cell(settings(), folder, Scenario(), images=[folder / "holes.png"])


@asynccontextmanager
async def page_alone(folder, verify=False, of=None, **web):
    """Gives a client. The station's devices and links are never started."""
    add_login(folder)
    journal = Journal(folder)
    journal.probe()
    station = Station(of or settings(**web), folder)
    await station.page.start()
    try:
        async with client_of(station, verify) as client:
            client.station, client.journal = station, journal
            yield client
    finally:
        await station.page.close()
        journal.close()


def client_of(station, verify=False):
    return httpx.AsyncClient(base_url=station.page.url, trust_env=False, verify=verify, timeout=120)


async def log_in(client, password=PASSWORD):
    response = await client.post("api/login", json={"name": USER, "password": password})
    if response.is_success:
        client.headers["X-Cellctl-Token"] = response.json()["token"]
    return response


def record(**fields):
    time = fields.pop("time", datetime.now(UTC)).isoformat(timespec="milliseconds")
    usual = {
        "uid": time,
        "serial": "",
        "verdict": "pass",
        "reason": "ok",
        "published": True,
        "recipe": "hole",
    }
    return {"time": time, **usual, **fields}


def records(cell):
    with reading(cell.station.state_dir) as journal:
        return list(select_records(journal, "ORDER BY id"))


async def waiting_request(cell, **parameters):
    asking = asyncio.create_task(cell.plc.inspect(recipe=ASSISTED, timeout_s=200, **parameters))
    await cell.plc.until(lambda seen: seen["operator_wanted"])
    return asking
