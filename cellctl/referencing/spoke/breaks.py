"""Rims that no ring of like edges follows, found as a break in the picture round a known inner edge.

A knurl's edge flips with every tooth, and a cone may be just as bright as the panel. Both still make the
picture change faster than usual, one way or the other, at one radius all the way round. Failing that, a
smooth cone ends where the panel's grain begins.
"""

import math

import numpy as np

from cellctl.referencing.spoke.edges import peak_shift
from cellctl.referencing.spoke.kernels import kernel
from cellctl.referencing.spoke.outline import Outline, Samples
from cellctl.referencing.spoke.rings import Radii
from cellctl.referencing.spoke.sampling import ImageBytes, sample_rays

PROMINENCE = 0.13
"""Of the unrest, from 0 to 1. Bare panels give half of this."""
SMOOTH = 0.6
"""A cone has at most this share of the panel's grain."""
_FLANK = 4


def outermost_break(
    image: ImageBytes, inner: Outline, radii: Radii, step_px: float, spokes: int
) -> float | None:
    """Its radius, for the outline of the inner edge."""
    if radii[0] >= radii[1]:
        return None
    first = radii[0] - (_FLANK + 1) * step_px
    count = math.ceil((radii[1] - first) / step_px) + _FLANK + 2
    place = _last_break(sample_rays(image, inner, first, count, step_px, spokes))
    return first + (place + 1) * step_px if place >= 0 else None


@kernel
def _last_break(grey: Samples) -> float:
    place = _last_peak(unrest(grey))
    return place if place >= 0 else _last_onset(_grain(grey))


@kernel
def unrest(grey: Samples) -> Samples:
    """From 0 to 1, for all samples but the first and last: how fast the spokes change there, either way."""
    count, spokes = grey.shape
    roots, shares = np.float32(0), np.zeros(count - 2, np.float32)
    for index in range(count - 2):
        for spoke in range(spokes):
            roots += np.sqrt(abs(grey[index + 2, spoke] - grey[index, spoke]))
    usual = np.float32(3 * (roots / (shares.size * spokes)) ** 2 + 1)
    for index in range(count - 2):
        total = np.float32(0)
        for spoke in range(spokes):
            # Limiting each spoke's say keeps a chip or a neighbour from passing for a rim.
            change = abs(grey[index + 2, spoke] - grey[index, spoke])
            total += change / (change + usual)
        shares[index] = total / spokes
    return shares


@kernel
def _last_peak(shares: Samples) -> float:
    for index in range(shares.size - 1 - _FLANK, _FLANK - 1, -1):
        rise, fall = shares[index] - shares[index - 1], shares[index] - shares[index + 1]
        inside = shares[index] - min(shares[index - _FLANK], shares[index - _FLANK + 1])
        outside = shares[index] - (shares[index + _FLANK] + shares[index + _FLANK - 1]) / 2
        stands_out = inside + outside > 2 * PROMINENCE and min(inside, outside) > PROMINENCE / 2
        if rise > 0 and fall >= 0 and stands_out:
            return float(index + peak_shift(rise, fall))
    return -1.0


@kernel
def _grain(grey: Samples) -> Samples:
    """For all samples but the first and last: how much the picture varies round the ring, in grey levels."""
    count, spokes = grey.shape
    grain, apart = np.empty(count - 2, np.float32), max(1, spokes // 64)
    for index in range(count - 2):
        ring, calm = grey[index + 1], np.float32(0)
        for spoke in range(spokes - apart):
            # A harmonic mean, so that chips on the cone have little say.
            calm += np.float32(1) / (abs(ring[spoke + apart] - ring[spoke]) + np.float32(2))
        grain[index] = (spokes - apart) / calm - 1.5
    return grain


@kernel
def _last_onset(grain: Samples) -> float:
    """Where the grain rises halfway from a low level to a high one, or -1."""
    for index in range(grain.size - 1 - _FLANK, _FLANK - 1, -1):
        inside = (grain[index - _FLANK] + grain[index - _FLANK + 1] + grain[index - _FLANK + 2]) / 3
        outside = (grain[index + _FLANK] + grain[index + _FLANK - 1] + grain[index + _FLANK - 2]) / 3
        halfway = (inside + outside) / 2
        if inside < SMOOTH * outside and grain[index - 1] < halfway <= grain[index]:
            return float(index - (grain[index] - halfway) / (grain[index] - grain[index - 1]))
    return -1.0
