"""From a scan to its comparison, unless the scan does not show the taught part, whole."""

from collections.abc import Sequence

import numpy as np

from cellctl.errors import UsageError
from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.alignment import Aligner
from cellctl.forming.aligning.segmentation import Overview, survey
from cellctl.forming.comparing.comparison import Comparison, into_part_frame
from cellctl.forming.errors import Unjudgeable
from cellctl.forming.filters import blurred, floats
from cellctl.forming.height_map import Flags, HeightMap
from cellctl.forming.part_maps import PartMaps
from cellctl.forming.reference import Reference
from cellctl.settings.forming import Limits, Mask
from cellctl.verdicts import Reason


def _unmasked(part: PartMaps, masks: Sequence[Mask]) -> Flags:
    unmasked = np.ones(part.shape, np.bool_)
    for mask in masks:
        dx, dy = np.abs(part.x_mm - mask.x_mm), np.abs(part.y_mm - mask.y_mm)
        if mask.width_mm and mask.height_mm:
            outside = (dx > mask.width_mm / 2) | (dy > mask.height_mm / 2)
        else:
            outside = np.hypot(dx, dy) > mask.radius_mm
        if outside.all():
            raise UsageError(
                f"the mask at {mask.x_mm:g}, {mask.y_mm:g} covers nothing; 0, 0 is the middle of the part"
            )
        unmasked &= outside
    return unmasked


class Comparator:
    def __init__(
        self,
        reference: Reference,
        masks: Sequence[Mask] = (),
        min_valid_share: float = Limits().min_valid_share,
    ) -> None:
        self.part = PartMaps(reference)
        self.unmasked = _unmasked(self.part, masks)
        if np.count_nonzero(self.unmasked & self.part.sheet) < 0.1 * np.count_nonzero(self.part.sheet):
            raise UsageError("the masks leave less than a tenth of the part to judge")
        self._aligner = Aligner(self.part)
        self._min_valid_share = min_valid_share
        self._usual_valid_share = 1 - float(self.part.dropout[self.part.sheet].mean())
        self._easily_seen = (self.part.dropout < 0.2) & (self.part.to_normal > 0.8)
        self._always_part = (self.part.edge_mm > 2) & self.unmasked

    def compare(self, scan: HeightMap) -> Comparison:
        """Raises Unjudgeable if the scan does not show this part, whole."""
        pitch_mm, cell_mm = max(scan.pitch_x_mm, scan.pitch_y_mm), self.part.cell_mm
        if pitch_mm > cell_mm:
            detail = f"its points are {pitch_mm:.2f} mm apart; this reference needs {cell_mm:.2f} mm or less"
            raise Unjudgeable(Reason.TOO_FEW_POINTS, detail)
        overview = survey(scan, self.part.area_mm2)
        self._check_size(overview)
        pose = self._aligner.align(overview)
        if not np.isfinite(pose.terms).all():
            raise Unjudgeable(Reason.NOT_ALIGNED, "the fit did not converge")
        comparison = Comparison(scan, overview, self.part, pose, self.unmasked)
        self._check_view(comparison)
        self._check_points(comparison)
        self._check_identity(comparison)
        return comparison

    def _check_size(self, overview: Overview) -> None:
        share = overview.area_mm2 / self.part.area_mm2
        if overview.clipped and share < 0.85:
            raise Unjudgeable(Reason.PART_OUT_OF_VIEW, f"only {share:.0%} of the part's area is in view")
        if overview.hidden_share > 0.1 and share < 0.85:
            raise Unjudgeable(Reason.TOO_FEW_POINTS, "a wide hole in the data cuts through the part")
        if overview.valid_share < self._usual_valid_share * self._min_valid_share / 2:
            raise Unjudgeable(
                Reason.TOO_FEW_POINTS, f"only {overview.valid_share:.0%} of the part has points"
            )
        if not 0.6 < share < 1.6:
            raise Unjudgeable(Reason.WRONG_PART, f"its area is {share:.0%} of the taught part's")

    def _check_view(self, comparison: Comparison) -> None:
        overview = comparison.overview
        if overview.clipped:
            in_view = into_part_frame(self.part, comparison.pose, overview.heights, floats(overview.in_view))
            unseen = np.count_nonzero(self._always_part & (in_view < 0.5)) * self.part.cell_mm**2
            if unseen > 0.002 * self.part.area_mm2:
                raise Unjudgeable(Reason.PART_OUT_OF_VIEW, f"{unseen:.0f} mm2 of the part are out of view")

    def _check_points(self, comparison: Comparison) -> None:
        """Walls lose more or fewer points from scan to scan, so the limit is for the gentle slopes."""
        all_points = (comparison.seen + comparison.missed) * (1 - self.part.dropout)
        for where, least in (
            (self._easily_seen, self._min_valid_share),
            (comparison.judged, self._min_valid_share * 0.7),
        ):
            seen, usual = float(comparison.seen[where].sum()), float(all_points[where].sum())
            if seen < least * usual:
                raise Unjudgeable(
                    Reason.TOO_FEW_POINTS, f"only {seen / usual:.0%} of the usual points are there"
                )

    def _check_identity(self, comparison: Comparison) -> None:
        broad = blurred(comparison.residual_mm * self.part.to_normal, 2 / self.part.cell_mm)
        compared = int(np.count_nonzero(comparison.has_points))
        share = np.count_nonzero(np.abs(broad) > 0.4) / max(compared, 1)
        is_shallower = comparison.pose.terms[term.STRETCH] < -0.03
        if share > (0.5 if is_shallower else 0.2) or not compared:
            raise Unjudgeable(Reason.WRONG_PART, f"{share:.0%} of its surface is far from the taught shape")
        excess_mm = np.abs(comparison.outline.excess_mm)
        if excess_mm.size and np.mean(excess_mm > 3.5) > 0.3 and not is_shallower:
            raise Unjudgeable(Reason.WRONG_PART, "its outline is another")
