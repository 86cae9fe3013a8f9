"""From a scan to a verdict: geometry, the network and the sensor's own measurements together."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from cellctl.allocator import keep_freed_memory
from cellctl.forming.checks.cracks import second_look
from cellctl.forming.checks.defects import NOTED_FROM, Defect, DefectKind
from cellctl.forming.checks.geometry import Geometry, examine, steady_deviation_mm
from cellctl.forming.comparing.comparator import Comparator
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.errors import Unjudgeable
from cellctl.forming.height_map import HeightMap
from cellctl.forming.network.classifier import Classification, Classifier
from cellctl.forming.reference import Reference, load_reference
from cellctl.settings.forming import FormingInspection, FormingRecipe, Judging, SensorMeasurement
from cellctl.verdicts import Reason, Verdict

_MOST_DEFECTS = 8
_CONFIRMS_FROM_SCORE = 0.9


class Measurement(Protocol):
    @property
    def value(self) -> float | None: ...
    @property
    def passed(self) -> bool: ...


@dataclass(frozen=True)
class Evidence:
    geometry: Geometry
    classification: Classification


@dataclass(frozen=True)
class Judgement:
    """Figures are NaN where the scan could not be compared."""

    reason: Reason
    detail: str
    scan: HeightMap = field(repr=False)
    score: float = math.nan
    """The network's probability of "defective"."""
    defects: tuple[Defect, ...] = ()
    """Worst first, in the scan's frame."""
    depth_mm: float = math.nan
    largest_deviation_mm: float = math.nan
    valid_share: float = math.nan
    evidence: Evidence | None = field(default=None, repr=False)

    def in_words(self) -> list[str]:
        """A line for each defect or for the reason, and one of figures."""
        lines = [
            f"{number}. {defect.kind}: {defect.description}, at x {defect.x_mm:.1f}, y {defect.y_mm:.1f} mm"
            for number, defect in enumerate(self.defects, 1)
        ]
        if self.detail and not lines:
            lines.append(f"{self.reason}: {self.detail}")
        if self.evidence:
            lines.append(
                f"depth {self.depth_mm:.2f} mm, largest deviation {self.largest_deviation_mm:.2f} mm, "
                f"{self.valid_share:.0%} of points valid, network score {self.score:.2f}"
            )
        return lines


class PartJudge:
    """One part, judged one way. Not thread-safe."""

    def __init__(self, reference: Reference, judging: Judging, classifier: Classifier) -> None:
        keep_freed_memory()
        self.reference = reference
        self._classifier, self._network = classifier, judging.network
        set_limits = judging.limits.model_dump(exclude_none=True, exclude={"min_valid_share"})
        self._limits = replace(reference.limits, **set_limits)
        self._may_confirm = not set_limits.keys() & {"crack_depth_mm", "crack_length_mm"}
        self._comparator = Comparator(reference, judging.masks, judging.limits.min_valid_share)

    def warm_up(self) -> None:
        """Judge the nominal part with a crack drawn in, which runs every compiled kernel."""
        nominal = self.reference.nominal_on_part()
        z_mm = np.nan_to_num(nominal.z_mm, nan=float(np.nanmin(nominal.z_mm)) - 3)
        z_mm[::97, ::2] -= 0.5
        z_mm[:, ::101] = np.nan
        self.judge(replace(nominal, z_mm=np.pad(z_mm, 30, mode="edge")))
        HeightMap.from_sensor_grid(np.zeros((2, 2), np.int16), (1, 1, 1), (0, 0, 0))
        for points in np.indices((4, 4, 1)).reshape(3, -1).T, np.random.default_rng(0).random((16, 3)):
            HeightMap.from_points(points.astype(np.float32))

    def judge(self, scan: HeightMap) -> Judgement:
        try:
            comparison = self._comparator.compare(scan)
        except Unjudgeable as error:
            return Judgement(error.reason, str(error), scan)
        with ThreadPoolExecutor(1) as beside:
            classification = beside.submit(self._classifier.classify, comparison)
            evidence = Evidence(examine(comparison, self._limits), classification.result())
        defects = tuple(_in_scan_frame(comparison, defect) for defect in self._defects(comparison, evidence))
        reason, detail = Reason.OK, ""
        if defects:
            reason, detail = defects[0].kind.reason, defects[0].description
        elif spot := evidence.geometry.blind_spot:
            x_mm, y_mm = comparison.pose.to_scan(spot.x_mm, spot.y_mm)
            reason = Reason.TOO_FEW_POINTS
            detail = f"a hole in the data, {spot.across_mm:.0f} mm across, at x {x_mm:.1f}, y {y_mm:.1f} mm"
        return Judgement(
            reason,
            detail,
            scan,
            evidence.classification.score,
            defects,
            comparison.part.depth_mm + evidence.geometry.whole.too_deep_mm,
            float(np.abs(steady_deviation_mm(evidence.geometry)).max()),
            comparison.valid_share,
            evidence,
        )

    def _defects(self, comparison: Comparison, evidence: Evidence) -> list[Defect]:
        """The network can make a faint crack count, but never clears a part that is out of tolerance."""
        opinion = evidence.classification
        defects = [found for found in evidence.geometry.findings if found.severity > 1]
        if defects or self._network == "report" or not opinion.defective:
            return defects[:_MOST_DEFECTS]
        x_mm, y_mm = comparison.pose.to_part(opinion.x_mm, opinion.y_mm)
        if opinion.score >= _CONFIRMS_FROM_SCORE and self._may_confirm:
            crack = second_look(comparison, self._limits, x_mm, y_mm)
            if crack.severity >= NOTED_FROM:
                return [crack]
        if self._network != "decide":
            return []
        words = "the network finds this place defective"
        return [Defect(DefectKind.ANOMALY, x_mm, y_mm, 0.0, 0.0, 1.0, words)]


def _in_scan_frame(comparison: Comparison, defect: Defect) -> Defect:
    x_mm, y_mm = comparison.pose.to_scan(defect.x_mm, defect.y_mm)
    return replace(defect, x_mm=float(x_mm), y_mm=float(y_mm))


def _measurement_fault(
    wanted: Sequence[SensorMeasurement], measurements: Mapping[int, Measurement]
) -> tuple[Reason, str] | None:
    """One that failed outweighs one that is missing."""
    missing = None
    for check in wanted:
        measured = measurements.get(check.id)
        if measured is None or measured.value is None:
            missing = missing or (Reason.NO_MEASUREMENT, f"measurement {check.id} is missing or invalid")
            continue
        low = -math.inf if check.min is None else check.min
        high = math.inf if check.max is None else check.max
        has_bounds = check.min is not None or check.max is not None
        if not (low <= measured.value <= high if has_bounds else measured.passed):
            return Reason.SENSOR_MEASUREMENT, f"measurement {check.id} is {measured.value:g}"
    return missing


class FormingJudge:
    """All the recipes of one inspection. Not thread-safe."""

    def __init__(self, inspection: FormingInspection) -> None:
        self._classifier = Classifier(inspection.model)
        recipes = inspection.recipes.values()
        references = {path: load_reference(path) for path in {recipe.reference for recipe in recipes}}
        self._judges = {
            recipe.number: PartJudge(references[recipe.reference], recipe, self._classifier)
            for recipe in recipes
        }

    def warm_up(self) -> None:
        for judge in self._judges.values():
            judge.warm_up()

    def versions(self, recipe: FormingRecipe) -> dict[str, str]:
        return {"model": self._classifier.version, "reference": self._judges[recipe.number].reference.version}

    def judge(
        self, scan: HeightMap, recipe: FormingRecipe, measurements: Mapping[int, Measurement]
    ) -> Judgement:
        judgement = self._judges[recipe.number].judge(scan)
        fault = _measurement_fault(recipe.measurements, measurements)
        if fault and judgement.reason.verdict is Verdict.PASS:
            return replace(judgement, reason=fault[0], detail=fault[1])
        return judgement
