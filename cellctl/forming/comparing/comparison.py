"""An aligned scan against its reference: subtracted at full resolution, and split into smooth and local."""

from functools import cached_property

import numpy as np

from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.outline import fit_outline
from cellctl.forming.aligning.pose import Pose
from cellctl.forming.aligning.segmentation import Overview
from cellctl.forming.comparing.dropout import missing_on_like_walls
from cellctl.forming.comparing.residuals import MISSED, ROUGHNESS, SEEN, SUM, Residuals
from cellctl.forming.comparing.tiles import TileSource
from cellctl.forming.filters import blurred, floats, local_mean, shrunk, signed_distance, warped
from cellctl.forming.height_map import Flags, Floats, HeightMap
from cellctl.forming.part_maps import EDGE_MARGIN_MM, PartMaps

_BACKGROUND_MM = 6.0
_BACKGROUND_PULL_MM = 0.025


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
