"""The user's labelled images."""

import sys
from collections.abc import Sequence
from pathlib import Path

from cellctl.errors import CellctlError
from cellctl.referencing.detector.detection import CLASSES
from cellctl.referencing.images import read_image
from cellctl.training.detector.examples import Example, as_marks
from cellctl.training.detector.labels import label_file, read_labels


def labelled(images: Sequence[Path]) -> list[Path]:
    """No label file means not yet labelled; only an empty one says that the image holds no element."""
    kept = [image for image in images if label_file(image).is_file()]
    if images and not kept:
        raise CellctlError(
            f"no image has labels, such as {label_file(images[0])}; `cellctl label` proposes some"
        )
    if len(kept) < len(images):
        print(f"Leaving out {len(images) - len(kept)} images that have no label file", file=sys.stderr)
    return kept


def read_example(file: Path) -> Example:
    image = read_image(file)
    labels = read_labels(label_file(file), image.shape)
    return Example(
        image, as_marks([(CLASSES.index(element_class), *circle) for element_class, circle in labels])
    )
