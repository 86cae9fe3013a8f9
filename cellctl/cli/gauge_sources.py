"""Where `cellctl gauge` gets its readings."""

import sys
import termios
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from io import FileIO
from pathlib import Path

from cellctl.cli.files import expand
from cellctl.commissioning.daemon_signs import daemon_or_none
from cellctl.commissioning.examiners import examiner_for
from cellctl.commissioning.studies import live
from cellctl.commissioning.studies.folders import measure_files
from cellctl.commissioning.studies.readings import Readings
from cellctl.errors import CellctlError, UsageError
from cellctl.settings.station import NamedRecipe, StationSettings, has_software_trigger
from cellctl.station import Station
from cellctl.worker import Worker


@dataclass(frozen=True)
class Subject:
    station_file: Path
    settings: StationSettings
    recipe: NamedRecipe
    state_dir: Path


def from_folder(subject: Subject, folder: Path, figure: str) -> Readings:
    examiner = examiner_for(subject.settings.inspections[subject.recipe.inspection])
    return measure_files(folder, expand([folder], examiner.suffixes), examiner, subject.recipe, figure)


async def from_station(
    subject: Subject, studies: Sequence[tuple[Sequence[live.Turn], Readings]], figure: str, simulated: bool
) -> None:
    """A type 1 study comes first."""
    source = _simulators(subject, figure, studies[0][1]) if simulated else _real_station(subject)
    async with source as measure:
        for turns, readings in studies:
            await live.take_readings(measure, turns, figure, readings)


@asynccontextmanager
async def _real_station(subject: Subject) -> AsyncIterator[live.Measure]:
    with daemon_or_none(subject.station_file, subject.state_dir) as daemon:
        if daemon and not daemon.has_this_state_dir:
            raise UsageError(f"the station is running {daemon.sign}; give its --state-dir, and be its user")
        if daemon:
            print("The station is running. Have the PLC ask once for each line.", file=sys.stderr)
            yield live.from_daemon(subject.state_dir, subject.recipe)
            return
        if not has_software_trigger(subject.settings.inspections[subject.recipe.inspection]):
            raise UsageError("with a hardware trigger the PLC must ask: start `cellctl run` first")
        settings = live.only_the_device(subject.settings, subject.recipe)
        keyboard = Worker("keyboard", limit_s=None)
        async with live.own_station(partial(Station, settings), partial(_ask_for_part, keyboard)) as measure:
            yield measure


async def _ask_for_part(keyboard: Worker, _turn: live.Turn) -> None:
    if sys.stdin.isatty():
        # An Enter too many would have the last part measured as this one.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    print("put it in place and press Enter ", end="", file=sys.stderr, flush=True)
    # Unbuffered, since a thread that waits in sys.stdin keeps Python from ending cleanly.
    if not await keyboard.run(FileIO(sys.stdin.fileno(), closefd=False).readline):
        raise CellctlError("the input ended before the study did")


@asynccontextmanager
async def _simulators(subject: Subject, figure: str, of_master: Readings) -> AsyncIterator[live.Measure]:
    from cellctl.cli.simulated.devices import simulate
    from cellctl.cli.simulated.parts import specimen
    from simulators.rig.plan import Scenario

    settings = live.only_the_device(subject.settings, subject.recipe)
    async with simulate(settings, Scenario(mishaps=False), free_ports=True) as simulation:

        async def put_in_place(turn: live.Turn) -> None:
            part = replace(specimen(settings, subject.recipe, turn.part), is_fixed="offset" in figure)
            truth = await simulation.rig.present(subject.recipe.inspection, part)
            if not turn.part:
                of_master.true_value = truth.figures.get(figure)

        async with live.own_station(simulation.station, put_in_place) as measure:
            yield measure
