"""Detections against truth: the figures of the paper's tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cellctl.referencing.detector.detection import CLASSES, Detector, select
from cellctl.referencing.detector.proposals import Circle
from cellctl.referencing.elements import Status, measure_detection
from cellctl.referencing.quality_factor import qualities
from cellctl.training.detector.examples import Example

THRESHOLDS = tuple(percent / 100 for percent in range(10, 100, 5))
NOTHING = len(CLASSES)
"""In a confusion matrix, the row of false elements and the column of missed ones."""


def match(found: Sequence[Circle], truths: Sequence[Circle]) -> list[int | None]:
    """For each circle found, in order, the index of its truth. No truth is given twice."""
    matches: list[int | None] = []
    for circle in found:
        near = [
            (circle.distance_px(truth), index)
            for index, truth in enumerate(truths)
            if index not in matches
            and circle.distance_px(truth) < 0.3 * truth.diameter_px
            and 0.35 < circle.diameter_px / truth.diameter_px < 2
        ]
        matches.append(min(near)[1] if near else None)
    return matches


@dataclass
class Evaluation:
    threshold: float
    images: int = 0
    _confusion: dict[float, Any] = field(init=False)
    _qualities: dict[str, list[tuple[float, ...]]] = field(
        default_factory=lambda: {"detector": [], "spoke": []}
    )

    def __post_init__(self) -> None:
        thresholds = sorted({*THRESHOLDS, self.threshold})
        self._confusion = {threshold: np.zeros((NOTHING + 1,) * 2, int) for threshold in thresholds}

    def add(self, example: Example, detector: Detector) -> None:
        self.images += 1
        marks = [mark for mark in example.marks.tolist() if 0 <= mark[0] < NOTHING]
        labels, truths = [int(mark[0]) for mark in marks], [Circle(*mark[1:]) for mark in marks]
        candidates = detector.candidates(example.image)
        for threshold, confusion in self._confusion.items():
            detections = select(candidates, threshold)
            matches = match([detection.circle for detection in detections], truths)
            for missed in set(range(len(truths))).difference(matches):
                confusion[labels[missed], NOTHING] += 1
            for detection, index in zip(detections, matches, strict=True):
                confusion[
                    NOTHING if index is None else labels[index], CLASSES.index(detection.element_class)
                ] += 1
                if index is None or threshold != self.threshold:
                    continue
                self._qualities["detector"].append(
                    (labels[index], *qualities(detection.circle, truths[index]))
                )
                element = measure_detection(example.image, detection)
                if element.status is Status.MEASURED:
                    circle = Circle(element.x_px, element.y_px, 2 * element.outline.radius)
                    self._qualities["spoke"].append((labels[index], *qualities(circle, truths[index])))

    def figures(self) -> dict[str, Any]:
        """Ready for JSON. Rates are fractions, and None where nothing was there to count."""
        confusion = self._confusion[self.threshold]
        names = [known.value for known in CLASSES]
        return {
            "images": self.images,
            "elements": int(confusion[:NOTHING].sum()),
            **_rates(self.threshold, confusion),
            "confusion": {
                row: dict(zip([*names, "missed"], counts, strict=True))
                for row, counts in zip([*names, "false"], confusion.tolist(), strict=True)
            },
            "classes": {name: self._class_figures(label, confusion) for label, name in enumerate(names)},
            "quality": {stage: _mean_quality(rows) for stage, rows in self._qualities.items()},
            "by_threshold": [_rates(*entry) for entry in self._confusion.items()],
        }

    def _class_figures(self, label: int, confusion: Any) -> dict[str, Any]:
        return {
            "precision": _share(confusion[label, label], confusion[:, label].sum()),
            "recall": _share(confusion[label, label], confusion[label].sum()),
            "share_of_false": _share(confusion[NOTHING, label], confusion[NOTHING].sum()),
            "quality": {
                stage: _mean_quality([row for row in rows if row[0] == label])
                for stage, rows in self._qualities.items()
            },
        }


def _rates(threshold: float, confusion: Any) -> dict[str, float | None]:
    found, false, missed = (
        confusion[:NOTHING, :NOTHING],
        confusion[NOTHING].sum(),
        confusion[:, NOTHING].sum(),
    )
    return {
        "threshold": threshold,
        "false_rate": _share(false, found.sum() + false),
        "missed_rate": _share(missed, found.sum() + missed),
        "wrong_class_rate": _share(found.sum() - found.trace(), found.sum()),
        "f1": _share(2 * found.sum(), 2 * found.sum() + false + missed),
    }


def _mean_quality(rows: Sequence[tuple[float, ...]]) -> dict[str, float | None]:
    means = np.mean(rows, axis=0)[1:].tolist() if rows else [None] * 3
    return {"count": len(rows), **dict(zip(("qc", "qd", "q"), means, strict=True))}


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
