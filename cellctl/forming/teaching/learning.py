"""Learning a part from good scans, or from its CAD model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellctl.errors import CellctlError
from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.alignment import drawn_centre, flange_level
from cellctl.forming.aligning.pose import Pose
from cellctl.forming.aligning.segmentation import largest_piece, survey
from cellctl.forming.checks.geometry import examine
from cellctl.forming.checks.missing_points import unusually_missing
from cellctl.forming.comparing.comparator import Comparator
from cellctl.forming.comparing.comparison import Comparison, into_part_frame
from cellctl.forming.errors import Unjudgeable
from cellctl.forming.filters import filled, floats, gradient, local_max, opened
from cellctl.forming.height_map import HeightMap
from cellctl.forming.part_maps import ENOUGH_SCANS, PartMaps
from cellctl.forming.reference import Reference, TaughtLimits
from cellctl.forming.teaching.nominal_fit import CELL_MM, Sample, first_sketch, fit_nominal
from cellctl.forming.teaching.spread import principal_variations, with_default_spread, with_learnt_spread

_COARSEST_PITCH_MM = 1.0
_ODD_FROM_SEVERITY = 1.15
_SMALLEST_CAD_MM2 = 200.0


@dataclass(frozen=True)
class Teaching:
    reference: Reference
    warnings: tuple[str, ...]


def _surveyed(name: str, scan: HeightMap, usual_area_mm2: float | None = None) -> Sample:
    pitch_mm = max(scan.pitch_x_mm, scan.pitch_y_mm)
    if pitch_mm > _COARSEST_PITCH_MM:
        raise CellctlError(f"its points are {pitch_mm:.2f} mm apart; the most is {_COARSEST_PITCH_MM} mm")
    return Sample(name, scan, survey(scan, usual_area_mm2))


def _most_typical_first(samples: list[Sample]) -> list[Sample]:
    sizes = []
    for sample in samples:
        heights = sample.overview.heights.z_mm[sample.overview.silhouette]
        sizes.append([sample.overview.area_mm2, heights.std() + 0.1, np.ptp(heights) + 0.1])
    logs = np.log(np.array(sizes))
    oddness = np.minimum(np.abs(logs - logs[:, None]).sum(axis=2), 0.3).sum(axis=1)
    oddness += [0.1 * len(samples) * (each.overview.clipped and each.overview.on_belt) for each in samples]
    first = samples[int(oddness.argmin())]
    return [first, *(sample for sample in samples if sample is not first)]


class _Lesson:
    """The scans still trusted, and why the others are not."""

    def __init__(self, scans: Sequence[HeightMap], names: Sequence[str]) -> None:
        self.warnings: list[str] = []
        self.samples: list[Sample] = []
        for name, scan in zip(names, scans, strict=True):
            try:
                self.samples.append(_surveyed(name, scan))
            except CellctlError as error:
                self._warn(name, str(error))
        self._require_most_of(len(scans))
        self.samples = _most_typical_first(self.samples)
        self._drop_other_parts()
        self._require_most_of(len(scans))

    def _warn(self, name: str, why: str) -> None:
        self.warnings.append(f"{name} does not belong and was left out: {why}")

    def _require_most_of(self, count: int) -> None:
        if len(self.samples) <= count / 2:
            raise CellctlError(
                "\n".join(["most of the scans must show one and the same part", *self.warnings])
            )

    def _drop_other_parts(self) -> None:
        first, *others = self.samples
        if not others:
            return
        comparator = Comparator(
            fit_nominal([first], [sample.scan for sample in others])[0], min_valid_share=0.7
        )
        self.samples = [first]
        for sample in others:
            try:
                self.samples.append(replace(sample, overview=comparator.compare(sample.scan).overview))
            except Unjudgeable as error:
                self._warn(sample.name, f"beside {first.name}, {error}")

    def _compared(self, reference: Reference, poses: Sequence[Pose]) -> list[Comparison]:
        part = PartMaps(reference)
        everywhere = np.ones(part.shape, np.bool_)
        return [
            Comparison(sample.scan, sample.overview, part, pose, everywhere)
            for sample, pose in zip(self.samples, poses, strict=True)
        ]

    def _faults(self, reference: Reference, poses: Sequence[Pose]) -> list[tuple[float, int, str]]:
        """Severity, index and description for each scan that the others would fail, worst first."""
        if len(self.samples) >= ENOUGH_SCANS:
            reference = with_learnt_spread(self._compared(reference, poses), trimmed=len(self.samples) // 5)
        else:
            reference = with_default_spread(reference)
        faults = []
        for index, comparison in enumerate(self._compared(reference, poses)):
            findings = examine(comparison, reference.limits).findings
            # A named defect comes first, even if it is slight and an anomaly is not.
            if worst := next((found for found in findings if found.severity > _ODD_FROM_SEVERITY), None):
                x_mm, y_mm = comparison.pose.to_scan(worst.x_mm, worst.y_mm)
                faults.append(
                    (
                        max(found.severity for found in findings),
                        index,
                        f"{worst.description}, at x {x_mm:.1f}, y {y_mm:.1f} mm",
                    )
                )
        return sorted(faults, reverse=True)

    def _fit_without_faulty(self) -> tuple[Reference, list[Pose]]:
        """The worst go first, because they distort the mean until good scans seem faulty beside it."""
        may_go, is_pair = len(self.samples) // 3, len(self.samples) == 2
        reference, poses = fit_nominal(self.samples)
        if is_pair and (faults := self._faults(reference, poses)):
            self.warnings.append(f"the two scans differ, and one may not belong: {faults[0][2]}")
        while may_go and (faults := self._faults(reference, poses)):
            at_once = min(max(1, len(self.samples) // 10), may_go)
            odd = {index: why for _, index, why in faults[:at_once]}
            for index, why in odd.items():
                self._warn(self.samples[index].name, why)
            self.samples = [each for index, each in enumerate(self.samples) if index not in odd]
            may_go -= len(odd)
            reference, poses = fit_nominal(self.samples)
        return reference, poses

    def learn(self) -> Reference:
        reference, poses = self._fit_without_faulty()
        if len(self.samples) < ENOUGH_SCANS:
            return with_default_spread(reference)
        comparisons = self._compared(reference, poses)
        clumping = float(np.percentile([unusually_missing(each).clumping for each in comparisons], 75))
        reference = replace(
            reference, variations=principal_variations(comparisons), most_clumping=round(clumping, 2)
        )
        del comparisons
        return with_learnt_spread(self._compared(reference, poses))


def _advice(reference: Reference, samples: Sequence[Sample]) -> list[str]:
    advice = []
    if len(samples) < ENOUGH_SCANS:
        advice.append(f"with fewer than {ENOUGH_SCANS} scans the tolerances are defaults; about 15 are best")
    else:
        for name, default_mm in vars(TaughtLimits()).items():
            if (taught_mm := getattr(reference.limits, name)) > 1.5 * default_mm:
                advice.append(f"the parts vary so much that {name} became {taught_mm}, from {default_mm}")
    if all(sample.overview.clipped and sample.overview.on_belt for sample in samples):
        advice.append("the part reaches the edge of the view in every scan; what lies beyond was not learnt")
    return advice


def teach(scans: Sequence[HeightMap], names: Sequence[str] = ()) -> Teaching:
    """`names` are for the warnings. Raises CellctlError unless most of the scans show one part."""
    lesson = _Lesson(scans, names or [f"scan {number}" for number in range(1, len(scans) + 1)])
    reference = lesson.learn()
    return Teaching(reference, (*lesson.warnings, *_advice(reference, lesson.samples)))


def teach_from_cad(model: HeightMap) -> Teaching:
    """From the model as seen from above, with square cells and NaN off the part."""
    sheet = np.isfinite(model.z_mm)
    silhouette = largest_piece(sheet, model.pitch_x_mm)
    if np.count_nonzero(silhouette) * model.pitch_x_mm**2 < _SMALLEST_CAD_MM2:
        raise CellctlError(f"seen from +z the model covers less than {_SMALLEST_CAD_MM2:.0f} mm2")
    z_mm = filled(model.z_mm, sheet)
    heights = replace(model, z_mm=z_mm - np.float32(flange_level(replace(model, z_mm=z_mm), silhouette)))
    terms = np.zeros(term.TERMS)
    terms[[term.CENTRE_X, term.CENTRE_Y]] = drawn_centre(heights, silhouette, 0.0)
    reference = first_sketch(heights, silhouette, Pose(terms), model.pitch_x_mm, CELL_MM)
    holes = into_part_frame(PartMaps(reference), Pose(terms), model, floats(silhouette & ~sheet)) > 0.5
    # A model cannot say which points the sensor will miss, so any steep wall may lose a good share of them.
    steepness = np.degrees(np.arctan(np.hypot(*gradient(reference.nominal.z_mm)) / model.pitch_x_mm))
    dropout = local_max(floats(np.clip((steepness - 55) / 15, 0, 0.8)))
    reference = replace(reference, dropout=dropout, openings=opened(holes, 1))
    return Teaching(with_default_spread(reference), ())
