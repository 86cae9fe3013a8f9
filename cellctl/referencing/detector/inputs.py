"""What the detector's two networks see. Training and inference both go through here."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

Pixels = NDArray[Any]

INPUT_STEP = 1 / 32
"""The real value of one int8 step at either network's input."""

SEARCH_HEIGHT_PX = 288
PROPOSED_DIAMETERS_PX = (6.5, 36.0)
"""What the proposer finds at each level of the pyramid."""
CELL_PX = 8
FIRST_CELL_CENTRE_PX = 7.5
TYPICAL_DIAMETER_PX = 17.0

CROP_PX = 48
CROP_DIAMETERS = 1.5

_MARGIN_PX = 8
_MOST_STRETCH = 1.6
_MIDDLE = np.exp(-((np.mgrid[:CROP_PX, :CROP_PX] - (CROP_PX - 1) / 2) ** 2).sum(axis=0) / (2 * 11**2)).ravel()
_COMPRESSED_CONTRAST = np.round(np.arcsinh((np.arange(256) - 128) / 4) * 30).astype(np.int8)


class Pyramid:
    """An image and its halvings, each made when first needed."""

    def __init__(self, image: Pixels) -> None:
        self.height_px, self.width_px = image.shape
        self._levels = [image]

    def level(self, halvings: int) -> Pixels:
        while len(self._levels) <= halvings:
            self._levels.append(halve(self._levels[-1]))
        return self._levels[halvings]

    def sample(
        self, x_px: float, y_px: float, axes: NDArray[Any], size_px: int, border: int = cv2.BORDER_REPLICATE
    ) -> NDArray[np.uint8]:
        """A square round a point. The columns of `axes` are its two steps of one pixel, in the image."""
        (xx, xy), (yx, yy) = axes.tolist()
        step_px = math.sqrt(abs(xx * yy - xy * yx))
        halvings = max(0, math.floor(math.log2(step_px / 0.8)))
        shrink, middle = 0.5**halvings, (size_px - 1) / 2
        to_level = np.array(
            [[xx, xy, x_px + 0.5 - (xx + xy) * middle], [yx, yy, y_px + 0.5 - (yx + yy) * middle]]
        ) * shrink - (0, 0, 0.5)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        square = cv2.warpAffine(
            self.level(halvings), to_level, (size_px,) * 2, flags=flags, borderMode=border
        )
        return _eight_bits(square)


@dataclass(frozen=True)
class Tile:
    """Where one level lies in the mosaic, and how many of the image's pixels one of its own spans."""

    left_px: int
    top_px: int
    width_px: int
    height_px: int
    step_x_px: float
    step_y_px: float


def halve(image: Pixels) -> Pixels:
    height, width = (max(1, size // 2) for size in image.shape)
    return cv2.resize(image[: height * 2, : width * 2], (width, height), interpolation=cv2.INTER_AREA)


def mosaic(pyramid: Pyramid) -> tuple[NDArray[np.int8], list[Tile]]:
    """All levels in one picture, for one run of the proposer: the first on the left, the rest beside it."""
    shrink = max(1.0, pyramid.height_px / SEARCH_HEIGHT_PX)
    halvings = int(math.log2(shrink))
    source = pyramid.level(halvings)
    width, height = (max(1, round(size / shrink)) for size in (pyramid.width_px, pyramid.height_px))
    level = _eight_bits(cv2.resize(source, (width, height), interpolation=cv2.INTER_LINEAR))
    step_x, step_y = source.shape[1] * 2**halvings / width, source.shape[0] * 2**halvings / height
    tiles, levels = [Tile(0, 0, width, height, step_x, step_y)], [level]
    left, top = _whole_cells(width + _MARGIN_PX), 0
    while min(level.shape) > PROPOSED_DIAMETERS_PX[1]:
        level, step_x, step_y = halve(level), step_x * 2, step_y * 2
        tiles.append(Tile(left, top, level.shape[1], level.shape[0], step_x, step_y))
        levels.append(level)
        top += _whole_cells(level.shape[0] + _MARGIN_PX)
    shape = (_whole_cells(max(height, top - _MARGIN_PX)), _whole_cells(left + width // 2))
    picture = np.zeros(shape, np.int8)
    for tile, level in zip(tiles, levels, strict=True):
        rows = slice(tile.top_px, tile.top_px + tile.height_px)
        picture[rows, tile.left_px : tile.left_px + tile.width_px] = local_contrast(level)
    return picture, tiles


def local_contrast(image: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Compressed, so that a rivet under paint and a black hole both survive int8."""
    difference = cv2.addWeighted(image, 1, cv2.blur(image, (15, 15)), -1, 128)
    return np.asarray(cv2.LUT(difference, _COMPRESSED_CONTRAST))


def proposer_input(picture: NDArray[np.int8]) -> NDArray[np.int8]:
    """Blocks of 4 x 4 pixels as 16 channels: convolutions over one channel are several times slower."""
    height, width = picture.shape
    blocks = picture.view(np.int32).reshape(height // 4, 4, width // 4).transpose(0, 2, 1)
    return np.ascontiguousarray(blocks).view(np.int8)


def crop(pyramid: Pyramid, x_px: float, y_px: float, axes: NDArray[Any]) -> NDArray[np.uint8]:
    """The verifier's view of a circle. The columns of `axes` are two of its diameters at right angles."""
    return halve(pyramid.sample(x_px, y_px, axes * (CROP_DIAMETERS / (2 * CROP_PX)), 2 * CROP_PX))


def rounding_axes(crop: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Axes of unit area along which the oval in the middle of a crop would look round."""
    grey = cv2.GaussianBlur(crop.astype(np.float32), (0, 0), 1)
    slopes = np.stack([cv2.Sobel(grey, cv2.CV_32F, 1 - axis, axis).ravel() for axis in (0, 1)])
    strengths, directions = np.linalg.eigh((slopes * _MIDDLE) @ slopes.T + 1e-3 * np.eye(2))
    stretch = min((strengths[1] / strengths[0]) ** 0.25, _MOST_STRETCH)
    return np.asarray(directions @ np.diag([stretch, 1 / stretch]) @ directions.T)


@njit(cache=True, nogil=True)
def verifier_input(crop: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Two views of a crop, in blocks of 2 x 2: how dark it is, and its detail at full contrast."""
    counts, brightest = np.zeros(256, np.int64), 0
    for pixel in crop.flat:
        counts[pixel] += 1
        brightest = max(brightest, int(pixel) + 1)
    logs, mean, mean_square = np.empty(256), 0.0, 0.0
    for grey in range(brightest):
        logs[grey] = math.log(grey + brightest * 0.02 + 1)
        mean += logs[grey] * counts[grey] / crop.size
        mean_square += logs[grey] ** 2 * counts[grey] / crop.size
    gain = 32 / math.sqrt(mean_square - mean * mean + 2e-4)
    views = np.empty((256, 2), np.int8)
    for grey in range(brightest):
        views[grey, 0] = round(math.sqrt(grey / brightest) * 128 - 80)
        views[grey, 1] = round(min(max((logs[grey] - mean) * gain, -127.0), 127.0))
    blocks = np.empty((CROP_PX // 2, CROP_PX // 2, 8), np.int8)
    for y in range(CROP_PX):
        for x in range(CROP_PX):
            for view in range(2):
                blocks[y // 2, x // 2, y % 2 * 4 + x % 2 * 2 + view] = views[crop[y, x], view]
    return blocks


def _eight_bits(image: Pixels) -> NDArray[np.uint8]:
    return image if image.dtype == np.uint8 else np.asarray(cv2.convertScaleAbs(image, alpha=1 / 257))


def _whole_cells(length_px: int) -> int:
    return -(-length_px // CELL_PX) * CELL_PX
