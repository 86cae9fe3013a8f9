"""Batches of crops, drawn most often from where the network is still wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from cellctl.forming.height_map import Flags, Floats
from cellctl.forming.network.classifier import CELL_PX, FIRST_CELL_PX
from cellctl.forming.network.inputs import VIEW_PX, Pixels
from cellctl.training.forming import painting
from cellctl.training.forming.examples import CLEAN, DEFECT, DOUBTFUL, MARK_PX, UNKNOWN_DEFECT, Example, Marks

Crop = tuple[Pixels, Marks]

_SIZES = [(127, 32)] * 7 + [(VIEW_PX, 12)]
"""Pixels and count. Small crops are quicker; whole views keep the network used to the size that ships."""
_WHOLE_VIEW_SHARE = 0.35
_FIRST_CELL, _CELL = FIRST_CELL_PX // MARK_PX, CELL_PX // MARK_PX
_REVIEWED_AT_ONCE = 16


@dataclass
class _Item:
    pixels: Pixels
    marks: Marks
    whole: bool
    difficulty: float = 0.0
    """From 0 to 1."""
    focus: tuple[int, int] | None = None
    """The mark at which the network last came nearest to a false alarm."""


class _Urn:
    def __init__(self, items: list[_Item]) -> None:
        self.items = items
        difficulty = np.array([item.difficulty for item in items])
        self._edges = np.cumsum(difficulty + max(difficulty.sum() / max(len(items), 1), 0.02))

    def draw(self, rng: Generator) -> _Item:
        return self.items[int(np.searchsorted(self._edges, rng.random() * self._edges[-1]))]


class Pool:
    """Examples from one source. Call `review` before drawing if any has an unknown defect."""

    def __init__(self, examples: Sequence[Example], painted: bool) -> None:
        self._painted = painted
        self._items: list[_Item] = []
        self._unlocated: list[list[_Item]] = []
        for example in examples:
            pairs = enumerate(zip(example.views, example.marks.copy(), strict=True))
            items = [_Item(pixels, marks, whole=index == 0) for index, (pixels, marks) in pairs]
            if example.kind == UNKNOWN_DEFECT:
                self._unlocated.append(items)
            else:
                self._items += [item for item in items if (item.marks != DOUBTFUL).any()]
        self._fill_urns()

    def review(self, evidence_of: Callable[[Pixels], Floats]) -> None:
        """Find the hard views, and take each unknown defect to be where the evidence is strongest."""
        for start in range(0, len(self._items), _REVIEWED_AT_ONCE):
            items = self._items[start : start + _REVIEWED_AT_ONCE]
            for item, evidence in zip(
                items, evidence_of(np.stack([item.pixels for item in items])), strict=True
            ):
                _assess(item, evidence)
        for items in self._unlocated:
            evidence = evidence_of(np.stack([item.pixels for item in items]))
            view, row, column = np.unravel_index(evidence.argmax(), evidence.shape)
            for item in items:
                item.marks[:] = DOUBTFUL
            items[view].marks[_FIRST_CELL + _CELL * row, _FIRST_CELL + _CELL * column] = DEFECT
        self._fill_urns()

    def draw(self, rng: Generator, size_px: int) -> Crop:
        defective, whole = rng.random() < 0.42, rng.random() < _WHOLE_VIEW_SHARE
        paint = self._painted and not whole and rng.random() < (0.6 if defective else 0.3)
        if paint and (crop := self._painted_crop(rng, size_px, defective)):
            return crop
        preferred = [
            (defective, whole),
            (defective, not whole),
            (not defective, whole),
            (not defective, not whole),
        ]
        urn = next(self._urns[key] for key in preferred if self._urns[key].items)
        return _crop(rng, urn.draw(rng), size_px)

    def _painted_crop(self, rng: Generator, size_px: int, defective: bool) -> Crop | None:
        for _ in range(4 if self._urns[False, False].items else 0):
            pixels, marks = _crop(rng, self._urns[False, False].draw(rng), size_px)
            if not defective:
                return painting.with_artefacts(rng, pixels), marks
            if painted := painting.with_defect(rng, pixels):
                return painted[0], np.maximum(painted[1], marks)
        return None

    def _fill_urns(self) -> None:
        located = [item for items in self._unlocated for item in items if item.marks.max() == DEFECT]
        groups: dict[tuple[bool, bool], list[_Item]] = {
            (a, b): [] for a in (False, True) for b in (False, True)
        }
        for item in self._items + located:
            groups[bool(item.marks.max() == DEFECT), item.whole].append(item)
        self._urns = {key: _Urn(items) for key, items in groups.items()}


def next_batch(rng: Generator, pools: Sequence[Pool], shares: Sequence[float]) -> tuple[Pixels, Floats]:
    size_px, count = _SIZES[rng.integers(len(_SIZES))]
    crops = [
        _turned(rng, *pools[index].draw(rng, size_px)) for index in rng.choice(len(pools), count, p=shares)
    ]
    return np.stack([pixels for pixels, _ in crops]), np.stack([_targets(marks) for _, marks in crops])


def _crop(rng: Generator, item: _Item, size_px: int) -> Crop:
    size = (size_px + 1) // MARK_PX
    room = len(item.marks) - size
    corner = rng.integers(room + 1, size=2)
    defects = np.argwhere(item.marks == DEFECT)
    if len(defects) or (item.focus and rng.random() < 0.3 + item.difficulty):
        centre = defects[rng.integers(len(defects))] if len(defects) else np.array(item.focus)
        corner = np.clip(centre - size // 2 + rng.integers(-6, 7, 2), 0, room)
    top, left = corner
    pixels = item.pixels[MARK_PX * top :, MARK_PX * left :][:size_px, :size_px]
    return pixels, item.marks[top : top + size, left : left + size]


def _turned(rng: Generator, pixels: Pixels, marks: Marks) -> Crop:
    """One of the square's eight symmetries."""
    if rng.random() < 0.5:
        pixels, marks = np.asarray(cv2.transpose(pixels), np.int8), marks.T
    for axis in (0, 1):
        if rng.random() < 0.5:
            pixels, marks = np.asarray(cv2.flip(pixels, axis), np.int8), np.flip(marks, axis)
    return pixels, marks


def _targets(marks: Marks) -> Floats:
    """For each cell of the evidence: clean, near a defect, on it. See `squeezenet.loss`."""

    def within(region: Flags, reach: int) -> Flags:
        spread = cv2.dilate(
            np.ascontiguousarray(region).view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)
        )
        return np.asarray(spread)[_FIRST_CELL:-_FIRST_CELL:_CELL, _FIRST_CELL:-_FIRST_CELL:_CELL] > 0

    defect = marks == DEFECT
    return np.stack([~within(marks != CLEAN, 6), within(defect, 5), within(defect, 2)], axis=-1).astype(
        np.float32
    )


def _assess(item: _Item, evidence: Floats) -> None:
    clean, near, _ = np.moveaxis(_targets(item.marks) > 0, -1, 0)
    if near.any():
        wrongness = -evidence[near].max()
    else:
        alarms = np.where(clean, evidence, -np.inf)
        row, column = np.unravel_index(alarms.argmax(), alarms.shape)
        item.focus = _FIRST_CELL + _CELL * int(row), _FIRST_CELL + _CELL * int(column)
        wrongness = alarms[row, column]
    item.difficulty = float(0.5 + 0.5 * np.tanh(wrongness / 2 + 1))
