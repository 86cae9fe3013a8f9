"""Cast spokes through an image, and find the sub-pixel edges on each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellctl.referencing.spoke.kernels import kernel, shared
from cellctl.referencing.spoke.outline import Floats, Outline, Samples
from cellctl.referencing.spoke.sampling import ImageBytes, sample_bundles

MARGIN = 3
"""Samples at each end of a spoke in which no edge can be found."""
FLANK = 4
"""Samples from an edge at which its own slope has died away."""
NOISE_FLOOR = 0.1
"""The least texture that an image is taken to have, in grey levels a step."""
_PLACE_BITS = 0xFFF


class Edges(NamedTuple):
    """Each array is [polarity, rank, spoke]. Polarity 0 grows brighter outwards, and rank 0 is strongest."""

    x: Samples
    y: Samples
    slope: Samples
    """Grey levels of 255 a step, without sign; 0 where there is no such edge."""
    weight: Samples
    """From 0 to 1: how far the edge stands out from the texture round it."""


class Effort(NamedTuple):
    spokes: int
    bundle: int
    """The odd number of rays, spread over its sector, that each spoke averages."""
    ranks: int
    """How many edges of either polarity each spoke keeps."""


class Spokes(NamedTuple):
    edges: Edges
    slopes: Samples
    """[sample, spoke]"""
    texture: float
    guide: Outline
    steps: Floats
    """The vector from one sample to the next on each spoke, as rows x and y."""
    step_px: float
    first: float
    """How many steps from the guide's centre the first sample lies."""


@shared
def peak_shift(rise: float, fall: float) -> float:
    """From a peak's sample to its parabola's vertex. On a plateau, rounding can leave no curvature at all."""
    return min(max(0.5 * (rise - fall) / (rise + fall), -0.5), 0.5) if rise + fall else 0.0


# Arrays are [sample, spoke] and inner loops run across the spokes without branches, to vectorise.


@kernel
def _slopes(grey: Samples) -> tuple[Samples, float]:
    """The smoothed derivative along each spoke, and its typical size away from edges."""
    count, spokes = grey.shape
    slopes, roots = np.zeros_like(grey), np.float32(0)
    for index in range(2, count - 2):
        for spoke in range(spokes):
            near = grey[index + 1, spoke] - grey[index - 1, spoke]
            far = grey[index + 2, spoke] - grey[index - 2, spoke]
            slopes[index, spoke] = np.float32(0.25) * near + np.float32(0.125) * far
            roots += np.sqrt(abs(slopes[index, spoke]))
    return slopes, float(roots / (spokes * (count - 4))) ** 2 + NOISE_FLOOR


@kernel
def _ranked_peaks(slopes: Samples, sign: float, ranks: int) -> NDArray[np.int32]:
    """[rank, spoke]: each peak's size as the bits of a float, the lowest of which hold its sample instead.

    Positive floats sort as their bits do, so that one comparison ranks a peak and carries its place along.
    """
    count, spokes = slopes.shape
    kept, sizes = np.zeros((ranks, spokes), np.int32), np.empty(spokes, np.float32)
    peaks, polarity, zero = sizes.view(np.int32), np.float32(sign), np.float32(0)
    for index in range(MARGIN, count - MARGIN):
        inner, outer = max(index - FLANK, 0), min(index + FLANK, count - 1)
        for spoke in range(spokes):
            size = polarity * slopes[index, spoke]
            before, after = polarity * slopes[index - 1, spoke], polarity * slopes[index + 1, spoke]
            # A shaded dome is steep everywhere; only what rises above that is an edge.
            ground = min(
                max(min(polarity * slopes[inner, spoke], polarity * slopes[outer, spoke]), zero), size
            )
            is_peak = (size > before) & (size >= after) & (size > zero)
            sizes[spoke] = size - np.float32(0.8) * ground if is_peak else zero
        for spoke in range(spokes):
            peaks[spoke] = peaks[spoke] & np.int32(~_PLACE_BITS) | np.int32(index)
        for rank in range(ranks):
            for spoke in range(spokes):
                peak, held = peaks[spoke], kept[rank, spoke]
                kept[rank, spoke], peaks[spoke] = max(peak, held), min(peak, held)
    return kept


@kernel
def _strongest_peaks(
    slopes: Samples, texture: float, x: float, y: float, steps: Floats, first: float, ranks: int
) -> Samples:
    """The arrays of `Edges`, stacked."""
    found = np.zeros((4, 2, ranks, slopes.shape[1]), np.float32)
    for polarity in range(2):
        peaks = _ranked_peaks(slopes, 1.0 - 2 * polarity, ranks)
        sizes = peaks.view(np.float32)
        for rank in range(ranks):
            for spoke in range(slopes.shape[1]):
                along, size, index = first, np.float32(0), peaks[rank, spoke] & _PLACE_BITS
                if peaks[rank, spoke] > _PLACE_BITS:
                    rise = slopes[index, spoke] - slopes[index - 1, spoke]
                    fall = slopes[index, spoke] - slopes[index + 1, spoke]
                    along, size = first + index + peak_shift(rise, fall), sizes[rank, spoke]
                found[0, polarity, rank, spoke] = x + along * steps[0, spoke]
                found[1, polarity, rank, spoke] = y + along * steps[1, spoke]
                found[2, polarity, rank, spoke] = size
                found[3, polarity, rank, spoke] = size / (size + texture)
    return found


@kernel
def cast_spokes(
    image: ImageBytes, guide: Outline, inner: float, outer: float, step_px: float, effort: Effort
) -> Spokes:
    """Edges between the guide resized to the `inner` and to the `outer` radius.

    A bundle of rays lifts an edge that follows the guide out of the noise.
    """
    first = inner / step_px - MARGIN
    count = round((outer - inner) / step_px) + 1 + 2 * MARGIN
    grey, steps = sample_bundles(image, guide, first, count, step_px, effort.spokes, effort.bundle)
    slopes, texture = _slopes(grey)
    found = _strongest_peaks(slopes, texture, guide.x, guide.y, steps, first, effort.ranks)
    edges = Edges(found[0], found[1], found[2], found[3])
    return Spokes(edges, slopes, texture, guide, steps, step_px, first)
