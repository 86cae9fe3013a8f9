"""Follows the press: collects its strokes, remembers them, and finds the one that made a part."""

import asyncio
import dataclasses
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cellctl.cell.tracking.tracker import PartTracker, Sighting
from cellctl.process.assessment import Assessment, Assessor
from cellctl.process.curve_buffer import BufferFetcher
from cellctl.process.cutting import StrokeCutter
from cellctl.process.samples import Samples
from cellctl.process.source import SourcePoller
from cellctl.process.store import ProcessStore
from cellctl.process.strokes import Stroke
from cellctl.settings.process import RecipeProcess
from cellctl.settings.telemetry import TelemetrySettings

_LONGEST_WAIT_S = 0.3
# Zones read later than this after a stroke's end no longer say how warm the tool was.
_ZONES_HOLD_S = 2.0


class PressFollower:
    def __init__(
        self,
        settings: TelemetrySettings,
        state_dir: Path,
        poller: SourcePoller,
        good_values: Mapping[str, float],
    ) -> None:
        assert settings.press is not None
        press = settings.press
        self.poller = poller
        self._zones = settings.zones
        self._good_values = good_values
        self._tracker = PartTracker(press, settings.conveyor)
        self._history = self._tracker.history
        self._store = ProcessStore(state_dir, press.remembered_strokes)
        strokes, lessons = self._store.load()
        self._history.restore(strokes, time.monotonic(), time.time())
        self.assessor = Assessor(settings.zones, lessons, self._store.add_lesson)
        self._news = asyncio.Event()
        self._collector: BufferFetcher | StrokeCutter
        if press.buffer:
            identity = {name: settings.tags[name] for name in (press.counter, press.serial) if name}
            self._collector = BufferFetcher(press, identity, poller.reader, self._history, self._keep)
        else:
            self._collector = StrokeCutter(press, self._history, self._keep)

    @property
    def problem(self) -> str:
        return self._collector.problem if isinstance(self._collector, BufferFetcher) else ""

    async def run(self) -> None:
        try:
            if isinstance(self._collector, BufferFetcher):
                await self._collector.run()
            else:
                await asyncio.Event().wait()
        finally:
            await self._store.close()

    def take(self, samples: Samples) -> None:
        if samples.source == self.poller.name:
            self._collector.take(samples)
            self._news.set()

    async def assess(self, name: str, recipe: RecipeProcess, sighting: Sighting) -> Assessment:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_S):
                while not self.poller.outage and self._tracker.needs_news(sighting):
                    self._news.clear()
                    await self._news.wait()
        return self.assessor.assess(name, recipe, self._tracker.pair(sighting), sighting.scan)

    def _keep(self, stroke: Stroke, latest: float) -> None:
        known = self._good_values if latest - self._history.watched_until <= _ZONES_HOLD_S else {}
        zones_c = {name: known.get(zone.temperature) for name, zone in self._zones.items()}
        stroke = dataclasses.replace(stroke, zones_c=zones_c)
        self._history.made(stroke, latest)
        self._store.add_stroke(stroke)
        self._news.set()
