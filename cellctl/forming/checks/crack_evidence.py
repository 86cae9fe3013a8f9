"""Following a thin line of missing or sunken points through a strip of the scan."""

import numpy as np
from numba import njit

from cellctl.forming.height_map import Floats

FLANK_FROM_MM, FLANK_TO_MM = 0.75, 1.15
NO_EVIDENCE = -0.1
"""Of a point that tells nothing: a little below zero, so that a line does not run on through such."""
_MISSING_IN_CRACK = 0.87
_LEAST_EXPECTED = 0.13


@njit(cache=True, nogil=True)
def _flanks(strip: Floats, expected: Floats, pitch_mm: float) -> tuple[Floats, int, int]:
    """For bands of lanes, over a short stretch: mean height, share missing, and share expected missing.

    A lane's two flanks are the bands `side` before it and `near` after it, which are given too.
    """
    lanes, steps = strip.shape
    width, reach = max(round((FLANK_TO_MM - FLANK_FROM_MM) / pitch_mm), 2), max(round(0.3 / pitch_mm), 1)
    totals = np.zeros((lanes + 1, steps + 1, 3), np.float32)
    for lane in range(lanes):
        height = missing = likely = np.float32(0)
        for step in range(steps):
            if np.isnan(strip[lane, step]):
                missing += np.float32(1)
            else:
                height += strip[lane, step]
            likely += expected[lane, step]
            totals[lane + 1, step + 1, 0] = totals[lane, step + 1, 0] + height
            totals[lane + 1, step + 1, 1] = totals[lane, step + 1, 1] + missing
            totals[lane + 1, step + 1, 2] = totals[lane, step + 1, 2] + likely
    bands = np.empty((lanes - width + 1, steps, 3), np.float32)
    for lane in range(lanes - width + 1):
        for step in range(steps):
            first, end = max(step - reach, 0), min(step + reach + 1, steps)
            for layer in range(3):
                total = totals[lane + width, end, layer] - totals[lane + width, first, layer]
                bands[lane, step, layer] = total - totals[lane, end, layer] + totals[lane, first, layer]
            count = width * (end - first)
            seen = count - bands[lane, step, 1]
            bands[lane, step, 0] = bands[lane, step, 0] / seen if seen > 0.5 else 0.0
            bands[lane, step, 1] /= count
            bands[lane, step, 2] /= count
    near = round(FLANK_FROM_MM / pitch_mm)
    return bands, near + width - 1, near


@njit(cache=True, nogil=True)
def gap_evidence(strip: Floats, expected: Floats, pitch_mm: float) -> Floats:
    """The log odds that each point lies in a crack that gave no data.

    A point with many missing beside it lies in a glare hole or a shadow, and says nothing.
    """
    bands, side, near = _flanks(strip, expected, pitch_mm)
    evidence = np.empty((strip.shape[0] - 2 * side, strip.shape[1]), np.float32)
    for lane in range(side, strip.shape[0] - side):
        for step in range(strip.shape[1]):
            chance = max(expected[lane, step], _LEAST_EXPECTED)
            for band in (lane - side, lane + near):
                if bands[band, step, 1] > 0.45 + 1.2 * bands[band, step, 2]:
                    chance = 1.0
            chance = min(chance, _MISSING_IN_CRACK)
            if np.isnan(strip[lane, step]):
                evidence[lane - side, step] = np.log(np.float32(_MISSING_IN_CRACK / chance)) + NO_EVIDENCE
            else:
                evidence[lane - side, step] = np.log(
                    np.float32((1 - _MISSING_IN_CRACK) / (1 - min(chance, 0.5)))
                )
    return evidence


@njit(cache=True, nogil=True, inline="always")
def _is_blank(bands: Floats, band: int, step: int) -> bool:
    """Whatever is not judged is exactly 0 in a strip."""
    return bool(abs(bands[band, step, 0]) + bands[band, step, 1] + bands[band, step, 2] < 1e-5)


@njit(cache=True, nogil=True)
def groove_evidence(strip: Floats, expected: Floats, pitch_mm: float, depth_mm: float) -> Floats:
    """-1 for level, 0 for `depth_mm` below both sides, and at most 1.5.

    Neither a wide dent's floor counts, nor the sheet's rounded edge, which has only one side.
    """
    bands, side, near = _flanks(strip, expected, pitch_mm)
    evidence = np.empty((strip.shape[0] - 2 * side, strip.shape[1]), np.float32)
    for lane in range(side, strip.shape[0] - side):
        for step in range(strip.shape[1]):
            if np.isnan(strip[lane, step]) or expected[lane, step] > _MISSING_IN_CRACK:
                beside = max(bands[lane - side, step, 1], bands[lane + near, step, 1])
                # A crack may show as a groove in some points and as no data in others.
                evidence[lane - side, step] = max(
                    0.6 - 3 * max(expected[lane, step], beside / 2), NO_EVIDENCE
                )
                continue
            if _is_blank(bands, lane - side, step) or _is_blank(bands, lane + near, step):
                evidence[lane - side, step] = -1.0
                continue
            rim = min(bands[lane - side, step, 0], bands[lane + near, step, 0])
            sunk = min(rim, 0.0) * 1.7 + max(rim, 0.0) * 0.5 - strip[lane, step]
            evidence[lane - side, step] = min(max(sunk / depth_mm - 1, -1.5), 1.5)
    return evidence


@njit(cache=True, nogil=True)
def best_path(evidence: Floats, width: int, sidestep: float) -> tuple[float, int, Floats]:
    """The stretch, `width` lanes wide and wandering at a cost of `sidestep` a lane, with the most evidence.

    Gives its sum for one lane, its first step, and rows of each step's evidence and lane from the middle.
    """
    lanes, steps = evidence.shape[0] - width + 1, evidence.shape[1]
    sums = np.zeros((steps + 1, lanes), np.float32)
    came_from = np.empty((steps, lanes), np.int32)
    for step in range(steps):
        for lane in range(lanes):
            source, before = lane, sums[step, lane]
            for other in (max(lane - 1, 0), min(lane + 1, lanes - 1)):
                if sums[step, other] - sidestep > before:
                    source, before = other, np.float32(sums[step, other] - sidestep)
            here = np.float32(0)
            for offset in range(width):
                here += evidence[lane + offset, step]
            sums[step + 1, lane] = max(before, 0) + here / width
            came_from[step, lane] = source if before > 0 else -1
    end, lane = divmod(sums.argmax(), lanes)
    total, first = float(sums[end, lane]), end
    path = np.empty((2, steps), np.float32)
    while first > 0 and lane >= 0:
        first -= 1
        source = came_from[first, lane]
        path[0, first] = sums[first + 1, lane] - (sums[first, source] if source >= 0 else 0)
        path[1, first], lane = lane - (lanes - 1) / 2, source
    return total, first, path[:, first:end]
