"""Small operations on maps. Sizes are in cells."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cellctl.forming.height_map import Flags, Floats

Doubles = NDArray[np.float64]
Window = tuple[slice, slice]
_BLUR_SMALLER_FROM = 4.0


def floats(values: Any) -> Floats:
    return np.asarray(values, np.float32)


def resized(values: Floats, shape: tuple[int, ...]) -> Floats:
    method = cv2.INTER_AREA if shape[0] < values.shape[0] else cv2.INTER_LINEAR
    return floats(cv2.resize(values, shape[::-1], interpolation=method))


def blurred(values: Floats, sigma: float) -> Floats:
    if sigma >= _BLUR_SMALLER_FROM:
        halved = floats(cv2.pyrDown(values))
        return floats(cv2.pyrUp(blurred(halved, np.sqrt(sigma**2 - 2) / 2), dstsize=values.shape[::-1]))
    size = 2 * int(2.5 * sigma + 0.7) + 1
    return floats(cv2.GaussianBlur(values, (size, size), sigma, borderType=cv2.BORDER_REPLICATE))


def local_mean(values: Floats, weights: Floats, sigma: float) -> Floats:
    """0 where there is no weight nearby."""
    return floats(blurred(values * weights, sigma) / (blurred(weights, sigma) + 1e-6))


def local_max(values: Floats, radius: int = 1) -> Floats:
    return floats(cv2.dilate(values, np.ones((2 * radius + 1,) * 2, np.uint8)))


def interpolated(sums: Floats, weights: Floats, enough: float = 1.0) -> Floats:
    """`sums / weights`, drawn from ever farther around wherever the weight is not `enough`."""
    if min(sums.shape) <= 2:
        return np.full_like(sums, sums.sum() / max(weights.sum(), 1e-12))
    wider = interpolated(floats(cv2.pyrDown(sums)) * 4, floats(cv2.pyrDown(weights)) * 4, enough)
    lacking = np.maximum(enough - weights, 0)
    return floats((sums + lacking * cv2.pyrUp(wider, dstsize=sums.shape[::-1])) / (weights + lacking))


def filled(values: Floats, known: Flags) -> Floats:
    return interpolated(np.where(known, values, np.float32(0)), floats(known))


def _disc(radius: float) -> NDArray[np.uint8]:
    offsets = np.arange(-int(radius), int(radius) + 1)
    return np.asarray(np.hypot(offsets, offsets[:, None]) <= radius, np.uint8)


def grown(region: Flags, radius: float) -> Flags:
    return np.asarray(cv2.dilate(region.view(np.uint8), _disc(radius))).view(np.bool_)


def shrunk(region: Flags, radius: float) -> Flags:
    return np.asarray(cv2.erode(region.view(np.uint8), _disc(radius))).view(np.bool_)


def interior(region: Flags, radius: float) -> Flags:
    """As `shrunk`, but the map's border counts as an edge too."""
    return shrunk(np.pad(region, 1), radius)[1:-1, 1:-1]


def opened(region: Flags, radius: float) -> Flags:
    return grown(shrunk(region, radius), radius)


def signed_distance(region: Flags) -> Floats:
    """To the region's edge, positive inside."""
    inside, outside = (
        cv2.distanceTransform(cells.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
        for cells in (region, ~region)
    )
    return floats(np.clip(np.where(region, inside - 0.5, 0.5 - outside), -1e4, 1e4))


def gradient(values: Floats) -> tuple[Floats, Floats]:
    """Along x and along y, per cell."""
    along_x, along_y = (
        cv2.Sobel(values, cv2.CV_32F, dx, 1 - dx, scale=1 / 8, borderType=cv2.BORDER_REPLICATE)
        for dx in (1, 0)
    )
    return floats(along_x), floats(along_y)


def sampled(values: Floats, columns: NDArray[Any], rows: NDArray[Any]) -> Floats:
    """Between the cells; beyond the map, its border goes on."""
    places = [floats(np.atleast_2d(axis)) for axis in (columns, rows)]
    found = cv2.remap(values, places[0], places[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return floats(found).reshape(columns.shape)


def warped(values: Floats, to_source: Doubles, shape: tuple[int, ...], beyond: float | None = None) -> Floats:
    """`to_source` takes the result's (column, row, 1) to that of `values`."""
    return floats(
        cv2.warpAffine(
            values,
            to_source[:2],
            shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE if beyond is None else cv2.BORDER_CONSTANT,
            borderValue=(beyond or 0.0,),
        )
    )


def regions(cells: Flags, most: int) -> list[tuple[Window, Flags]]:
    """The largest connected regions, each as a window and its cells within that window."""
    if not cells.any():
        return []
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    found = []
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:most]:
        left, top, width, height, _ = stats[label]
        window = slice(top, top + height), slice(left, left + width)
        found.append((window, np.asarray(labels[window] == label)))
    return found
