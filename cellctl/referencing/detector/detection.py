"""Finds and classifies the elements in an image.

One pass of a small network over an image pyramid proposes circles of any size. A second network then sees
each at one standard size, and gives its class, its score and a better circle. Both are in one int8 file.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellctl.inference import SHIPPED_MODELS
from cellctl.referencing.detector.inputs import CROP_PX, Pyramid, crop, rounding_axes, verifier_input
from cellctl.referencing.detector.model import DetectorModel
from cellctl.referencing.detector.proposals import Circle, Circles, propose
from cellctl.referencing.images import require_image
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import DEFAULT_THRESHOLD

SHIPPED_DETECTOR = SHIPPED_MODELS / "detector.tflite"
CLASSES = tuple(ElementClass)
"""The verifier's channels; one more follows them, for anything else."""
CORRECTION_UNIT = 0.1
"""The verifier's corrections are in this share of the diameter."""

CERTAIN = 0.96
_POSSIBLE = 0.015
_HOPELESS = 0.12
_IN_DOUBT = 0.4, 0.9
_LARGE_CORRECTION = 0.12
_UPRIGHT, _TURNED = np.eye(2), np.array([[0.0, -1.0], [-1.0, 0.0]])
_FURTHER_VIEWS = (
    -_UPRIGHT,
    np.array([[1, -1], [1, 1]]) / math.sqrt(2),
    np.array([[1, 1], [1, -1]]) / math.sqrt(2),
    np.array([[0.0, -1.0], [1.0, 0.0]]),
)


@dataclass(frozen=True)
class Detection:
    """Pixel (0, 0) is the centre of the top-left pixel. The circle is the outermost: Hx across corners."""

    element_class: ElementClass
    score: float
    x_px: float
    y_px: float
    diameter_px: float
    possible_classes: frozenset[ElementClass] = frozenset()
    """Those that the detector cannot rule out."""
    hole: Circle | None = None
    """For a countersink in doubt: the drilled hole within it, if that is certain."""

    @property
    def circle(self) -> Circle:
        return Circle(self.x_px, self.y_px, self.diameter_px)


class Detector:
    """Not thread-safe."""

    def __init__(self, model: Path | None = None) -> None:
        self._model = DetectorModel(model or SHIPPED_DETECTOR)
        self.version = self._model.version
        # A blank frame has no proposals, so it would leave this to the first real one.
        self._model.verify(verifier_input(np.zeros((CROP_PX, CROP_PX), np.uint8)))

    def detect(
        self,
        image: NDArray[Any],
        threshold: float = DEFAULT_THRESHOLD,
        wanted: Callable[[Circle], bool] | None = None,
    ) -> list[Detection]:
        """Take 2-D uint8, or uint16 using the full range. The highest score comes first.

        `wanted` saves time by turning proposals down unseen. Their circles are rough: be generous.
        """
        return select(self.candidates(image, wanted), threshold)

    def candidates(
        self, image: NDArray[Any], wanted: Callable[[Circle], bool] | None = None
    ) -> list[Detection]:
        """Everything that was looked at, whatever its score, for `select`."""
        require_image(image)
        pyramid = Pyramid(image)
        candidates: list[Detection] = []
        certain = Circles()
        for proposal in filter(wanted, propose(pyramid, self._model.propose)):
            if not any(
                proposal.resembles(other) or proposal.is_part_of(other) for other in certain.near(proposal)
            ):
                candidates.append(self._verify(pyramid, proposal))
                if candidates[-1].score > CERTAIN:
                    certain.add(candidates[-1].circle)
        return candidates

    def _verify(self, pyramid: Pyramid, proposal: Circle) -> Detection:
        shares, circle = self._look(pyramid, proposal, _UPRIGHT)
        moved = abs(math.log(circle.diameter_px / proposal.diameter_px)) > _LARGE_CORRECTION
        if shares[-1] < 1 - _HOPELESS and (shares.max() < CERTAIN or moved):
            second_shares, circle = self._look(pyramid, circle, _TURNED)
            shares = (shares + second_shares) / 2
            if _is_in_doubt(shares):
                shares, circle = self._look_closely(pyramid, circle, second_shares)
        possible = frozenset(compress(CLASSES, shares >= _POSSIBLE))
        return Detection(CLASSES[int(shares[:-1].argmax())], _score(shares), *circle, possible)

    def _look_closely(
        self, pyramid: Pyramid, circle: Circle, shares: NDArray[Any]
    ) -> tuple[NDArray[Any], Circle]:
        """The mean of that look and of several more, turned each way and as if from straight above."""
        square_on, looks = rounding_axes(crop(pyramid, *circle[:2], _UPRIGHT * circle.diameter_px)), [shares]
        for view in _FURTHER_VIEWS:
            shares, circle = self._look(pyramid, circle, square_on @ view)
            looks.append(shares)
            if not _is_in_doubt(np.mean(looks, axis=0)):
                break
        return np.mean(looks, axis=0), circle

    def _look(self, pyramid: Pyramid, circle: Circle, axes: NDArray[Any]) -> tuple[NDArray[Any], Circle]:
        x_px, y_px, diameter_px = circle
        outputs = self._model.verify(verifier_input(crop(pyramid, x_px, y_px, axes * diameter_px)))
        odds = np.exp(outputs["classes"] - outputs["classes"].max())
        correction = outputs["correction"] * CORRECTION_UNIT
        right_px, down_px = (axes @ correction[:2] * diameter_px).tolist()
        return odds / odds.sum(), Circle(
            x_px + right_px, y_px + down_px, diameter_px * math.exp(correction[2])
        )


def _score(shares: NDArray[Any]) -> float:
    """An element that is surely one of two classes is still an element; doubt spread wider is not."""
    return float(sum(sorted(shares[:-1].tolist())[-2:]))


def _is_in_doubt(shares: NDArray[Any]) -> bool:
    return _IN_DOUBT[0] < _score(shares) < _IN_DOUBT[1]


def select(candidates: list[Detection], threshold: float) -> list[Detection]:
    """One detection for each element: none for a countersink's bore or a screw's drive."""
    distinct: dict[Circle, Detection] = {}
    kept = Circles()
    for candidate in sorted(candidates, key=lambda candidate: -candidate.score):
        circle = candidate.circle
        if candidate.score >= threshold and not any(map(circle.resembles, kept.near(circle))):
            kept.add(circle)
            distinct[circle] = candidate
    return [
        _with_hole(found, distinct.values())
        for circle, found in distinct.items()
        if not any(map(circle.is_part_of, kept.near(circle)))
    ]


def _with_hole(found: Detection, others: Iterable[Detection]) -> Detection:
    if found.element_class is not ElementClass.COUNTERSINK or found.score >= CERTAIN:
        return found
    holes = (
        other.circle
        for other in others
        if other.element_class is ElementClass.DRILL and other.score >= CERTAIN
    )
    return replace(found, hole=next((hole for hole in holes if hole.is_part_of(found.circle)), None))
