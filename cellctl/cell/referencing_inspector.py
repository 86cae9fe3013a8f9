"""A referencing job: a frame from the camera, measured in the worker."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from cellctl.cell.acquisition import ACQUISITION_SHARE, device_faults_as_reasons
from cellctl.cell.job import Job, Step
from cellctl.cell.manual.desk import DOUBTS, Call, OperatorDesk
from cellctl.cell.manual.measuring import DoubtfulFrame
from cellctl.cell.messages import Finding, Request
from cellctl.cell.supervision import Supervisor
from cellctl.referencing.images import Image, write_png
from cellctl.referencing.inspect import Referencer, ReferencingOutcome
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import ReferencingRecipe
from cellctl.settings.station import Inspection, NamedRecipe
from cellctl.verdicts import Reason
from cellctl.worker import Worker
from drivers.camera.camera import Camera

FRAME_FILE = "frame.png"
_FIGURES = ("offset_x_mm", "offset_y_mm", "diameter_mm", "uncertainty_mm", "score")


@dataclass(frozen=True)
class FrameEvidence:
    pixels: Image

    def __call__(self, file: Path) -> None:
        write_png(file, self.pixels)


def frame_of(finding: Finding) -> Image | None:
    evidence = finding.evidence.get(FRAME_FILE)
    return evidence.pixels if isinstance(evidence, FrameEvidence) else None


class ReferencingInspector:
    def __init__(
        self,
        referencer: Referencer,
        camera: Camera,
        supervisor: Supervisor,
        worker: Worker,
        desk: OperatorDesk | None = None,
    ) -> None:
        self.referencer = referencer
        self.camera = camera
        self.supervisor = supervisor
        self._worker = worker
        self._desk = desk

    def warm_up(self) -> None:
        self.referencer.warm_up()

    def prepare(self, settings: Inspection) -> Callable[[], None]:
        assert settings.kind == "referencing"
        referencer = Referencer(settings)
        referencer.warm_up()
        return partial(setattr, self, "referencer", referencer)

    async def inspect(self, job: Job, named: NamedRecipe, timeout_s: float) -> Finding:
        assert isinstance(named.settings, ReferencingRecipe)
        try:
            recipe = as_requested(named.settings, job.request)
        except ValueError as error:
            return Finding(Reason.BAD_PARAMETER, str(error))
        with device_faults_as_reasons(self.supervisor):
            frame = await self.camera.acquire(partial(job.reach, Step.ARMED), timeout_s * ACQUISITION_SHARE)
        inspecting = self._worker.run(self.referencer.inspect, frame.pixels, recipe, self.camera.serial)
        job.reach(Step.ACQUIRED)
        outcome = await inspecting
        if self._desk and recipe.manual and outcome.reason in DOUBTS and job.request.is_for_production:
            mapping = self.referencer.mapping(frame.pixels, self.camera.serial)
            assert not isinstance(mapping, str)
            doubtful = DoubtfulFrame(frame.pixels, recipe, mapping, outcome)
            call = Call(job, named.name, doubtful, recipe.manual.deadline_ms / 1000)
            return await self._ask_operator(self._desk, call)
        return self.finding(outcome, frame.pixels)

    async def _ask_operator(self, desk: OperatorDesk, call: Call) -> Finding:
        """Unless an element is confirmed, the request keeps its own reason."""
        doubt, asked = call.frame.outcome, time.monotonic()
        decision = await desk.ask(call)
        operator: dict[str, Any] = {
            "name": decision and decision.operator,
            "doubt": doubt.reason,
            "waited_s": round(time.monotonic() - asked, 3),
        }
        if decision and (proposal := decision.proposal):
            finding = self.finding(proposal.outcome, call.frame.pixels)
            finding = replace(finding, figures={**finding.figures, "manual": 1})
            operator |= {"outcome": "referenced", "tap_px": proposal.tap[:2]}
            detail = "; ".join(filter(None, (f"referenced by {decision.operator}", finding.detail)))
        else:
            finding = self.finding(doubt, call.frame.pixels)
            operator["outcome"] = "declined" if decision else "unanswered"
            why = f"{decision.operator} found no reference" if decision else "no operator answered in time"
            detail = f"{doubt.detail}; {why}"
        return replace(finding, detail=detail, particulars={**finding.particulars, "operator": operator})

    def finding(self, outcome: ReferencingOutcome, pixels: Image) -> Finding:
        return frame_finding(self.referencer, outcome, pixels, self.camera.serial)


def frame_finding(referencer: Referencer, outcome: ReferencingOutcome, pixels: Image, serial: str) -> Finding:
    figures = {name: getattr(outcome, name) for name in _FIGURES}
    return Finding(
        outcome.reason,
        outcome.detail,
        {"element_class": outcome.element_class.code, **figures} if outcome.element_class else {},
        {
            "elements": [element.figures() for element in outcome.elements],
            "device": serial,
            "frame_px": pixels.shape[::-1],
        },
        referencer.versions,
        {FRAME_FILE: FrameEvidence(pixels)},
    )


def as_requested(recipe: ReferencingRecipe, request: Request) -> ReferencingRecipe:
    """The recipe with the request's own parameters, which must lie in the same ranges."""
    given = {
        "element_class": request.expected_class and ElementClass.from_code(request.expected_class),
        "diameter_mm": request.expected_diameter_mm,
        "search_x_mm": request.search_x_mm,
        "search_y_mm": request.search_y_mm,
        "search_radius_mm": request.search_radius_mm,
    }
    changes = {name: value for name, value in given.items() if value}
    try:
        return ReferencingRecipe.model_validate(dict(recipe) | changes) if changes else recipe
    except ValidationError as error:
        problems = (f"{e['loc'][0]} is {e['input']}: {e['msg']}" for e in error.errors())
        raise ValueError("; ".join(problems)) from None
