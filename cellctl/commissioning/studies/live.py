"""Readings from the station itself, one part after another."""

import asyncio
import random
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from cellctl.cell.messages import Request
from cellctl.commissioning.studies.readings import Reading, Readings, usable
from cellctl.errors import CellctlError
from cellctl.records.history import last_id
from cellctl.records.journal import Record, reading, select_records
from cellctl.settings.plc import PlcSettings
from cellctl.settings.records import RecordSettings
from cellctl.settings.station import NamedRecipe, StationSettings
from cellctl.station import Station
from cellctl.verdicts import Reason

MOST_ATTEMPTS = 3
POLL_S = 0.05


class Turn(NamedTuple):
    part: int
    """0 is the master of a type 1 study."""
    operator: str = ""

    def __str__(self) -> str:
        what = f"part {self.part}" if self.part else "the master"
        return f"{what}, operator {self.operator}" if self.operator else what


Measure = Callable[[Turn], Awaitable[Record]]


def crossed_turns(parts: int, operators: int, trials: int) -> Iterator[Turn]:
    """Each round has the parts in another order, so that a drift is not taken for a difference of parts."""
    shuffler = random.Random(0)
    for _ in range(trials):
        for operator in range(operators):
            for part in shuffler.sample(range(1, parts + 1), parts):
                yield Turn(part, chr(ord("A") + operator) if operators > 1 else "")


async def take_readings(measure: Measure, turns: Sequence[Turn], figure: str, readings: Readings) -> None:
    """Adds to `readings`, so that an interrupted study keeps what it has."""
    for number, turn in enumerate(turns, 1):
        for _ in range(MOST_ATTEMPTS):
            print(f"{number}/{len(turns)} {turn}: ", end="", file=sys.stderr, flush=True)
            record = await measure(turn)
            if (value := usable(record.get(figure), record["verdict"])) is not None:
                break
            readings.retakes.append(record["reason"])
            print(f"{record['reason']}: {record['detail']}", file=sys.stderr)
        else:
            advice = Reason(record["reason_code"]).advice
            raise CellctlError(f"{turn} gave no reading in {MOST_ATTEMPTS} attempts. {advice}")
        print(f"{value:.4f}", file=sys.stderr)
        readings.taken.append(Reading(str(turn.part or "master"), turn.operator, value))
        readings.note_origin({"device": record["device"], **record["versions"]})
        readings.simulated |= record["simulated"]


def from_daemon(state_dir: Path, recipe: NamedRecipe) -> Measure:
    """The PLC asks as in production; each next result of the recipe is a reading."""
    with reading(state_dir) as journal:
        seen_id = last_id(journal)

    async def measure(_turn: Turn) -> Record:
        nonlocal seen_id
        while True:
            with reading(state_dir) as journal:
                record = next(select_records(journal, "WHERE id > ? ORDER BY id LIMIT 1", seen_id), None)
            if record is None:
                await asyncio.sleep(POLL_S)
                continue
            seen_id = record["id"]
            if record["recipe"] == recipe.name and not record["request"].get("master_check"):
                return record

    return measure


def only_the_device(settings: StationSettings, recipe: NamedRecipe) -> StationSettings:
    """No PLC, press, page or uplink hears of a study."""
    inspection = settings.inspections[recipe.inspection]
    inspection = inspection.model_copy(update={"recipes": {recipe.name: recipe.settings}})
    return StationSettings.model_construct(
        version=settings.version,
        name=settings.name,
        inspections={recipe.inspection: inspection},
        plc=PlcSettings(),
        records=RecordSettings(keep_one_pass_in=0),
    )


@asynccontextmanager
async def own_station(
    make: Callable[[Path], Station], put_in_place: Callable[[Turn], Awaitable[object]]
) -> AsyncIterator[Measure]:
    """The daemon's own cycle, with records that are thrown away afterwards."""
    with tempfile.TemporaryDirectory(prefix="cellctl-gauge-") as folder:
        station = make(Path(folder))

        async def measure(turn: Turn) -> Record:
            await put_in_place(turn)
            await _until_ready(station)
            result = await station.cell.run_own_job(Request(user="gauge study"))
            if result.record_id is None:
                raise CellctlError(f"{folder}: the reading could not be recorded; is that disk full?")
            with reading(station.state_dir) as journal:
                return next(select_records(journal, "WHERE id = ?", result.record_id))

        async with station.running():
            await _until_ready(station)
            yield measure


async def _until_ready(station: Station) -> None:
    while condition := station.conditions.first:
        if condition.reason is not Reason.STARTING:
            raise CellctlError(f"{condition}; `cellctl doctor` says more")
        await asyncio.sleep(POLL_S)
