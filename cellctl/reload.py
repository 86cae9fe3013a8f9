"""Takes new recipes, models, references and calibrations into a running station, between two jobs."""

import asyncio
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import structlog

from cellctl.cell.cell import Cell
from cellctl.errors import CellctlError
from cellctl.plc.checks import load_checked_station
from cellctl.settings.problems import StationFileError
from cellctl.settings.station import StationSettings
from cellctl.station import Station
from cellctl.worker import Worker

log = structlog.get_logger()

_RELOADED_OF_AN_INSPECTION = frozenset({"recipes", "model", "calibration", "mm_per_px"})


class Reloader:
    def __init__(self, station: Station, file: Path, as_started: StationSettings) -> None:
        """`as_started` is what the file said; a simulated station runs with other addresses."""
        self.problem = ""
        """Why the last reload was refused, if it was."""
        self._station = station
        self._file = file
        self._as_started = as_started

    async def run(self, wanted: asyncio.Event) -> None:
        worker = Worker("reload")
        try:
            while await wanted.wait():
                wanted.clear()
                await self._reload(worker)
        finally:
            worker.close()

    async def _reload(self, worker: Worker) -> None:
        """All or nothing. Files are read and models warmed while the old ones go on answering."""
        try:
            settings, changes = await worker.run(self._prepare)
        except Exception as error:  # Whatever the files hold, the station goes on.
            self.problem = str(error) or type(error).__name__
            is_expected = isinstance(error, CellctlError | StationFileError | OSError)
            log.error("not reloaded; the old settings stay", cause=self.problem, exc_info=not is_expected)
            return
        await _between_jobs(self._station.cell)
        for change in changes:
            change()
        self._station.take_settings(settings)
        self.problem = ""
        log.info("reloaded", recipes=[recipe.name for recipe in settings.recipes()])

    def _prepare(self) -> tuple[StationSettings, list[Callable[[], None]]]:
        new = load_checked_station(self._file)
        if keys := list(_needing_a_restart(self._as_started, new)):
            raise CellctlError(f"{self._file}: changing {', '.join(keys)} needs a restart")
        settings = _reloaded(self._station.settings, new)
        return settings, [
            self._station.inspectors[name].prepare(inspection)
            for name, inspection in settings.inspections.items()
        ]


def _needing_a_restart(old: StationSettings, new: StationSettings) -> Iterator[str]:
    yield from _differing(dict(old), dict(new), but=frozenset({"inspections", "default_recipe"}))
    for name in sorted(old.inspections.keys() | new.inspections.keys()):
        before, after = old.inspections.get(name), new.inspections.get(name)
        if before and after and before.kind == after.kind:
            keys = _differing(dict(before), dict(after), but=_RELOADED_OF_AN_INSPECTION)
            yield from (f"inspections.{name}.{key}" for key in keys)
        else:
            yield f"inspections.{name}"


def _differing(old: dict[str, Any], new: dict[str, Any], but: frozenset[str]) -> list[str]:
    """As text, because order counts too: it sets the addresses of tags, and when features are written."""
    return [key for key in old if key not in but and repr(old[key]) != repr(new[key])]


def _reloaded(running: StationSettings, new: StationSettings) -> StationSettings:
    inspections = {
        name: running.inspections[name].model_copy(
            update={key: value for key, value in inspection if key in _RELOADED_OF_AN_INSPECTION}
        )
        for name, inspection in new.inspections.items()
    }
    return running.model_copy(update={"inspections": inspections, "default_recipe": new.default_recipe})


async def _between_jobs(cell: Cell) -> None:
    if cell.job:
        log.info("new settings wait for the request under way")
    while cell.job:
        await cell.job.published.wait()
    cell.follow_up_now()
