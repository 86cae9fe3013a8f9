"""What `cellctl run` does."""

import asyncio
import gc
import signal
from collections.abc import Sequence
from pathlib import Path

import structlog

from cellctl.cli.files import expand
from cellctl.reload import Reloader
from cellctl.service import report_to_systemd
from cellctl.settings.station import StationSettings
from cellctl.station import Station
from cellctl.tasks import running

log = structlog.get_logger()

# Start-up makes many objects and little garbage, and collecting at the usual rate takes a fifth of its time.
STARTING_GC_THRESHOLD = 100_000


async def serve_station(
    file: Path, settings: StationSettings, state_dir: Path, simulated: bool, images: Sequence[Path]
) -> None:
    reload_wanted = hangups()
    if not simulated:
        station = Station(settings, state_dir)
        return await serve(station, Reloader(station, file, settings), reload_wanted)

    from cellctl.cli.simulated.devices import simulate
    from cellctl.referencing.images import IMAGE_SUFFIXES
    from simulators.rig.plan import Scenario

    async with simulate(settings, Scenario(), expand(images, IMAGE_SUFFIXES)) as simulation:
        station = simulation.station(state_dir)
        return await serve(station, Reloader(station, file, settings), reload_wanted)


def hangups() -> asyncio.Event:
    """Set by each SIGHUP, so that one which comes during start-up waits its turn."""
    received = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, received.set)
    return received


async def serve(station: Station, reloader: Reloader, reload_wanted: asyncio.Event) -> None:
    def status() -> str:
        return station.status() + (f"; not reloaded: {reloader.problem}" if reloader.problem else "")

    usual_thresholds = gc.get_threshold()
    gc.set_threshold(STARTING_GC_THRESHOLD)
    async with station.running(), running([reloader.run(reload_wanted)]):
        # What start-up made stays for good; a full collection that walked it would stall a cycle.
        gc.freeze()
        gc.set_threshold(*usual_thresholds)
        log.info("running", station=station.settings.name, state_dir=str(station.state_dir))
        await report_to_systemd(status, station.hindrances)
