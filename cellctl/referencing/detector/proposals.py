"""From the proposer's maps to circles worth a closer look."""

import math
from bisect import bisect, insort
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cellctl.referencing.detector.inputs import (
    CELL_PX,
    FIRST_CELL_CENTRE_PX,
    TYPICAL_DIAMETER_PX,
    Pyramid,
    Tile,
    mosaic,
    proposer_input,
)

Network = Callable[[NDArray[np.int8]], Mapping[str, NDArray[Any]]]

MOST_PROPOSALS = 400
_LEAST_LOGIT = -0.55
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Circle(NamedTuple):
    x_px: float
    y_px: float
    diameter_px: float

    def distance_px(self, other: "Circle") -> float:
        return math.hypot(self.x_px - other.x_px, self.y_px - other.y_px)

    def is_part_of(self, outer: "Circle") -> bool:
        reach_px = min(0.35 * outer.diameter_px, 1.5 * self.diameter_px)
        return self.diameter_px < outer.diameter_px and self.distance_px(outer) < reach_px

    def resembles(self, other: "Circle") -> bool:
        smaller, larger = sorted((self.diameter_px, other.diameter_px))
        return larger < 1.3 * smaller and self.distance_px(other) < 0.25 * larger


class Circles:
    """Kept in order of x, so that a crowded frame does not compare every pair."""

    def __init__(self) -> None:
        self._circles: list[Circle] = []

    def add(self, circle: Circle) -> None:
        insort(self._circles, circle)

    def near(self, circle: Circle, reach_px: float | None = None) -> list[Circle]:
        """Those within a square. By default, no other can resemble this circle or have it as a part."""
        x_px, y_px, reach_px = circle.x_px, circle.y_px, reach_px or 1.5 * circle.diameter_px
        first, end = bisect(self._circles, (x_px - reach_px,)), bisect(self._circles, (x_px + reach_px,))
        return [other for other in self._circles[first:end] if abs(other.y_px - y_px) < reach_px]


def propose(pyramid: Pyramid, proposer: Network, least_logit: float = _LEAST_LOGIT) -> list[Circle]:
    """The likeliest first."""
    picture, tiles = mosaic(pyramid)
    maps = proposer(proposer_input(picture))
    logits = maps["presence"][..., 0]
    rows, columns = np.nonzero((logits > least_logit) & (logits == cv2.dilate(logits, _NEIGHBOURS)))
    circles: list[Circle] = []
    kept = Circles()
    for peak in np.argsort(-logits[rows, columns], kind="stable")[:MOST_PROPOSALS]:
        row, column = int(rows[peak]), int(columns[peak])
        right, down, log_size = maps["circle"][row, column].tolist()
        x_px, y_px = (cell * CELL_PX + FIRST_CELL_CENTRE_PX for cell in (column + right, row + down))
        circle = _in_image(Circle(x_px, y_px, TYPICAL_DIAMETER_PX * math.exp(log_size)), tiles)
        # Neighbouring levels overlap in size, and int8 peaks tie.
        if circle and not any(map(circle.resembles, kept.near(circle))):
            kept.add(circle)
            circles.append(circle)
    return circles


def _in_image(circle: Circle, tiles: list[Tile]) -> Circle | None:
    for tile in tiles:
        x_px, y_px = circle.x_px - tile.left_px + 0.5, circle.y_px - tile.top_px + 0.5
        if 0 <= x_px <= tile.width_px and 0 <= y_px <= tile.height_px:
            diameter_px = circle.diameter_px * tile.step_y_px
            return Circle(x_px * tile.step_x_px - 0.5, y_px * tile.step_y_px - 0.5, diameter_px)
    return None
