"""The printed target: a ChArUco board, whose corners can be named from any part of it."""

from typing import NamedTuple

import cv2
import numpy as np

from cellctl.referencing.images import Image, to_bytes
from cellctl.referencing.spoke.outline import Floats

COLUMNS, ROWS = 52, 38
CELLS = 11
"""A square is this many cells wide, and the marker in it 7."""
_MARGIN_MM = 8


class Corners(NamedTuple):
    """Each has rows x and y."""

    image_px: Floats
    target_mm: Floats


def _board() -> cv2.aruco.CharucoBoard:
    return cv2.aruco.CharucoBoard(
        (COLUMNS, ROWS), CELLS, 7, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_1000)
    )


def target_cells() -> Image:
    """The board with one pixel a cell, black 0 and white 255."""
    return _board().generateImage((COLUMNS * CELLS, ROWS * CELLS))


def target_svg(square_mm: float) -> str:
    width_mm, height_mm = COLUMNS * square_mm + 2 * _MARGIN_MM, ROWS * square_mm + 2 * _MARGIN_MM
    runs = []
    for row, cells in enumerate(target_cells()):
        changes = np.flatnonzero(np.diff(cells == 0, prepend=False, append=False))
        runs += [f"M{first} {row}H{last}v1H{first}z" for first, last in changes.reshape(-1, 2)]
    caption = f"{square_mm:g} mm squares. Print at 100 %: the board is {COLUMNS * square_mm:g} mm wide."
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width_mm:g}mm" height="{height_mm:g}mm" '
        f'viewBox="0 0 {width_mm:g} {height_mm:g}">\n<rect width="100%" height="100%" fill="white"/>\n'
        f'<path transform="translate({_MARGIN_MM} {_MARGIN_MM}) scale({square_mm / CELLS:.9g})" '
        f'd="{"".join(runs)}"/>\n'
        f'<text x="{_MARGIN_MM}" y="{height_mm - 3:g}" font-family="sans-serif" '
        f'font-size="{min(3, square_mm):g}">{caption}</text>\n</svg>\n'
    )


def find_corners(image: Image, square_mm: float) -> Corners:
    """Every corner that can be named, perhaps none."""
    grey, board = to_bytes(image), _board()
    # Markers are read most surely, and quickly, where they are not very large.
    for scale in (1000 / max(*grey.shape, 1000), 1.0):
        small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        rough, numbers, _, _ = cv2.aruco.CharucoDetector(board).detectBoard(small)
        if numbers is not None and len(numbers) >= 12:
            break
    else:
        return Corners(np.empty((2, 0)), np.empty((2, 0)))
    rough = (rough.reshape(-1, 2) + 0.5) / scale - 0.5
    squares = np.asarray(board.getChessboardCorners(), float)[numbers.ravel().astype(int), :2] / CELLS
    square_px = float(np.sqrt(rough.var(axis=0).sum() / squares.var(axis=0).sum()))
    # The window must stay clear of the markers, which begin two cells from a corner.
    reach = max(2, round(1.3 * square_px / CELLS))
    criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 0.001)
    inside = ((rough > reach + 1) & (rough < np.array(grey.shape[::-1]) - reach - 2)).all(axis=1)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), max(0.8, reach / 8))
    exact = cv2.cornerSubPix(smooth, rough[inside].astype(np.float32), (reach, reach), (-1, -1), criteria)
    return Corners(exact.reshape(-1, 2).T.astype(float), squares[inside].T * square_mm)
