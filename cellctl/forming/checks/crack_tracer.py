"""Lines through chosen places on a part, and how far each can be believed to be a crack."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cellctl.forming.checks.crack_evidence import (
    FLANK_TO_MM,
    NO_EVIDENCE,
    best_path,
    gap_evidence,
    groove_evidence,
)
from cellctl.forming.checks.defects import CrackLook
from cellctl.forming.checks.missing_points import unusually_missing
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import Doubles, local_max
from cellctl.forming.height_map import Floats
from cellctl.forming.reference import TaughtLimits

_FINEST_STEP_MM = 0.14
_STRIP_MM = (2 * (FLANK_TO_MM + 1.1), 12.0)
_MOST_SEEDS = 7
_SEED_SIGMAS = 3.2
_GAP_ODDS, _WALL_GAP_ODDS = 14.5, 17.5
"""The log odds that make a crack."""
_SIDESTEP, _WALL_SIDESTEP = 0.05, 0.1
"""The cost of moving over by one lane, as a share of the evidence needed.

Among a wall's many missing points a line that may wander freely is found by chance.
"""

Cell = tuple[int, int]


@dataclass(frozen=True)
class Trace:
    ends_mm: Doubles
    severity: float
    look: CrackLook

    @property
    def points_mm(self) -> Doubles:
        return np.linspace(self.ends_mm[0], self.ends_mm[1], 9)


class Tracer:
    def __init__(self, comparison: Comparison, limits: TaughtLimits) -> None:
        self.comparison, self.limits = comparison, limits
        self.step_mm = max(comparison.pitch_mm, _FINEST_STEP_MM)
        self._depth_limit_mm = comparison.part.local_limit_mm(limits.crack_depth_mm)
        self.missing_sigmas, self._on_wall, self._clumping = unusually_missing(comparison)
        self._angles = np.linspace(0, np.pi, 8 if self.step_mm < 0.19 else 12, endpoint=False)
        self.width = max(int(0.35 / self.step_mm), 1)

    def seeds(self, sigmas: Floats) -> Iterator[Cell]:
        """The strongest peaks. A crack stands out less at a coarse pitch, where tracing is quicker too."""
        coarseness = self.step_mm / _FINEST_STEP_MM
        is_peak = sigmas >= local_max(sigmas, round(2 / self.comparison.part.cell_mm))
        peaks = np.flatnonzero(is_peak & (sigmas > max(_SEED_SIGMAS / coarseness, 1.8)))
        for peak in peaks[np.argsort(-sigmas.flat[peaks])[: round(_MOST_SEEDS * coarseness)]]:
            yield divmod(int(peak), sigmas.shape[1])

    def _trace(
        self,
        seed: Cell,
        evidence: Callable[[Floats, Floats], Floats],
        needed: float,
        sidestep: float,
        look: CrackLook,
        counts_from: float = 0.0,
    ) -> Trace:
        """The best line through the seed.

        It is a crack if it is long enough and its evidence sums to `needed`, a fair share of that from
        outside its best few millimetres, which may be a glare hole or a dent. Steps with more evidence than
        `counts_from` make up its length.
        """
        part, step_mm = self.comparison.part, self.step_mm
        centre = float(part.x_mm[0, seed[1]]), float(part.y_mm[seed[0], 0])
        lanes, steps = (round(size / step_mm) + 1 for size in _STRIP_MM)
        paths = []
        for angle in self._angles:
            strip = self.comparison.tiles.cut(centre, angle, (lanes, steps), step_mm)
            paths.append((*best_path(evidence(*strip), self.width, sidestep * needed), angle))
        total, first, (each_step, lane), angle = max(paths, key=lambda path: path[0])
        if not len(lane):
            return Trace(np.array([centre, centre]), 0.0, look)
        start = first - 0.5 - (steps - 1) / 2
        offsets = np.array([[start, lane[0]], [start + len(lane), lane[-1]]])
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        ends = centre + offsets @ turn * step_mm
        shortest_mm = min(self.limits.crack_length_mm, _STRIP_MM[1] / 2)
        elsewhere = total - np.convolve(each_step, np.ones(round(0.6 * shortest_mm / step_mm))).max()
        long_enough = np.count_nonzero(each_step > counts_from) * step_mm / shortest_mm
        return Trace(ends, float(min(total / needed, elsewhere / (0.4 * needed), long_enough)), look)

    def gap(self, seed: Cell) -> Trace:
        needed, sidestep = _GAP_ODDS / self.width, _SIDESTEP
        if self._on_wall[max(seed[0] - 1, 0) : seed[0] + 2, max(seed[1] - 1, 0) : seed[1] + 2].any():
            # Points within one clump tell no more than one of them, along the line or across it.
            per_clump = min(self.step_mm / (self.comparison.pitch_mm * self._clumping**0.5), 1)
            needed, sidestep = _WALL_GAP_ODDS / (per_clump * max(self.width * per_clump, 1)), _WALL_SIDESTEP
        return self._trace(
            seed,
            lambda strip, expected: gap_evidence(strip, expected, self.step_mm),
            needed,
            sidestep,
            CrackLook.GAP,
        )

    def groove(self, seed: Cell, slack_mm: float) -> Trace:
        part = self.comparison.part
        doubt_mm = 1.3 * self.comparison.noise_mm[seed] + 0.25 * part.crease_mm[seed]
        depth_mm = (
            float(max(self._depth_limit_mm[seed], doubt_mm, 3 * part.reference.ripple_mm[seed])) + slack_mm
        )
        needed = max(1.3 / self.step_mm, 5.5)
        return self._trace(
            seed,
            lambda strip, expected: groove_evidence(strip, expected, self.step_mm, depth_mm),
            needed,
            _SIDESTEP,
            CrackLook.GROOVE,
            # A wall's missing points are no sign that the groove is interrupted.
            counts_from=1.1 * NO_EVIDENCE if self._on_wall[seed] else 0.0,
        )
