"""What the spokes show together, once lined up on an outline: its blur, and faint edges round it."""

import math

import numpy as np

from cellctl.referencing.spoke.edges import Spokes, peak_shift
from cellctl.referencing.spoke.kernels import kernel
from cellctl.referencing.spoke.outline import Floats, Outline, Samples, radial_offsets
from cellctl.referencing.spoke.rings import Radii, Ring
from cellctl.referencing.spoke.sampling import ImageBytes, sample_rays

OWN_VARIANCE = 1.25
"""How much the derivative's own smoothing blurs an edge, in steps squared."""
MIN_PATTERN_GREY = 2.5
SIGNIFICANT = 5.0
"""How many standard errors a faint edge must stand out by."""


@kernel
def _lined_up(slopes: Samples, guide: Outline, steps: Floats, step_px: float, outline: Outline) -> Samples:
    """The slopes, each spoke shifted so that the outline crosses all of them at the same sample."""
    count, spokes = slopes.shape
    x, y, offsets = np.empty(spokes, np.float32), np.empty(spokes, np.float32), np.empty(spokes, np.float32)
    for spoke in range(spokes):
        x[spoke] = guide.x + steps[0, spoke] * outline.radius / step_px
        y[spoke] = guide.y + steps[1, spoke] * outline.radius / step_px
    radial_offsets(outline, x, y, offsets)
    lined_up = np.zeros((count, spokes), np.float32)
    for spoke in range(spokes):
        shift = -offsets[spoke] / step_px
        whole = math.floor(shift)
        part, first = np.float32(shift - whole), max(0, -whole)
        source, target = slopes[first + whole :, spoke], lined_up[first:, spoke]
        for index in range(min(source.size - 1, target.size)):
            target[index] = source[index] + part * (source[index + 1] - source[index])
    return lined_up


@kernel
def _widest(
    raw_slopes: Samples,
    guide: Outline,
    steps: Floats,
    step_px: float,
    outline: Outline,
    picked: Floats,
    place: float,
) -> float:
    """The width in the most blurred of four directions, since a moving camera blurs only one."""
    slopes = _lined_up(raw_slopes, guide, steps, step_px, outline)
    signs = np.empty(picked.shape[1])
    for spoke in range(signs.size):
        signs[spoke] = math.copysign(picked[3, spoke], picked[2, spoke])
    widest, quarter = _width(slopes, signs, place), signs.size // 8
    for direction in range(4):
        chosen, clarity = np.zeros(signs.size), 0.0
        for spoke in range(signs.size):
            if (spoke + quarter // 2) // quarter % 4 == direction:
                chosen[spoke], clarity = signs[spoke], clarity + abs(signs[spoke]) / (2 * quarter)
        if clarity > 0.4:
            widest = max(widest, _width(slopes, chosen, place))
    return widest


@kernel
def _width(slopes: Samples, signs: Floats, place: float) -> float:
    """The sigma, in steps, of the mean slope's peak at `place`, from its width at half height."""
    mean = np.zeros(slopes.shape[0])
    for index in range(mean.size):
        for spoke in range(signs.size):
            mean[index] += slopes[index, spoke] * signs[spoke]
    peak = min(max(round(place), 1), mean.size - 2)
    across, narrower = 0.0, float(mean.size)
    for direction in (-1, 1):
        index = peak
        while 0 < index < mean.size - 1 and mean[index] > mean[peak] / 2:
            index += direction
        if index != peak:
            overshoot = (mean[peak] / 2 - mean[index]) / (mean[index - direction] - mean[index] + 1e-9)
            half = direction * (index - place) - min(max(overshoot, 0.0), 1.0)
            across, narrower = across + half, min(narrower, abs(half))
    # Shading beside an edge widens one side only.
    return min(across, 3 * narrower) / 2.355


@kernel
def _outermost_peak(slopes: Samples, texture: float, first: int, last: int, width: int) -> float:
    """The last place where the spokes agree on a slope that dies away within `width`, or -1."""
    count, spokes = slopes.shape
    # Limiting each spoke's say keeps a chip from passing for an edge.
    limited, mean = np.empty_like(slopes), np.zeros(count)
    for index in range(count):
        for spoke in range(spokes):
            limited[index, spoke] = slopes[index, spoke] / (
                abs(slopes[index, spoke]) + np.float32(3 * texture)
            )
            mean[index] += limited[index, spoke] / spokes
    for index in range(min(last, count - 3 - width), max(first, width + 2) - 1, -1):
        before, after = mean[index - 1] - mean[index], mean[index + 1] - mean[index]
        if before * mean[index] >= 0 or after * mean[index] > 0:
            continue
        spread = 0.0
        for spoke in range(spokes):
            spread += (limited[index, spoke] - mean[index]) ** 2
        sign = 1.0 if mean[index] > 0 else -1.0
        flanks = max(sign * mean[index - width], sign * mean[index + width], 0.0)
        prominence = abs(mean[index]) - flanks
        if prominence > max(SIGNIFICANT * math.sqrt(spread) / spokes, 0.4 * abs(mean[index]), 0.05):
            return float(index + peak_shift(before, after))
    return -1.0


def blur_of(spokes: Spokes, ring: Ring) -> float:
    """The sigma, in pixels, of the Gaussian that would blur a sharp edge as much as the ring's."""
    place = _place(spokes, ring.outline.radius)
    width = _widest(
        spokes.slopes, spokes.guide, spokes.steps, spokes.step_px, ring.outline, ring.picked, place
    )
    return math.sqrt(max(width**2 - OWN_VARIANCE, 0.0)) * spokes.step_px


def faint_radius(spokes: Spokes, outline: Outline, radii: Radii, blur_px: float) -> float | None:
    """The outermost concentric edge that is about that sharp, however faint it is on any one spoke."""
    if radii[0] >= radii[1]:
        return None
    slopes = _lined_up(spokes.slopes, spokes.guide, spokes.steps, spokes.step_px, outline)
    width = round(2 * math.sqrt((blur_px / spokes.step_px) ** 2 + OWN_VARIANCE))
    first, last = math.ceil(_place(spokes, radii[0])), int(_place(spokes, radii[1]))
    place = _outermost_peak(slopes, spokes.texture, first, last, width)
    return (place + spokes.first) * spokes.step_px if place >= 0 else None


def seat_radius(image: ImageBytes, head: Outline, widest_gap_px: float, blur_px: float) -> float | None:
    """Where the panel's pattern begins, if that is clear of the head.

    The gap round a flush head can be as dark as a carbon panel, and then has no outer edge of its own.
    """
    step_px = max(0.7, widest_gap_px / 16)
    reach = max(2, round(2 * blur_px / step_px))
    grey = sample_rays(image, head, head.radius, round(widest_gap_px / step_px) + 2 * reach, step_px, 128)
    place = _pattern_onset(grey, reach)
    return head.radius + place * step_px if place * step_px > 1 + blur_px / 2 else None


@kernel
def _pattern_onset(grey: Samples, reach: int) -> float:
    """Where half of the pattern that lies `reach` samples further out is already there, or -1."""
    count, spokes = grey.shape
    likeness, energy = np.zeros(count - reach), 0.0
    for index in range(likeness.size):
        shared, energy = 0.0, 1e-6
        for spoke in range(spokes):
            here, there = (
                grey[index, spoke] - grey[index, spoke - 2],
                grey[index + reach, spoke] - grey[index + reach, spoke - 2],
            )
            weight = 1 / (abs(there) + abs(here) + 3)
            shared, energy = shared + weight * here * there, energy + weight * there * there
        likeness[index] = shared / energy
    panel = np.mean(likeness[-reach:])
    if panel < 0.5 or energy < MIN_PATTERN_GREY * spokes / 4:
        return -1.0
    for index in range(likeness.size - 1, 0, -1):
        if likeness[index - 1] < 0.6 * panel <= likeness[index]:
            return float(index - (likeness[index] - 0.6 * panel) / (likeness[index] - likeness[index - 1]))
    return -1.0


def _place(spokes: Spokes, radius: float) -> float:
    return radius / spokes.step_px - spokes.first
