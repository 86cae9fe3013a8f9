"""One request on its way through the cycle."""

import asyncio
import time
from collections.abc import Callable
from enum import Enum, auto

from cellctl.cell.afterwards import Afterwards
from cellctl.cell.messages import Request, Result
from cellctl.verdicts import Reason


class Step(Enum):
    ARMED = auto()
    ACQUIRED = auto()
    INSPECTED = auto()
    """Its finding is ready to be recorded."""
    DONE = auto()


class Job:
    def __init__(self, request: Request, refusal: Reason | None = None) -> None:
        self.request = request
        self.refusal = refusal
        self.started = time.monotonic()
        self.extra_s = 0.0
        """How much later than the recipe's its deadline is, because it waits for the operator."""
        self.reached: dict[Step, float] = {}
        self.result: Result | None = None
        """Recorded, and set at `Step.DONE`."""
        self.published = asyncio.Event()
        self.afterwards = Afterwards(request.job_id or request.request_id)
        self.done = asyncio.Event()
        """Set once all who follow its record have been told too."""
        self.stopped: asyncio.Future[Reason] = asyncio.get_running_loop().create_future()
        self.abandoned = False
        """Nobody waits for the answer any more, so it is recorded and never published."""
        self._watchers: list[Callable[[Step], None]] = []

    @property
    def stage(self) -> str:
        if Step.ACQUIRED in self.reached:
            return "the data were being inspected"
        return "no frame or scan came" if Step.ARMED in self.reached else "the device was not armed"

    def due(self, allowed_s: float) -> float:
        """On the monotonic clock."""
        return self.started + allowed_s + self.extra_s

    def watch(self, watcher: Callable[[Step], None]) -> None:
        self._watchers.append(watcher)

    def reach(self, step: Step) -> None:
        if step not in self.reached:
            self.reached[step] = time.monotonic()
            for watcher in self._watchers:
                watcher(step)
        if step is Step.DONE:
            self.published.set()
            self.afterwards.add(self.done.set)
            # Watchers refer back to the job, which would keep its frame or scan until a full collection.
            self._watchers.clear()

    def stop(self, reason: Reason) -> None:
        """End the inspection now, if it still runs, with an `invalid` result."""
        if not self.stopped.done():
            self.stopped.set_result(reason)

    def abandon(self, reason: Reason) -> None:
        if self.result is None:
            self.abandoned = True
            self.stop(reason)
