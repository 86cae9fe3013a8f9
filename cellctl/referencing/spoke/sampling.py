"""Grey levels along rays from an outline's centre."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellctl.referencing.images import Image, require_image
from cellctl.referencing.spoke.kernels import kernel
from cellctl.referencing.spoke.outline import Floats, Outline, Samples, rays

ImageBytes = NDArray[np.uint8]
"""[row, column, byte], read-only: one type for every image, because numba compiles anew for each type."""

_BLOCK = 1024
"""Samples that are read together: enough to overlap their cache misses, few enough for the nearest cache."""


def as_bytes(image: Image) -> ImageBytes:
    require_image(image)
    view = np.ascontiguousarray(image)[..., np.newaxis].view(np.uint8)
    view.setflags(write=False)
    return view


def sample_rays(
    image: ImageBytes, guide: Outline, inner: float, count: int, step_px: float, spokes: int
) -> Samples:
    """Grey levels [sample, spoke], outwards from the guide resized to the `inner` radius."""
    return sample_bundles(image, guide, inner / step_px, count, float(step_px), spokes, 1)[0]


@kernel
def sample_bundles(
    image: ImageBytes, guide: Outline, first: float, count: int, step_px: float, spokes: int, bundle: int
) -> tuple[Samples, Floats]:
    """Grey levels, each the mean over `bundle` neighbouring rays, and the step along each middle ray.

    The border's pixels repeat beyond it.
    """
    total, scale = spokes * bundle, step_px / guide.radius
    vectors, steps, ray_steps = rays(guide, total), np.empty((2, spokes)), np.empty((2, total), np.float32)
    for axis in range(2):
        for spoke in range(spokes):
            for member in range(bundle):
                ray_steps[axis, member * spokes + spoke] = scale * vectors[axis, spoke * bundle + member]
            steps[axis, spoke] = ray_steps[axis, bundle // 2 * spokes + spoke]
    rings = max(1, _BLOCK // total)
    grey, words = np.zeros((count, spokes), np.float32), np.empty((3, rings * total), np.uint32)
    work = np.empty((3, rings * total), np.float32)
    x, y, values = work[0], work[1], work[2]
    for start in range(0, count, rings):
        block = min(rings, count - start)
        for ring in range(block):
            along, offset = np.float32(first + start + ring), np.uint64(ring * total)
            for ray in range(np.uint64(total)):
                x[offset + ray] = np.float32(guide.x) + along * ray_steps[0, ray]
                y[offset + ray] = np.float32(guide.y) + along * ray_steps[1, ray]
        _interpolate(image, x, y, block * total, 1 / bundle, words, values)
        for part in range(block * bundle):
            row, offset = start + part // bundle, np.uint64(part * spokes)
            for ray in range(np.uint64(spokes)):
                grey[row, ray] += values[offset + ray]
    return grey, steps


@kernel
def _interpolate(
    image: ImageBytes, x: Samples, y: Samples, count: int, share: float, words: NDArray[Any], values: Samples
) -> None:
    """Fill in that share of the grey level at each point. `x`, `y` and `words` are overwritten."""
    height, width, depth = image.shape
    places, uppers, lowers = words[0], words[1], words[2]
    right, bottom, zero = np.float32(width - 1), np.float32(height - 1), np.float32(0)
    for index in range(count):
        column, row = min(max(x[index], zero), right), min(max(y[index], zero), bottom)
        left = max(min(np.int32(column), np.int32(width - 2)), np.int32(0))
        top = max(min(np.int32(row), np.int32(height - 2)), np.int32(0))
        x[index], y[index] = column - np.float32(np.int32(left)), row - np.float32(np.int32(top))
        places[index] = top * np.int32(width) + left
    narrow, one, stride = image.reshape(-1), np.uint64(1), np.uint64(width)
    if depth == 1:
        for index in range(count):
            place = np.uint64(places[index])
            uppers[index] = narrow[place] | narrow[place + one] << 8
            lowers[index] = narrow[place + stride] | narrow[place + stride + one] << 8
    else:
        wide = narrow.view(np.uint16)
        for index in range(count):
            place = np.uint64(places[index])
            uppers[index] = wide[place] | wide[place + one] << 16
            lowers[index] = wide[place + stride] | wide[place + stride + one] << 16
    gain, bits = np.float32(share if depth == 1 else share / 257), 8 if depth == 1 else 16
    for index in range(count):
        upper, lower = _between(uppers[index], bits, x[index]), _between(lowers[index], bits, x[index])
        values[index] = gain * (upper + y[index] * (lower - upper))


@kernel
def _between(pair: int, bits: int, part: float) -> float:
    """Interpolate between two pixels that are packed into one word."""
    left, right = np.float32(np.int32(pair & (1 << bits) - 1)), np.float32(np.int32(pair >> bits))
    return left + part * (right - left)  # type: ignore[return-value]
