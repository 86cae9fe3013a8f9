"""The pictures that explain a verdict and a reference."""

from dataclasses import replace

import cv2
import numpy as np

from cellctl.forming.aligning import pose as term
from cellctl.forming.checks.geometry import steady_deviation_mm
from cellctl.forming.checks.surface import dent_limit_mm
from cellctl.forming.drawing import (
    INK,
    PAPER,
    RISING,
    SIGNED,
    Colouring,
    Picture,
    panel,
    place_on_panel,
    shading,
    under_heading,
    write,
)
from cellctl.forming.filters import filled, floats, local_mean, warped
from cellctl.forming.height_map import Floats, HeightMap
from cellctl.forming.inspect import Evidence, Judgement
from cellctl.forming.part_maps import PartMaps
from cellctl.forming.reference import Reference
from cellctl.verdicts import Verdict

_LONG_SIDE_PX = 640
_SCALES_MM = (0.2, 0.4, 1, 2, 4, 10)
_RELIEF_EXAGGERATION = 2
_VERDICT_COLOURS = {Verdict.PASS: (40, 130, 20), Verdict.FAIL: (20, 10, 200), Verdict.INVALID: (0, 110, 190)}


def _frame_of(grid: HeightMap) -> HeightMap:
    """An empty grid over the same area, one point for each pixel of a panel."""
    spans = np.array(grid.z_mm.shape) * (grid.pitch_y_mm, grid.pitch_x_mm)
    pitch_mm = spans.max() / _LONG_SIDE_PX
    shape = np.maximum(np.rint(spans / pitch_mm).astype(int), 2)
    return HeightMap(np.zeros(shape, np.float32), grid.x0_mm, grid.y0_mm, pitch_mm, pitch_mm)


def _resampled(grid: HeightMap, values: Floats, frame: HeightMap) -> Floats:
    return warped(values, np.linalg.inv(grid.to_mm) @ frame.to_mm, frame.z_mm.shape)


def _plain_scan(scan: HeightMap) -> Picture:
    frame = _frame_of(scan)
    has_point = np.abs(scan.z_mm) < 1e5
    share = _resampled(scan, floats(has_point), frame)
    z_mm = _resampled(scan, np.where(has_point, scan.z_mm, np.float32(0)), frame) / np.maximum(share, 0.5)
    seen = share > 0.5
    shaded = shading(replace(frame, z_mm=filled(floats(z_mm), seen)))
    shaded[~seen] = 60
    return panel("The scan; dark where it has no points", frame, shaded)


def _panels(judgement: Judgement, evidence: Evidence) -> list[Picture]:
    comparison = evidence.geometry.relief.comparison
    part, pose, overview = comparison.part, comparison.pose, comparison.overview
    frame = _frame_of(overview.heights)
    shape = frame.z_mm.shape

    def turned(grid: HeightMap, values: Floats) -> Floats:
        return warped(values, np.linalg.inv(grid.to_mm) @ pose.to_part_matrix @ frame.to_mm, shape)

    centre = pose.to_part(frame.x_mm.mean(), frame.y_mm.mean())
    fine_mm, _ = comparison.tiles.cut(centre, -float(pose.terms[term.ANGLE]), shape, frame.pitch_x_mm)
    missing = np.isnan(fine_mm)
    relief_mm = local_mean(np.nan_to_num(fine_mm), floats(~missing), 1) * _RELIEF_EXAGGERATION
    shaded = shading(
        replace(frame, z_mm=turned(part.reference.nominal, part.reference.nominal.z_mm) + relief_mm)
    )
    shaded[missing] //= 2
    on_sheet = _resampled(overview.heights, floats(overview.silhouette & ~overview.through), frame) > 0.5
    shaded[~on_sheet] = 120
    nominal_sheet = (turned(part.grid, part.edge_mm) > 0).view(np.uint8)
    cv2.drawContours(
        shaded, cv2.findContours(nominal_sheet, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, INK
    )

    scale_mm = next(
        (scale for scale in _SCALES_MM if scale >= 0.8 * judgement.largest_deviation_mm), _SCALES_MM[-1]
    )
    deviation = Colouring(
        turned(part.grid, steady_deviation_mm(evidence.geometry)), -scale_mm, scale_mm, SIGNED
    )
    heat = Colouring(
        turned(part.grid, evidence.classification.heat) * (on_sheet | nominal_sheet), 0, 1, RISING
    )
    panels = [
        panel("Deviation from the reference, mm", frame, shaded, deviation),
        panel("The network's belief in a defect", frame, shaded, heat),
    ]
    for number, defect in enumerate(judgement.defects, 1):
        if defect.kind.is_of_whole_part:
            continue
        x, y = place_on_panel(frame, defect.x_mm, defect.y_mm)
        radius = round((min(defect.extent_mm, 24) / 2 + 4) / frame.pitch_x_mm)
        for colour, thickness in (PAPER, 7), (_VERDICT_COLOURS[Verdict.FAIL], 3):
            cv2.circle(panels[0], (x, y), radius, colour, thickness, cv2.LINE_AA)
        cv2.circle(panels[0], (x, y - radius), 9, PAPER, cv2.FILLED, cv2.LINE_AA)
        write(panels[0], str(number), x - 4, y - radius + 5)
    return panels


def render_heat_map(judgement: Judgement) -> Picture:
    """BGR, in the scan's frame."""
    verdict = judgement.reason.verdict
    panels = _panels(judgement, judgement.evidence) if judgement.evidence else [_plain_scan(judgement.scan)]
    lines = [f"{verdict.name}: {judgement.reason.meaning}", *judgement.in_words()]
    return under_heading(lines, panels, _VERDICT_COLOURS[verdict])


def render_reference(reference: Reference) -> Picture:
    """BGR, in the part's frame: the one in which a recipe's masks are placed."""
    part = PartMaps(reference)
    frame = _frame_of(part.grid)
    sheet = _resampled(part.grid, floats((part.edge_mm > 0) & ~reference.openings), frame) > 0.5
    shaded = shading(replace(frame, z_mm=_resampled(reference.nominal, reference.nominal.z_mm, frame)))
    shaded[~sheet] = 120
    limit_mm = _resampled(
        part.grid, dent_limit_mm(part, reference.limits) * part.allowance * part.to_normal, frame
    )
    dropout = _resampled(part.grid, part.dropout, frame)
    panels = [
        panel("Limit for a dent, mm", frame, shaded, Colouring(limit_mm * sheet, 0, 0.4, RISING)),
        panel("Share of points usually missing", frame, shaded, Colouring(dropout * sheet, 0, 1, RISING)),
    ]
    return under_heading([f"Reference, {part.depth_mm:.2f} mm deep"], panels)
