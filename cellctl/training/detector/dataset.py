"""The user's labelled images."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cellctl.errors import CellctlError
from cellctl.referencing.detector.detection import CLASSES
from cellctl.referencing.images import read_image
from cellctl.training.detector.examples import Example, as_marks
from cellctl.training.detector.labels import LabelOwners, label_file, read_labels


class Dataset:
    """No label file means not yet labelled; only an empty one says that the image holds no element."""

    def __init__(self, images: Sequence[Path], report: Callable[[Exception], None]) -> None:
        """An image that cannot be read is reported once, and left out from then on."""
        self.files = [image for image in images if label_file(image).is_file()]
        self.is_whole = True
        self._report = report
        if images and not self.files:
            raise CellctlError(
                f"no image has labels, such as {label_file(images[0])}; `cellctl label` proposes some"
            )
        owners = LabelOwners()
        for image in self.files:
            owners.label_file(image)
        if unlabelled := len(images) - len(self.files):
            print(f"Leaving out {unlabelled} images that have no label file", file=sys.stderr)

    def examples(self, part: slice = slice(None)) -> Iterator[Example]:
        for file in self.files[part]:
            try:
                image = read_image(file)
            except (CellctlError, OSError) as error:
                self._report(error)
                self.files.remove(file)
                self.is_whole = False
                continue
            labels = read_labels(label_file(file), image.shape)
            yield Example(image, as_marks([(CLASSES.index(known), *circle) for known, circle in labels]))
        if not (self.files or self.is_whole):
            raise CellctlError("none of the labelled images could be read")
