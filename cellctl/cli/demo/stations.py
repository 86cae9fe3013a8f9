"""Drives both example stations, and tells a screen what their PLCs read."""

import asyncio
import itertools
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from cellctl.cli.demo.screens import Row, Screen
from cellctl.cli.simulated.cell import SimulatedCell, simulated_cell
from cellctl.errors import CellctlError
from cellctl.examples import EXAMPLES
from cellctl.settings.loading import load_station
from cellctl.tasks import running
from cellctl.web.logins import Logins
from simulators.rig.plan import Scenario

LINKS = {"referencing": "modbus_server", "forming": "opcua_server"}
WATCHABLE_LINE_SPEED = 2.0
HURRIED_LINE_SPEED = 8.0
WATCHABLE_PAUSE_S = 1.5
TELEMETRY_PERIOD_S = 0.2
USER = "demo"


@dataclass
class _Opening:
    """What the stations share while they start."""

    all_up: asyncio.Barrier
    password: str | None
    """Made anew for each run, as the stations' folders are."""
    urls: dict[str, str] = field(default_factory=dict)


async def run_stations(screen: Screen, cycles: int | None, seed: int) -> None:
    shares = [None, None] if cycles is None else [cycles - cycles // 2, cycles // 2]
    scenario = Scenario(seed, line_speed=WATCHABLE_LINE_SPEED if cycles is None else HURRIED_LINE_SPEED)
    with TemporaryDirectory(prefix="cellctl-demo-") as state_root:
        all_up = asyncio.Barrier(sum(share != 0 for share in shares))
        opening = _Opening(all_up, None if cycles else secrets.token_hex(4))
        try:
            async with asyncio.TaskGroup() as stations:
                for kind, share in zip(LINKS, shares, strict=True):
                    if share != 0:
                        state_dir = Path(state_root, kind)
                        stations.create_task(_run_station(kind, share, state_dir, scenario, screen, opening))
        except* CellctlError as failures:
            raise failures.exceptions[0] from None


async def _run_station(
    kind: str,
    cycles: int | None,
    state_dir: Path,
    scenario: Scenario,
    screen: Screen,
    opening: _Opening,
) -> None:
    settings = load_station(EXAMPLES / f"{kind}.yaml")
    if opening.password:
        await asyncio.to_thread(Logins(state_dir).set, USER, opening.password)
    async with simulated_cell(settings, state_dir, scenario, LINKS[kind]) as cell:
        screen.station_started(kind, cell.station.ports, LINKS[kind])
        if cell.station.page:
            opening.urls[kind] = cell.station.page.url
        # The other station's compiling would slow this one's first cycles.
        if await opening.all_up.wait() == 0:
            screen.show_pages(
                opening.urls, f"{USER}, password {opening.password}," if opening.password else ""
            )
        async with running([_follow_telemetry(cell, screen)] if settings.telemetry else []):
            for _ in itertools.islice(itertools.count(), cycles):
                try:
                    answer, truth = await cell.cycle(recipe=_recipe_number(cell))
                except TimeoutError:
                    raise CellctlError(
                        f"the {kind} station does not answer. {cell.station.status()}"
                    ) from None
                screen.show(Row(kind, answer, truth))
                if cycles is None and kind == "referencing":
                    await asyncio.sleep(WATCHABLE_PAUSE_S)


def _recipe_number(cell: SimulatedCell) -> int:
    """One that calls the operator, but only once there is somebody to answer."""
    is_attended = cell.station.page and cell.station.page.access.users
    assisted = (
        r.settings.number for r in cell.station.settings.recipes() if getattr(r.settings, "manual", None)
    )
    return next(assisted, 0) if is_attended else 0


async def _follow_telemetry(cell: SimulatedCell, screen: Screen) -> None:
    while True:
        await asyncio.sleep(TELEMETRY_PERIOD_S)
        warnings = cell.station.process.warnings if cell.station.process else []
        screen.show_telemetry(await cell.plc.telemetry(), warnings)
