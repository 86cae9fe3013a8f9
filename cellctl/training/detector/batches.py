"""Augmented batches for each network: flips, turns, scale, shift, brightness, contrast, blur and noise."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cellctl.referencing.detector import inputs
from cellctl.referencing.detector.detection import CORRECTION_UNIT
from cellctl.referencing.detector.inputs import CELL_PX, CROP_PX, Pyramid
from cellctl.referencing.detector.proposals import Circle, Network, propose
from cellctl.settings.element_class import ElementClass
from cellctl.training.detector.examples import OTHER, UNSURE, Example
from simulators.scenes.panels.noise import direction

Batch = tuple[NDArray[np.int8], NDArray[np.float32]]

WINDOW_PX = 96
_CELL_Y_PX, _CELL_X_PX = np.mgrid[:WINDOW_PX:CELL_PX, :WINDOW_PX:CELL_PX] + inputs.FIRST_CELL_CENTRE_PX
_COUNTERSINK = ElementClass.COUNTERSINK.code - 1
_HOLES = ElementClass.DRILL.code - 1, _COUNTERSINK
_HOLE_WEIGHT = 3.5
"""Small holes look much like dirt, and only the verifier can tell them apart."""
_ASIDE_SHARE = 0.2
_ASIDE_DIAMETERS = 0.08, 0.27
"""Proposals lie twice as far from real holes as from rendered ones, and further from oblique ones."""
_DISTANT_SHARE = 0.12
_DISTANT_PX = 8, 17
_MOST_OVERSIZE = 2.2
"""Proposals have a least size, so the circle round a distant element can be this much too large."""


def proposer_batch(rng: Generator, sources: Sequence["Source"]) -> Batch:
    windows, targets = zip(*(source.window(rng) for source in sources), strict=True)
    pictures = [inputs.local_contrast(window) for window in _relight(rng, np.stack(windows))]
    for picture in pictures:
        # Each level of the mosaic ends in zeros.
        if rng.random() < 0.3:
            picture[: rng.integers(8)] = picture[:, WINDOW_PX - rng.integers(8) :] = 0
    return np.stack([inputs.proposer_input(picture) for picture in pictures]), np.stack(targets)


def _window(
    rng: Generator, example: Example, stretch: float
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    height_px, width_px = example.image.shape
    smallest_px, largest_px = inputs.PROPOSED_DIAMETERS_PX
    marks = example.marks[example.marks[:, 0] != OTHER]
    sure = marks[marks[:, 0] != UNSURE]
    if len(sure) and rng.random() < 0.65:
        _, x_px, y_px, diameter_px = sure[rng.integers(len(sure))].tolist()
        step_px = max(0.8, diameter_px / (smallest_px * (largest_px / smallest_px) ** rng.random()))
        centre = (x_px, y_px) + rng.uniform(-0.35, 0.35, 2) * WINDOW_PX * step_px
    else:
        step_px = max(1, height_px / inputs.SEARCH_HEIGHT_PX) * 2 ** rng.triangular(0, 0, 1.5)
        centre = rng.random(2) * (width_px, height_px)
    half = np.minimum(WINDOW_PX * step_px * 0.4, (width_px / 2, height_px / 2))
    centre = np.clip(centre, half, (width_px, height_px) - half)
    axes = _random_axes(rng, stretch) * step_px
    border = cv2.BORDER_REPLICATE
    if WINDOW_PX * step_px < 2 * min(height_px, width_px) and rng.random() < 0.8:
        border, marks = cv2.BORDER_REFLECT, _with_mirror_images(marks, height_px, width_px)
    window = inputs.halve(
        Pyramid(example.image).sample(centre[0], centre[1], axes / 2, WINDOW_PX * 2, border)
    )
    marks[:, 1:3] = (marks[:, 1:3] - centre) @ np.linalg.inv(axes).T + (WINDOW_PX - 1) / 2
    marks[:, 3] /= step_px
    nearby = np.abs(marks[:, 1:3] - WINDOW_PX / 2).max(axis=1) < WINDOW_PX / 2 + CELL_PX * 2
    return window, _cell_targets(marks[nearby])


def _with_mirror_images(marks: NDArray[np.float32], height_px: int, width_px: int) -> NDArray[np.float32]:
    for axis, length_px in ((1, width_px), (2, height_px)):
        before, after = marks.copy(), marks.copy()
        before[:, axis], after[:, axis] = -1 - marks[:, axis], 2 * length_px - 1 - marks[:, axis]
        marks = np.concatenate([marks, before, after])
    return marks


def _cell_targets(marks: NDArray[np.float32]) -> NDArray[np.float32]:
    targets = np.zeros((*_CELL_X_PX.shape, 5), np.float32)
    targets[..., 1] = 1
    smallest_px, largest_px = inputs.PROPOSED_DIAMETERS_PX
    for label, x_px, y_px, diameter_px in marks.tolist():
        right, down = x_px - _CELL_X_PX, y_px - _CELL_Y_PX
        distance_px = np.hypot(right, down)
        near = distance_px < max(CELL_PX, diameter_px * (0.5 if label == UNSURE else 0.3))
        if label in (UNSURE, _COUNTERSINK) or smallest_px * 0.7 < diameter_px < largest_px * 1.35:
            targets[near & (targets[..., 0] == 0), 1] = 0
        in_view = min(x_px, y_px) >= 0 and max(x_px, y_px) < WINDOW_PX
        if label != UNSURE and in_view and smallest_px * 0.95 <= diameter_px <= largest_px * 1.05:
            cells = distance_px <= max(distance_px.min(), CELL_PX * 0.75)
            targets[cells, :2] = 1, (_HOLE_WEIGHT if label in _HOLES else 2) / cells.sum()
            targets[cells, 2], targets[cells, 3] = right[cells] / CELL_PX, down[cells] / CELL_PX
            targets[cells, 4] = math.log(diameter_px / inputs.TYPICAL_DIAMETER_PX)
    return targets


def with_false_proposals(example: Example, proposer: Network) -> Example:
    """Adds what the proposer wrongly offers, which is what the verifier has to turn down."""
    proposals = propose(Pyramid(example.image), proposer, least_logit=-0.8)
    false = [(OTHER, *circle) for circle in proposals if _is_nothing(circle, example.marks)]
    return Example(example.image, np.array([*example.marks.tolist(), *false], np.float32).reshape(-1, 4))


def _is_nothing(circle: Circle, marks: NDArray[np.float32]) -> bool:
    for label, x_px, y_px, diameter_px in marks[marks[:, 0] != OTHER].tolist():
        size = circle.diameter_px / diameter_px
        off_centre = math.hypot(circle.x_px - x_px, circle.y_px - y_px) / diameter_px / max(1, size / 1.5)
        # A countersink's bore is a hole too; the detector drops it by its place.
        least_size = 0.0 if label in (_COUNTERSINK, UNSURE) else 0.5
        if off_centre < (0.6 if label == UNSURE else 0.35) and least_size < size < _MOST_OVERSIZE * 1.3:
            return False
    return True


class Source:
    """Draws samples from a set of examples. `stretch` imitates oblique views, for sets that have few."""

    def __init__(self, examples: Sequence[Example], stretch: float = 0.0) -> None:
        self._examples, self._stretch = examples, stretch
        self._owners = np.repeat(np.arange(len(examples)), [len(example.marks) for example in examples])
        self._marks = np.concatenate([example.marks for example in examples])
        labels = self._marks[:, 0].astype(int)
        counts = np.bincount(labels + 1, minlength=OTHER + 2)
        # Rare classes are drawn more often than they occur, but not as often as common ones.
        shares = np.sqrt(counts)
        shares[UNSURE + 1] = shares[OTHER + 1] = 0
        shares[OTHER + 1] = min(0.8 * shares.sum() or 1, 4 * math.sqrt(counts[OTHER + 1]))
        self._cumulative = np.cumsum(shares[labels + 1] / counts[labels + 1])

    def window(self, rng: Generator) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        return _window(rng, self._examples[int(rng.integers(len(self._examples)))], self._stretch)

    def crop(self, rng: Generator) -> tuple[NDArray[np.uint8], list[float]]:
        index = int(np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1], side="right"))
        example = self._examples[self._owners[index]]
        label, x_px, y_px, diameter_px = self._marks[index].tolist()
        if label != OTHER and rng.random() < 0.06:
            stray_x, stray_y = (rng.normal(0, 0.6, 2) * diameter_px * rng.random()).tolist()
            stray = Circle(x_px + stray_x, y_px + stray_y, diameter_px * 2 ** rng.uniform(-1.5, 1.5))
            if _is_nothing(stray, example.marks):
                label, (x_px, y_px, diameter_px) = OTHER, stray
        correction = np.clip(rng.normal(0, (0.05, 0.05, 0.13)) * rng.uniform(0.2, 1.6), -0.36, 0.36)
        distant_px = rng.uniform(*_DISTANT_PX) if rng.random() < _DISTANT_SHARE else None
        if distant_px and rng.random() < 0.5:
            oversize = _MOST_OVERSIZE ** rng.random()
            if label != OTHER or _is_nothing(Circle(x_px, y_px, diameter_px * oversize), example.marks):
                correction[2] = -math.log(oversize)
        axes = _random_axes(rng, self._stretch) * (diameter_px / math.exp(correction[2]))
        if rng.random() < _ASIDE_SHARE:
            aside = direction(rng, rng.uniform(*_ASIDE_DIAMETERS))
            shifted_x, shifted_y = (x_px, y_px) - axes @ aside
            if label != OTHER or _is_nothing(Circle(shifted_x, shifted_y, diameter_px), example.marks):
                correction[:2] = aside
        right_px, down_px = axes @ correction[:2]
        crop = inputs.crop(Pyramid(example.image), x_px - right_px, y_px - down_px, axes)
        if distant_px and distant_px < diameter_px:
            crop = _coarsen(crop, distant_px * inputs.CROP_DIAMETERS / math.exp(correction[2]))
        return _degrade(rng, crop, self._stretch), [label, *(correction / CORRECTION_UNIT)]


def verifier_batch(rng: Generator, sources: Sequence[Source]) -> Batch:
    crops, targets = zip(*(source.crop(rng) for source in sources), strict=True)
    samples = [inputs.verifier_input(crop) for crop in _relight(rng, np.stack(crops))]
    return np.stack(samples), np.array(targets, np.float32)


def _random_axes(rng: Generator, typical_stretch: float) -> NDArray[np.float64]:
    angle = rng.uniform(0, math.tau) if rng.random() < 0.7 else int(rng.integers(4)) * math.pi / 2
    stretch = math.exp(rng.normal(0, typical_stretch)) if rng.random() < 0.5 else 1.0
    cos, sin, mirror = math.cos(angle), math.sin(angle), 1 if rng.random() < 0.5 else -1
    return np.array([[cos * stretch * mirror, -sin * stretch], [sin / stretch * mirror, cos / stretch]])


def _coarsen(crop: NDArray[np.uint8], width_px: float) -> NDArray[np.uint8]:
    """As it would be if it had been enlarged from so few pixels."""
    small = cv2.resize(crop, (min(round(width_px), CROP_PX),) * 2, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(small, crop.shape))


def _degrade(rng: Generator, crop: NDArray[np.uint8], stretch: float) -> NDArray[np.uint8]:
    if rng.random() < 0.1:
        # The frame ends just beyond an element that nearly fills it.
        top, bottom, left = (rng.integers(0, 10, 3) * np.array([1, 1, rng.integers(2)])).tolist()
        inner = crop[top : CROP_PX - bottom, left:]
        crop = np.asarray(cv2.copyMakeBorder(inner, top, bottom, left, 0, cv2.BORDER_REPLICATE))
    if rng.random() < (0.22 if stretch else 0.07):
        crop = np.asarray(cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.4, 1.8 if stretch else 1.4)))
    return crop


def _relight(rng: Generator, images: NDArray[Any]) -> NDArray[np.uint8]:
    def each(values: NDArray[Any]) -> NDArray[np.float32]:
        return values.astype(np.float32)[:, np.newaxis, np.newaxis]

    count = len(images)
    grey = np.exp(np.log(images.astype(np.float32) / 255 + 1e-6) * each(np.exp(rng.normal(0, 0.2, count))))
    black = each(rng.normal(0, 10, count) * (rng.random(count) < 0.3))
    grey = grey * each(255 * np.exp(rng.normal(-0.08, 0.2, count))) + np.maximum(black, -4)
    grey += (rng.random(images.shape, np.float32) - 0.5) * each(rng.exponential(1.5, count))
    return np.asarray(np.clip(grey + 0.5, 0, 255), np.uint8)
