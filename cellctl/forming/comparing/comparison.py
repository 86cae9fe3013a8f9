"""A scan against its reference: aligned, subtracted at full resolution, and split into smooth and local."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cellctl.errors import UsageError
from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.alignment import Aligner
from cellctl.forming.aligning.outline import fit_outline
from cellctl.forming.aligning.pose import Pose
from cellctl.forming.aligning.segmentation import Overview, survey
from cellctl.forming.comparing.dropout import missing_on_like_walls
from cellctl.forming.comparing.residuals import MISSED, ROUGHNESS, SEEN, SUM, Residuals
from cellctl.forming.comparing.tiles import TileSource
from cellctl.forming.errors import Unjudgeable
from cellctl.forming.filters import blurred, floats, local_mean, shrunk, signed_distance, warped
from cellctl.forming.height_map import Flags, Floats, HeightMap
from cellctl.forming.part_maps import EDGE_MARGIN_MM, PartMaps
from cellctl.forming.reference import Reference
from cellctl.settings.forming import Limits, Mask
from cellctl.verdicts import Reason

_BACKGROUND_MM = 6.0
_BACKGROUND_PULL_MM = 0.025


class Tile(NamedTuple):
    deviation_mm: Floats
    """As `Comparison.local_mm`, and NaN where there is no point."""
    expected_missing_share: Floats


def into_part_frame(
    part: PartMaps, pose: Pose, grid: HeightMap, values: Floats, beyond: float | None = 0.0
) -> Floats:
    return warped(
        values, np.linalg.inv(grid.to_mm) @ pose.to_scan_matrix @ part.grid.to_mm, part.shape, beyond
    )


def silhouette_in_part_frame(part: PartMaps, pose: Pose, overview: Overview) -> tuple[Flags, Flags]:
    """And its cells that are safely clear of the edge."""
    silhouette = into_part_frame(part, pose, overview.heights, floats(overview.silhouette)) > 0.5
    return silhouette, shrunk(silhouette, EDGE_MARGIN_MM / part.cell_mm + 0.6)


class Comparison:
    """Maps are in the part's frame, in the cells of `part`, and 0 outside `judged`."""

    def __init__(
        self, scan: HeightMap, overview: Overview, part: PartMaps, pose: Pose, unmasked: Flags
    ) -> None:
        self.overview, self.part, self.pose, self.unmasked = overview, part, pose, unmasked
        self.pitch_mm = float(np.sqrt(scan.pitch_x_mm * scan.pitch_y_mm))
        self.outline = fit_outline(part, *pose.to_part(*overview.outline_mm.T))
        self.silhouette, inner = silhouette_in_part_frame(part, pose, overview)
        self.judged: Flags = inner & part.sheet & unmasked
        residuals = Residuals(scan, part, pose, self.judged)
        self._points = residuals.points
        self._sums = residuals.cells
        self.seen, self.missed = (np.ascontiguousarray(self._sums[..., count]) for count in (SEEN, MISSED))
        self.has_points: Flags = self.seen > 0
        self.residual_mm = floats(self._sums[..., SUM] / np.maximum(self.seen, 1))
        """Measured minus expected height, with all of the pose taken out."""

    @cached_property
    def fitted_mm(self) -> Floats:
        """The part of the residual that the known smooth shapes explain."""
        cells, shapes = self.part.fitting_sample
        residual, allowance = self.residual_mm.flat[cells], self.part.allowance.flat[cells]
        trust = np.minimum(self.seen.flat[cells], 3) / (allowance * allowance)
        fitted = np.zeros_like(residual)
        for scale_mm in 0.15, 0.05, 0.03:
            weighted = shapes * (trust / (1 + ((residual - fitted) / (allowance * scale_mm)) ** 2))
            matrix = (weighted @ shapes.T).astype(np.float64)
            factors = floats(np.linalg.solve(matrix + 0.3 * np.eye(len(matrix)), weighted @ residual))
            fitted = factors @ shapes
        return floats(factors @ self.part.smooth_shapes).reshape(self.part.shape)

    @cached_property
    def smooth_mm(self) -> Floats:
        """With a broad background too, which a defect can pull only a little."""
        rest = np.clip(
            (self.residual_mm - self.fitted_mm) / self.part.allowance,
            -_BACKGROUND_PULL_MM,
            _BACKGROUND_PULL_MM,
        )
        background = local_mean(rest, floats(self.has_points), _BACKGROUND_MM / self.part.cell_mm)
        return self.fitted_mm + background * self.part.allowance

    @cached_property
    def local_mm(self) -> Floats:
        """Dents, wrinkles and grooves, divided by the walls' allowance."""
        return (self.residual_mm - self.smooth_mm) / self.part.allowance * self.has_points

    @cached_property
    def bend_mm(self) -> Floats:
        xx, xy, yy = floats(self.pose.terms[term.BEND_XX :])
        x, y = self.part.x_mm, self.part.y_mm
        return floats(xx * x * x + (xy * x + yy * y) * y)

    @cached_property
    def height_mm(self) -> Floats:
        """Measured minus nominal height when the part is only moved, flange to flange."""
        stretch = np.float32(self.pose.terms[term.STRETCH])
        height = self.residual_mm + self.bend_mm + stretch * self.part.grid.z_mm
        flange = height[self.part.flange & self.has_points]
        return floats((height - (flange.mean() if flange.size else 0)) * self.has_points)

    @cached_property
    def whole_mm(self) -> Floats:
        """The same along the normal."""
        return self.height_mm * self.part.to_normal

    @cached_property
    def noise_mm(self) -> Floats:
        """Of one point, in the measure of `local_mm`."""
        steps = blurred(self._sums[..., ROUGHNESS] / self.part.allowance, 4)
        return floats(steps / (blurred(self.seen, 4) + 1e-6) * (np.sqrt(np.pi) / 2).item())

    @cached_property
    def missing_share(self) -> Floats:
        return floats(self.missed / np.maximum(self.seen + self.missed, 1))

    @cached_property
    def _missing_on_like_walls(self) -> Floats:
        return missing_on_like_walls(self.part, self.missed, self.seen, self.pitch_mm)

    @cached_property
    def expected_missing_share(self) -> Floats:
        """What was taught, or what this scan loses on walls that are alike, whichever is more."""
        return floats(np.maximum(self.part.dropout, self._missing_on_like_walls) * self.judged)

    @cached_property
    def scattered_share(self) -> float:
        """Of the points on flat areas, the share that is missing."""
        return float(self._missing_on_like_walls.flat[self.part.wall_groups.argmin()])

    @cached_property
    def valid_share(self) -> float:
        seen = float(self.seen.sum())
        return seen / max(seen + float(self.missed.sum()), 1)

    @cached_property
    def outline_mm(self) -> Floats:
        """Between the scanned and the nominal outline, their distance; positive if the scan's is outside."""
        between = (self.silhouette != (self.part.edge_mm > 0)) & self.unmasked
        return floats((signed_distance(self.silhouette) * self.part.cell_mm - self.part.edge_mm) * between)

    @cached_property
    def tiles(self) -> TileSource:
        layers = [self.smooth_mm, floats(self.judged / self.part.allowance), self._missing_on_like_walls]
        return TileSource(self._points, self.part, self.pose, np.stack(layers, dtype=np.float32))

    def tile(self, x_mm: float, y_mm: float, size_px: int, pitch_mm: float) -> Tile:
        """The scan's own points, in a square around a place on the part."""
        return Tile(*self.tiles.cut((x_mm, y_mm), 0.0, (size_px, size_px), pitch_mm))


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
