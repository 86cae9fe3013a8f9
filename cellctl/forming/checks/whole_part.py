"""Faults of the whole part: its depth, its twist, and where and how large the blank was."""

from dataclasses import dataclass

import numpy as np

from cellctl.forming.aligning.pose import STRETCH
from cellctl.forming.checks.defects import Defect, DefectKind
from cellctl.forming.comparing.comparison import Comparison, into_part_frame
from cellctl.forming.filters import floats, regions, sampled, shrunk
from cellctl.forming.reference import TaughtLimits


@dataclass(frozen=True)
class WholePart:
    too_deep_mm: float
    distortion_mm: float
    off_centre_mm: float
    outline_mm: float
    """The largest deviation of the edge, positive outwards."""
    outline_place_mm: tuple[float, float]


def _too_deep_mm(comparison: Comparison) -> float:
    part = comparison.part
    floor = comparison.height_mm[part.floor & comparison.has_points]
    if not floor.size:
        return float(comparison.pose.terms[STRETCH] * part.depth_mm)
    return float(np.median(floor) * np.sign(part.floor_mm))


def _distortion_mm(comparison: Comparison) -> float:
    """From lowest to highest of the smooth deviation, once its best plane is taken out."""
    part = comparison.part
    cells = part.fitting_sample[0]
    cells = cells[comparison.has_points.flat[cells]]
    if len(cells) < 10:
        return 0.0
    rows, columns = np.divmod(cells, part.shape[1])
    form = comparison.bend_mm.flat[cells] + comparison.fitted_mm.flat[cells] * part.to_normal.flat[cells]
    plane = np.stack([rows, columns, np.ones(len(cells))])
    form = form - np.linalg.pinv(plane @ plane.T) @ (plane @ form) @ plane
    low, high = np.percentile(form, [0.1, 99.9])
    return float(high - low)


def measure_whole_part(comparison: Comparison) -> WholePart:
    part, outline = comparison.part, comparison.outline
    excess_mm, place = 0.0, (0.0, 0.0)
    if len(outline.excess_mm):
        columns, rows = ((outline.points_mm - (part.grid.x0_mm, part.grid.y0_mm)) / part.cell_mm).T
        unmasked = outline.excess_mm * (sampled(floats(comparison.unmasked), columns, rows) > 0.99)
        worst = np.abs(unmasked).argmax()
        excess_mm, place = float(unmasked[worst]), tuple(outline.points_mm[worst].tolist())
    off_centre_mm = float(np.hypot(*outline.offset_mm))
    return WholePart(_too_deep_mm(comparison), _distortion_mm(comparison), off_centre_mm, excess_mm, place)


def whole_part_findings(comparison: Comparison, whole: WholePart, limits: TaughtLimits) -> list[Defect]:
    """Within tolerance or not. A fault that another one explains is left out."""
    across_mm = 2 * float(np.sqrt(comparison.part.area_mm2 / np.pi))

    def finding(kind: DefectKind, size_mm: float, limit_mm: float, words: str) -> Defect:
        return Defect(
            kind, 0.0, 0.0, size_mm, across_mm, size_mm / limit_mm, words.format(f"{size_mm:.2f} mm")
        )

    depth_kind, words = (
        (DefectKind.ANOMALY, "deep") if whole.too_deep_mm > 0 else (DefectKind.INCOMPLETE, "shallow")
    )
    depth = finding(depth_kind, abs(whole.too_deep_mm), limits.depth_mm, "{} too " + words)
    twist = finding(
        DefectKind.DISTORTION, whole.distortion_mm, limits.distortion_mm, "twisted or bowed by {}"
    )
    slant = finding(DefectKind.SLANTED, whole.off_centre_mm, limits.off_centre_mm, "blank {} off centre")
    findings = [slant, depth, twist]
    if min(depth.severity, twist.severity) > 1:
        findings.remove(twist if twist.size_mm < 1.25 * depth.size_mm else depth)
    if twist in findings and slant.severity > 1 and twist.size_mm < 0.3 * slant.size_mm:
        findings.remove(twist)
    if all(found.severity <= 1 for found in findings):
        size_mm = abs(whole.outline_mm)
        words = f"edge {size_mm:.1f} mm {'outside' if whole.outline_mm > 0 else 'inside'} the outline"
        edge = Defect(
            DefectKind.ANOMALY, *whole.outline_place_mm, size_mm, size_mm, size_mm / limits.outline_mm, words
        )
        findings.append(edge)
    return findings + _unpierced(comparison)


def _unpierced(comparison: Comparison) -> list[Defect]:
    part, overview = comparison.part, comparison.overview
    openings = part.reference.openings
    if not openings.any():
        return []
    sheet = into_part_frame(part, comparison.pose, overview.heights, floats(overview.sheet)) > 0.5
    findings = []
    for window, cells in regions(shrunk(openings, 1) & comparison.unmasked, 50):
        if cells.sum() >= 4 and sheet[window][cells].mean() > 0.8:
            x_mm, y_mm = float(part.x_mm[0, window[1]].mean()), float(part.y_mm[window[0], 0].mean())
            size_mm = (max(cells.shape) + 2) * part.cell_mm
            findings.append(
                Defect(DefectKind.ANOMALY, x_mm, y_mm, size_mm, size_mm, 2.0, "a hole is not pierced")
            )
    return findings
