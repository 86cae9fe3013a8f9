"""Finding a part's pose at any angle: a search over all turns, then robust Gauss-Newton from the best few."""

from collections.abc import Sequence

import numpy as np

from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.outline import fit_outline
from cellctl.forming.aligning.pose import Pose, linearised, transformed
from cellctl.forming.aligning.segmentation import Overview
from cellctl.forming.filters import Doubles, floats, interior, sampled
from cellctl.forming.height_map import Flags, Floats, HeightMap
from cellctl.forming.part_maps import PartMaps

_TURNS = 360
_RIM_MM = 3.0
_RING_MM = 1.2
_MOST_CANDIDATES = 4
_DETAIL_MM = 40.0
_LEAN = slice(term.LEAN_X, term.LEAN_Y + 1)
_MOST_LEAN = 0.035
"""What a tilt of 2 degrees explains. A cup that leans more is out of form."""
_ROUGH_SCALES_MM = (2.0, 1.0, 0.6, 0.3, 0.15, 0.08)
_FINE_SCALES_MM = (0.1, 0.06, 0.05, 0.05)
# Keeps still whatever the part does not fix, such as the angle of a round cup.
_DAMPING = np.diag([0.08, 1e-5, 1e-5, 1e-2, 1e-2, 1e-7, 1e-4, 1e-4, 1e-3, 1e-1, 1e-1, 1e-1])


def flange_level(heights: HeightMap, silhouette: Flags) -> float:
    rim = silhouette & ~interior(silhouette, _RIM_MM / heights.pitch_x_mm)
    return float(np.median(heights.z_mm[rim]))


def drawn_centre(heights: HeightMap, silhouette: Flags, flange_mm: float) -> tuple[float, float]:
    """The centroid of the drawn volume, which stays put when the blank is off centre."""
    weights = (np.maximum(np.abs(heights.z_mm - flange_mm) - 1, 0) + 1e-3) * silhouette
    by_column, by_row = weights.sum(axis=0, dtype=np.float64), weights.sum(axis=1, dtype=np.float64)
    return float(by_column @ heights.x_mm / by_column.sum()), float(by_row @ heights.y_mm / by_row.sum())


def resting_pose(overview: Overview) -> Pose:
    """Unturned, centred on the drawn volume, and level with the belt."""
    flange_mm = flange_level(overview.heights, overview.silhouette)
    x_mm, y_mm = drawn_centre(overview.heights, overview.silhouette, flange_mm)
    terms = np.zeros(term.TERMS)
    terms[[term.CENTRE_X, term.CENTRE_Y]] = x_mm, y_mm
    terms[[term.TILT_X, term.TILT_Y]] = overview.level[:2]
    terms[term.LEVEL] = overview.level @ (x_mm, y_mm, 1) + flange_mm
    return Pose(terms)


def _thinned(points: Floats, most: int) -> Floats:
    return np.ascontiguousarray(points[:: len(points) // most + 1])


def _best_turns(cost: Doubles, slack: float) -> list[float]:
    """The local minima that come near the lowest, in radians."""
    before, after = np.roll(cost, 1), np.roll(cost, -1)
    is_good = cost <= cost.min() + 0.3 * (cost.mean() - cost.min()) + slack
    minima = np.flatnonzero((cost < before) & (cost <= after) & is_good)
    minima = minima[np.argsort(cost[minima])[:_MOST_CANDIDATES]]
    between = (before - after)[minima] / (2 * (before + after - 2 * cost)[minima])
    return [float(turn) for turn in (minima + between) * 2 * np.pi / _TURNS]


def _turn_between(first: float, second: float) -> float:
    return float((first - second + np.pi) % (2 * np.pi) - np.pi)


def _unexplained_mm(residuals_mm: Floats) -> float:
    """Chiefly what neither noise nor springback explains, from points in the order of their rows.

    In full, those would outweigh the one small bead that tells a part's poses apart.
    """
    size_mm = np.abs(residuals_mm)
    abrupt_mm = np.abs(residuals_mm - np.convolve(residuals_mm, np.ones(11) / 11, "same"))
    return float(
        np.mean(0.002 * size_mm + np.clip(size_mm - 0.2, 0, 0.2) + np.clip(abrupt_mm - 0.09, 0, 0.15))
    )


def _stray_mm(excess_mm: Doubles) -> float:
    """How far, on average, an edge strays in ways that a good blank's does not: a long way, or abruptly."""
    if not len(excess_mm):
        return 0.0
    abrupt_mm = excess_mm - (np.roll(excess_mm, 8) + np.roll(excess_mm, -8)) / 2
    return float(np.mean(np.clip(np.abs(excess_mm) - 2, 0, 3) + 3 * np.clip(np.abs(abrupt_mm) - 0.8, 0, 1)))


def _standing_out(rings_mm: Floats, radii_mm: Doubles, least_mm: float) -> Doubles:
    """The beads or notches on each ring, and 0 for all else, whose springback and noise would hide them."""
    spectrum = np.fft.rfft(rings_mm)
    spectrum[:, :2] = 0
    waves_mm = np.fft.irfft(spectrum * (np.arange(spectrum.shape[1]) * _DETAIL_MM > 2 * np.pi * radii_mm))
    usual_mm = np.median(np.abs(waves_mm), axis=1, keepdims=True)
    return np.asarray(waves_mm * (np.abs(waves_mm) > 6 * usual_mm + least_mm))


class Aligner:
    def __init__(self, part: PartMaps) -> None:
        self._part = part
        on_part = part.edge_mm > 0
        self._centre = drawn_centre(part.grid, on_part, flange_level(part.grid, on_part))
        reach = np.hypot(part.x_mm - self._centre[0], part.y_mm - self._centre[1])[on_part].max()
        self._radii = np.arange(_RING_MM / 2, reach + 8, _RING_MM)[:, None]
        angles = np.arange(_TURNS) * 2 * np.pi / _TURNS
        self._offsets = floats(self._radii * np.cos(angles)), floats(self._radii * np.sin(angles))
        nominal = self._in_rings(part.grid, part.grid.z_mm, self._centre)
        trust = part.guide[..., 2] * part.to_normal
        # Weighing a ring evenly keeps a slightly misplaced centre from favouring any one turn.
        weights = self._in_rings(part.grid, trust, self._centre).mean(axis=1, keepdims=True) * self._radii
        self._surface_spectrum = np.conj(np.fft.rfft(nominal)) * weights / weights.sum()
        edge = self._reach(part.grid, on_part, self._centre)
        self._outline_spectrum = np.conj(np.fft.rfft(edge))
        beads = _standing_out(nominal, self._radii, 0.04) * (weights > 0.2 * self._radii)
        notches = _standing_out(edge[None], edge.mean(), 0.4)[0]
        self._has_details = bool(beads.any() or notches.any())
        self._bead_spectrum = np.conj(np.fft.rfft(beads)) * weights / weights.sum()
        self._notch_spectrum = np.conj(np.fft.rfft(notches))

        self._openings = floats(part.reference.openings) if part.reference.openings.any() else None
        if self._openings is not None:
            rings = self._in_rings(part.grid, self._openings, self._centre) * self._radii
            self._openings_spectrum = np.conj(np.fft.rfft(rings)) / rings.sum()

    def _in_rings(self, grid: HeightMap, values: Floats, centre: tuple[float, float]) -> Floats:
        columns = (self._offsets[0] + (centre[0] - grid.x0_mm)) / grid.pitch_x_mm
        return sampled(values, columns, (self._offsets[1] + (centre[1] - grid.y0_mm)) / grid.pitch_y_mm)

    def _reach(self, grid: HeightMap, silhouette: Flags, centre: tuple[float, float]) -> Floats:
        return floats(self._in_rings(grid, floats(silhouette), centre).sum(axis=0) * _RING_MM)

    def _candidate_turns(self, overview: Overview, centre: tuple[float, float]) -> list[float]:
        heights = np.fft.rfft(self._in_rings(overview.heights, overview.heights.z_mm, centre))
        surface = -2 * np.fft.irfft((heights * self._surface_spectrum).sum(axis=0)) / _TURNS
        if self._openings is not None:
            sheet = np.fft.rfft(self._in_rings(overview.heights, floats(overview.sheet), centre))
            surface += 0.1 * np.fft.irfft((sheet * self._openings_spectrum).sum(axis=0))
        reach = np.fft.rfft(self._reach(overview.heights, overview.silhouette, centre))
        reach[1] = 0
        outline = -2 * np.fft.irfft(reach * self._outline_spectrum) / _TURNS
        detail = -np.fft.irfft(
            (heights * self._bead_spectrum).sum(axis=0) + 0.01 * reach * self._notch_spectrum
        )
        is_round = np.ptp(surface) < 0.05 and np.ptp(outline) < 2
        # The fit hardly turns a round part, so a rougher guess must not compete with the one from its bead.
        apart = np.radians(15 if is_round and self._has_details else 2.5)
        turns: list[float] = []
        for turn in (
            *_best_turns(detail, 0)[:1],
            *_best_turns(surface + 0.01 * outline, 0.002),
            *_best_turns(surface, 0.002),
        ):
            if all(abs(_turn_between(turn, other)) > apart for other in turns):
                turns.append(_turn_between(turn, 0))
        return [*turns, 0.0] if (is_round and not self._has_details) or not turns else turns

    def _linearised(self, points: Floats, terms: Doubles, scale_mm: float, heights: HeightMap) -> Floats:
        part = self._part
        return linearised(points, terms, heights.z_mm, heights.pitch_x_mm, part.guide, part.cell_mm, scale_mm)

    def _fitted(
        self, points: Floats, terms: Doubles, scales_mm: Sequence[float], heights: HeightMap
    ) -> Doubles:
        for scale_mm in scales_mm:
            rows = self._linearised(points, terms, scale_mm, heights)
            products = (rows.T @ rows).astype(np.float64) / len(rows)
            damping = _DAMPING * (products[term.LEVEL, term.LEVEL] + 1e-3)
            terms = terms + np.linalg.solve(products[:-1, :-1] + damping, products[:-1, -1])
            terms[_LEAN] = terms[_LEAN].clip(-_MOST_LEAN, _MOST_LEAN)
        return terms

    def _misfit(self, overview: Overview, points: Floats, terms: Doubles) -> float:
        """Among poses that fit alike, as a symmetric part's do, the least turned comes out best."""
        surface = 5 * _unexplained_mm(
            self._linearised(points, terms, 0.5, self._part.reference.nominal)[:, -1]
        )
        if self._openings is not None:
            to_cells = np.linalg.inv(self._part.grid.to_mm) @ Pose(terms).to_part_matrix
            surface += float(
                sampled(self._openings, *transformed(to_cells, points[:, 0], points[:, 1])).mean()
            )
        outline = fit_outline(self._part, *Pose(terms).to_part(*overview.outline_mm[::2].T), may_turn=False)
        turned = abs(_turn_between(terms[term.ANGLE], 0)) / np.pi
        shifted = max(float(np.hypot(*outline.offset_mm)) - 1.5, 0)
        return float(
            surface * (1 + 0.02 * turned)
            + 0.05 * _stray_mm(outline.excess_mm)
            + 2e-4 * (turned + min(shifted, 3))
        )

    def align(self, overview: Overview) -> Pose:
        resting = resting_pose(overview).terms
        centre = float(resting[term.CENTRE_X]), float(resting[term.CENTRE_Y])
        few, many = _thinned(overview.points_mm, 1500), _thinned(overview.points_mm, 10_000)
        candidates = []
        for turn in self._candidate_turns(overview, centre):
            terms = resting.copy()
            terms[term.ANGLE] = turn
            terms[[term.CENTRE_X, term.CENTRE_Y]] = Pose(terms).to_scan(-self._centre[0], -self._centre[1])
            candidates.append(self._fitted(few, terms, _ROUGH_SCALES_MM, self._part.grid))
        if len(candidates) > 1:
            candidates.sort(key=lambda terms: self._misfit(overview, many, terms))
        return self.refine(overview, Pose(candidates[0]))

    def refine(self, overview: Overview, pose: Pose) -> Pose:
        """From a pose that is nearly right."""
        points = _thinned(overview.points_mm, 7000)
        return Pose(self._fitted(points, pose.terms, _FINE_SCALES_MM, self._part.reference.nominal))
