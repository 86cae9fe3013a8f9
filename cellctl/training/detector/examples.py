"""Labelled images in memory, as training uses them."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellctl.atomic import write_atomically
from cellctl.referencing.detector.detection import CLASSES
from cellctl.referencing.detector.inputs import SEARCH_HEIGHT_PX, halve
from simulators.scenes.panels.random_scenes import random_scene

OTHER = len(CLASSES)
"""The label of something that must not be found."""
UNSURE = -1
"""The label of something that is neither rewarded nor punished."""

SCENE_PX = 192
SCENES_PER_FILE = 500
_ENOUGH_DIAMETER_PX = 40


@dataclass(frozen=True)
class Example:
    image: NDArray[Any]
    marks: NDArray[np.float32]
    """Rows of label, x, y and diameter in pixels."""

    def reduced(self) -> "Example":
        """Halved for as long as neither network would see the difference, to save memory."""
        smallest_px = self.marks[:, 3].min(initial=np.inf)
        if self.image.shape[0] < 2 * SEARCH_HEIGHT_PX or smallest_px < 2 * _ENOUGH_DIAMETER_PX:
            return self
        marks = self.marks * (1, 0.5, 0.5, 0.5) - (0, 0.25, 0.25, 0)
        return Example(halve(self.image), marks.astype(np.float32)).reduced()


def as_marks(rows: Sequence[Sequence[float]]) -> NDArray[np.float32]:
    return np.array(rows, np.float32).reshape(-1, 4)


def rendered_example(
    rng: np.random.Generator, height_px: int = SCENE_PX, width_px: int = SCENE_PX
) -> Example:
    scene = random_scene(rng, height_px, width_px)
    labels = {element_class.value: index for index, element_class in enumerate(CLASSES)}
    rows = [
        (labels.get(e.label, OTHER), e.x_px, e.y_px, e.diameter_px) for e in scene.elements + scene.decoys
    ]
    return Example(scene.image, as_marks(rows))


def unseen_scenes(count: int) -> Iterator[Example]:
    """Always the same, and from a seed that no training run can have."""
    rng = np.random.default_rng([2**32 - 1, 1])
    return (rendered_example(rng, 288, 344) for _ in range(count))


def rendered_examples(count: int, seed: int, cache: Path) -> Iterator[Example]:
    """Kept in the cache folder, so that a resumed run need not render them again."""
    for first in range(0, count, SCENES_PER_FILE):
        size = min(SCENES_PER_FILE, count - first)
        file = cache / f"scenes-{seed}-{first}-{size}.npz"
        if not file.exists():
            rng = np.random.default_rng([seed, first])
            _save([rendered_example(rng) for _ in range(size)], file)
        with np.load(file) as saved:
            marks = np.split(saved["marks"], np.cumsum(saved["counts"])[:-1])
            yield from map(Example, saved["images"], marks)


def _save(examples: list[Example], file: Path) -> None:
    content = io.BytesIO()
    np.savez(
        content,
        images=np.stack([example.image for example in examples]),
        marks=np.concatenate([example.marks for example in examples]),
        counts=[len(example.marks) for example in examples],
    )
    write_atomically(file, content.getvalue())
