"""One job from request to recorded result: acquire, inspect, record."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Protocol

import structlog

from cellctl.cell.acquisition import NoDataError
from cellctl.cell.conditions import Conditions
from cellctl.cell.job import Job, Step
from cellctl.cell.master.comparison import compared_with_master
from cellctl.cell.messages import Finding, Result
from cellctl.cell.record import make_record
from cellctl.cell.recorder import Recorder
from cellctl.cell.supervision import Supervisor
from cellctl.settings.base import Recipe
from cellctl.settings.station import Inspection, NamedRecipe, StationSettings
from cellctl.verdicts import Reason, Verdict
from cellctl.versions import content_version, software_version

log = structlog.get_logger()

DEFAULT_DEADLINE_MS = Recipe.model_fields["deadline_ms"].default
RECORDING_SHARE = 0.25
LONGEST_RECORDING_S = 0.5


@dataclass(frozen=True)
class _Budget:
    """How a deadline is spent. Its end is kept back, so that a time-out too is answered in time."""

    allowed_s: float

    @property
    def finding_s(self) -> float:
        return self.allowed_s - self._kept_s

    @property
    def cancelling_s(self) -> float:
        return 0.1 * self._kept_s

    def writing_s(self, job: Job) -> float:
        """Until `cannot_record` has to leave. If the process was held up, its answer still needs a record."""
        publishing_s = 0.3 * self._kept_s
        return max(job.due(self.allowed_s) - publishing_s - time.monotonic(), 0.5 * self._kept_s)

    @property
    def _kept_s(self) -> float:
        return min(self.allowed_s * RECORDING_SHARE, LONGEST_RECORDING_S)


class Inspector(Protocol):
    supervisor: Supervisor

    def warm_up(self) -> None:
        """Blocks until no request would have to wait for a compiler."""

    def prepare(self, settings: Inspection) -> Callable[[], None]:
        """Blocks to load and warm what these settings name. Call the result between jobs to use them."""

    async def inspect(self, job: Job, named: NamedRecipe, timeout_s: float) -> Finding:
        """Take data after `Step.ARMED`, reach `Step.ACQUIRED`, and judge them. May be cancelled."""


class Cycle:
    def __init__(
        self,
        settings: StationSettings,
        inspectors: Mapping[str, Inspector],
        recorder: Recorder,
        conditions: Conditions,
        simulated: bool,
    ) -> None:
        self._inspectors = inspectors
        self._recorder = recorder
        self._conditions = conditions
        self._simulated = simulated
        self._software_version = software_version()
        self.take_settings(settings)

    def take_settings(self, settings: StationSettings) -> None:
        self.settings = settings
        self._recipe_versions = {
            recipe.settings.number: content_version(recipe.settings.model_dump_json().encode())
            for recipe in settings.recipes()
        }

    async def serve(self, job: Job) -> Result:
        recipe = self.settings.recipe(job.request.recipe)
        budget = _Budget((recipe.settings.deadline_ms if recipe else DEFAULT_DEADLINE_MS) / 1000)
        context = self._context(recipe)
        finding = await self._find(job, recipe, budget)
        job.reach(Step.INSPECTED)
        if job.stopped.done():
            finding = Finding(job.stopped.result(), evidence=finding.evidence)
        finding = replace(finding, detail=finding.detail or finding.reason.meaning)
        finding = compared_with_master(finding, job.request, self.settings)

        finished, due = datetime.now(UTC), job.due(budget.allowed_s)
        record_id = await self._recorder.commit(
            job,
            make_record(job, finding, finished, context),
            finding,
            timeout_s=budget.writing_s(job),
            void_after=math.inf if finding.reason.verdict is Verdict.INVALID else due,
        )
        if record_id is None:
            finding = Finding(Reason.CANNOT_RECORD, Reason.CANNOT_RECORD.meaning)
        job.afterwards.add(_log_result, job, finding, due, time.monotonic())
        return Result(
            job.request, finding, finished, recipe.name if recipe else "", record_id, self._simulated
        )

    async def _find(self, job: Job, recipe: NamedRecipe | None, budget: _Budget) -> Finding:
        if job.refusal:
            causes = [c for c in self._conditions.active.values() if c.reason is job.refusal]
            return Finding(job.refusal, "; ".join(map(str, causes)))
        if (master := job.request.master_check) and self.settings.master_name(master) is None:
            return Finding(Reason.UNKNOWN_MASTER, f"no master has the number {master}")
        if recipe is None:
            return Finding(Reason.UNKNOWN_RECIPE, f"no recipe has the number {job.request.recipe}")
        return await self._inspect_in_time(job, recipe, budget)

    async def _inspect_in_time(self, job: Job, recipe: NamedRecipe, budget: _Budget) -> Finding:
        inspecting = asyncio.create_task(self._inspect(job, recipe, budget.finding_s))
        ends: list[asyncio.Future[Any]] = [inspecting, job.stopped]
        # A loop, because a call for the operator moves the deadline.
        while (left_s := job.due(budget.finding_s) - time.monotonic()) > 0 and not any(
            e.done() for e in ends
        ):
            await asyncio.wait(ends, timeout=left_s, return_when=asyncio.FIRST_COMPLETED)
        too_late = Finding(Reason.DEADLINE, f"no result within {recipe.settings.deadline_ms} ms; {job.stage}")
        if not inspecting.done():
            inspecting.cancel()
            await asyncio.wait([inspecting], timeout=budget.cancelling_s)
            return too_late
        finding = inspecting.result()
        if left_s > 0 or finding.reason.verdict is Verdict.INVALID:
            return finding
        return replace(too_late, evidence=finding.evidence)

    async def _inspect(self, job: Job, recipe: NamedRecipe, timeout_s: float) -> Finding:
        try:
            return await self._inspectors[recipe.inspection].inspect(job, recipe, timeout_s)
        except NoDataError as error:
            return Finding(error.reason, str(error))
        except Exception as error:
            log.exception("the inspection failed", request_id=job.request.request_id)
            return Finding(Reason.INTERNAL_ERROR, f"{type(error).__name__}: {error}")

    def _context(self, recipe: NamedRecipe | None) -> dict[str, Any]:
        versions = {"software": self._software_version}
        if recipe:
            versions["recipe"] = self._recipe_versions[recipe.settings.number]
        return {
            "station": self.settings.name,
            "kind": self.settings.inspections[recipe.inspection].kind if recipe else None,
            "inspection": recipe.inspection if recipe else None,
            "recipe": recipe.name if recipe else None,
            "simulated": self._simulated,
            "versions": versions,
        }


def _log_result(job: Job, finding: Finding, due: float, now: float) -> None:
    log.info(
        "result",
        request=job.request.job_id or job.request.request_id,
        verdict=str(finding.reason.verdict),
        reason=str(finding.reason),
        **({} if finding.reason is Reason.OK else {"detail": finding.detail}),
        ms=round((now - job.started) * 1000, 1),
        **({"late_ms": round((now - due) * 1000, 1)} if now > due else {}),
    )
