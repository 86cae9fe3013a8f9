"""Cracks: the cells say where to look, and the scan's own points say whether one is there."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from cellctl.forming.checks.crack_tracer import Trace, Tracer
from cellctl.forming.checks.defects import NOTED_FROM, CrackLook, Defect, crack_at
from cellctl.forming.checks.missing_points import empty_cells
from cellctl.forming.checks.surface import Relief, shape_of
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import blurred, floats, grown, opened, regions
from cellctl.forming.height_map import Flags
from cellctl.forming.reference import TaughtLimits


def _gap_traces(tracer: Tracer, slack_mm: float) -> Iterator[Trace]:
    for seed in tracer.seeds(tracer.missing_sigmas):
        yield (gap := tracer.gap(seed))
        if 0.3 < gap.severity <= 1:
            yield tracer.groove(seed, slack_mm)


def _groove_traces(tracer: Tracer, relief: Relief, slack_mm: float) -> Iterator[Trace]:
    part = tracer.comparison.part
    valley = blurred(relief.dent_mm, 1.2 / part.cell_mm) - relief.dent_mm
    sigmas = (
        valley
        / np.maximum(np.maximum(relief.dent_noise_mm, part.spread_mm), 0.002)
        * tracer.comparison.judged
    )
    for seed in tracer.seeds(blurred(floats(sigmas), 0.6 / part.cell_mm) * 1.6):
        yield tracer.groove(seed, slack_mm)


def _joined(traces: list[Trace]) -> list[list[Trace]]:
    """A long crack is traced piece by piece."""
    cracks: list[list[Trace]] = []
    for trace in traces:
        along = trace.points_mm[:, None]
        near = [
            crack
            for crack in cracks
            if any(np.linalg.norm(along - other.points_mm, axis=-1).min() < 3 for other in crack)
        ]
        cracks = [crack for crack in cracks if not any(crack is other for other in near)]
        cracks.append([trace, *(piece for crack in near for piece in crack)])
    return cracks


def _as_finding(pieces: list[Trace], limits: TaughtLimits) -> Defect:
    ends = np.vstack([piece.ends_mm for piece in pieces])
    length_mm = float(np.linalg.norm(ends - ends[:, None], axis=-1).max())
    along = np.vstack([piece.points_mm for piece in pieces])
    x_mm, y_mm = along[np.linalg.norm(along - along.mean(axis=0), axis=1).argmin()]
    surest = max(pieces, key=lambda piece: piece.severity)
    severity = min(
        surest.severity**2 if surest.severity > 1 else surest.severity, length_mm / limits.crack_length_mm
    )
    return crack_at(float(x_mm), float(y_mm), length_mm, severity, surest.look)


@dataclass(frozen=True)
class BlindSpot:
    """A hole in the data that is too large for glare and too round for a crack."""

    x_mm: float
    y_mm: float
    across_mm: float


@dataclass(frozen=True)
class CrackSearch:
    findings: list[Defect]
    blind_spot: BlindSpot | None


def _wide_gaps(comparison: Comparison, empty: Flags, limits: TaughtLimits) -> CrackSearch:
    part = comparison.part
    findings, blind_spot = [], None
    for window, cells in regions(empty, 6):
        if max(cells.shape) * part.cell_mm <= 1.3 * limits.glare_mm:
            continue
        x_mm, y_mm, length_mm, _ = shape_of(part, window, floats(cells))
        inside = cv2.distanceTransform(np.pad(cells, 1).view(np.uint8), cv2.DIST_L2, 5)
        width_mm = 2 * float(inside.max()) * part.cell_mm - part.cell_mm / 2
        shadow = grown(comparison.expected_missing_share > 0.5, 2.5 / part.cell_mm)[window][cells]
        if shadow.mean() > 0.6:
            continue
        if length_mm > max(3.5 * width_mm, limits.crack_length_mm * 1.3):
            severity = length_mm / limits.crack_length_mm
            findings.append(crack_at(x_mm, y_mm, length_mm, severity, CrackLook.GAP))
        elif cells.sum() * part.cell_mm**2 > 2.4 * limits.glare_mm**2:
            blind_spot = blind_spot or BlindSpot(x_mm, y_mm, length_mm)
    return CrackSearch(findings, blind_spot)


def search_cracks(relief: Relief, limits: TaughtLimits, slack_mm: float) -> CrackSearch:
    comparison = relief.comparison
    empty = empty_cells(comparison)
    tracer = Tracer(comparison, limits)
    traces = [*_gap_traces(tracer, slack_mm), *_groove_traces(tracer, relief, slack_mm)]
    sure = [trace for trace in traces if trace.severity > 1]
    noted = sure or [trace for trace in traces if trace.severity > NOTED_FROM]
    gaps = _wide_gaps(comparison, opened(empty, 1) if comparison.part.cell_mm < 0.7 else empty, limits)
    return CrackSearch(
        [_as_finding(pieces, limits) for pieces in _joined(noted)] + gaps.findings, gaps.blind_spot
    )


def second_look(comparison: Comparison, limits: TaughtLimits, x_mm: float, y_mm: float) -> Defect:
    """The best line near one given place, where chance is far less of a worry than on a whole part."""
    tracer, part = Tracer(comparison, limits), comparison.part
    places = (x_mm, y_mm) + 1.5 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])
    cells = np.rint((places - (part.grid.x0_mm, part.grid.y0_mm)) / part.cell_mm).astype(int)
    seeds = [(row, column) for row, column in np.clip(cells[:, ::-1], 0, np.array(part.shape) - 1).tolist()]
    traces = [tracer.gap(seed) for seed in seeds]
    traces += [tracer.groove(seed, 0.0) for seed in seeds]
    return _as_finding([max(traces, key=lambda trace: trace.severity)], limits)
