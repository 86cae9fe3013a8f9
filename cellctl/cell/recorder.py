"""Commits results before they are published, and keeps the cell unready while it cannot."""

import asyncio
import math
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog

from cellctl.cell.conditions import Conditions
from cellctl.cell.job import Job
from cellctl.cell.messages import Finding
from cellctl.records.journal import Journal, Record
from cellctl.records.pictures import PictureStore
from cellctl.settings.records import RecordSettings
from cellctl.verdicts import Reason
from cellctl.worker import Worker

log = structlog.get_logger()

SOURCE = "records"
PICTURES = "pictures"
RETRY_S = 0.5
MAX_WAITING_PICTURES = 8
RESULTS_PER_CHECKPOINT = 16
LONGEST_COMMIT_S = 30.0
LONGEST_SAVE_S = 60.0
CLOSING_S = 2.5


class Recorder:
    def __init__(self, state_dir: Path, settings: RecordSettings, conditions: Conditions) -> None:
        self.settings = settings
        self.pictures_lost = 0
        self._conditions = conditions
        self._journal = Journal(state_dir)
        self._pictures = PictureStore(state_dir, settings)
        self._journal_worker = Worker("journal", LONGEST_COMMIT_S)
        # Packing a full-size scan takes about as long as the sensor does to make the next.
        self._picture_workers = [Worker(PICTURES, LONGEST_SAVE_S) for _ in range(2)]
        for worker in self._picture_workers:
            worker.give_way()
        self._waiting_pictures: dict[asyncio.Future[None], Worker] = {}
        self._passes = 0
        self._watchers: list[Callable[[Record, Finding], None]] = []
        self._in_doubt = asyncio.Event()
        self._in_doubt.set()
        conditions.set(SOURCE, Reason.STARTING)

    def watch(self, watcher: Callable[[Record, Finding], None]) -> None:
        """Be told of each record once it is final."""
        self._watchers.append(watcher)

    async def run(self) -> None:
        while await self._in_doubt.wait():
            try:
                await self._journal_worker.run(self._journal.probe)
            except (sqlite3.Error, OSError) as error:
                self._cannot_record(str(error))
                with suppress(OSError):
                    await self._freest_picture_worker().run(self._pictures.prune)
                await asyncio.sleep(RETRY_S)
            else:
                self._in_doubt.clear()
                self._conditions.clear(SOURCE)

    async def commit(
        self, job: Job, record: Record, finding: Finding, timeout_s: float, void_after: float = math.inf
    ) -> int | None:
        """The record's id, or None if it is not safely on disk in time.

        A process that was held up wakes to find it written. `void_after` (monotonic) bounds that as well.
        """
        appending = self._journal_worker.run(self._journal.append, record)
        await asyncio.wait([appending], timeout=timeout_s)
        if not appending.done() or time.monotonic() > void_after:
            appending.add_done_callback(self._disown)
            self._cannot_record(f"a result was not written within {timeout_s * 1000:.0f} ms")
            return None
        if error := appending.exception():
            self._cannot_record(str(error))
            return None
        published = not job.abandoned
        if record["published"] and not published:
            self._disown(appending)
        final = {"id": appending.result(), **record, "published": published}
        job.afterwards.add(self._follow_up, final, finding)
        for watcher in self._watchers:
            job.afterwards.add(watcher, final, finding)
        return appending.result()

    async def close(self) -> None:
        closing = self._journal_worker.run(self._journal.close)
        await asyncio.wait([closing, *self._waiting_pictures], timeout=CLOSING_S)
        if unwritten := sum(not saving.done() for saving in self._waiting_pictures):
            log.warning("stopping before all pictures are written", results=unwritten)
        for worker in (self._journal_worker, *self._picture_workers):
            worker.close()

    def _freest_picture_worker(self) -> Worker:
        return min(self._picture_workers, key=list(self._waiting_pictures.values()).count)

    def _cannot_record(self, detail: str) -> None:
        self._conditions.set(SOURCE, Reason.CANNOT_RECORD, detail)
        self._in_doubt.set()

    def _disown(self, appended: asyncio.Future[int]) -> None:
        if not appended.exception():
            marking = self._journal_worker.run(self._journal.mark_unpublished, appended.result())
            marking.add_done_callback(self._marked)

    def _marked(self, marking: asyncio.Future[None]) -> None:
        if error := marking.exception():
            self._cannot_record(str(error))

    def _follow_up(self, record: Record, finding: Finding) -> None:
        if finding.evidence and self._worth_keeping(finding):
            self._keep_pictures(record, finding)
        if record["id"] % RESULTS_PER_CHECKPOINT == 0:
            self._journal_worker.run(self._journal.checkpoint)

    def _worth_keeping(self, finding: Finding) -> bool:
        if finding.reason is not Reason.OK:
            return True
        self._passes += 1
        period = self.settings.keep_one_pass_in
        return bool(period) and (self._passes - 1) % period == 0 and len(self._waiting_pictures) < 2

    def _keep_pictures(self, record: Record, finding: Finding) -> None:
        worker = self._freest_picture_worker()
        saving = worker.run(self._pictures.save, record["verdict"], record["uid"], finding.evidence)
        self._waiting_pictures[saving] = worker
        saving.add_done_callback(self._pictures_saved)
        # A reject's picture is evidence: the cell waits for the disk sooner than drop one.
        if len(self._waiting_pictures) >= MAX_WAITING_PICTURES:
            self._conditions.set(PICTURES, Reason.BUSY, "they come faster than the disk takes them")

    def _pictures_saved(self, saving: asyncio.Future[None]) -> None:
        del self._waiting_pictures[saving]
        self._conditions.clear(PICTURES)
        if error := saving.exception():
            self._lose_pictures(str(error))

    def _lose_pictures(self, cause: str) -> None:
        self.pictures_lost += 1
        if self.pictures_lost.bit_count() == 1:
            log.warning("pictures were not kept", cause=cause, so_far=self.pictures_lost)
