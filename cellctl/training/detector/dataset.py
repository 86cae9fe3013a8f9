"""The user's labelled images."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cellctl.errors import CellctlError
from cellctl.referencing.detector.detection import CLASSES
from cellctl.referencing.images import read_image
from cellctl.training.detector.examples import Example, as_marks
from cellctl.training.detector.labels import label_files, read_labels, refuse_shared


class Dataset:
    """No label file means not yet labelled; only an empty one says that the image holds no element."""

    def __init__(self, images: Sequence[Path], report: Callable[[Exception], None]) -> None:
        """An image that cannot be read is reported once, and left out from then on."""
        self._report = report
        wanted = label_files(images)
        self.label_files = {image: file for image, file in wanted.items() if file.is_file()}
        if images and not self.label_files:
            raise CellctlError(
                f"no image has labels, such as {next(iter(wanted.values()))}; `cellctl label` proposes some"
            )
        refuse_shared(self.label_files)
        if unlabelled := len(wanted) - len(self.label_files):
            print(f"Leaving out {unlabelled} images that have no label file", file=sys.stderr)

    def examples(self, part: slice = slice(None)) -> Iterator[Example]:
        for file, labelled_in in list(self.label_files.items())[part]:
            try:
                image = read_image(file)
            except (CellctlError, OSError) as error:
                self._report(error)
                del self.label_files[file]
                if not self.label_files:
                    raise CellctlError("none of the labelled images could be read") from None
                continue
            labels = read_labels(labelled_in, image.shape)
            yield Example(image, as_marks([(CLASSES.index(known), *circle) for known, circle in labels]))
