from pathlib import Path
from typing import Annotated

import typer

from cellctl.cli.app import app
from cellctl.cli.detector_options import DetectorFile, Images, Threshold
from cellctl.cli.files import expand, process_each
from cellctl.settings.referencing import DEFAULT_THRESHOLD


@app.command()
def label(
    images: Images,
    model: DetectorFile = None,
    threshold: Threshold = DEFAULT_THRESHOLD,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing label files.")] = False,
) -> None:
    """Propose labels in YOLO's format, to be corrected in a labelling tool."""
    from cellctl.referencing.detector.detection import Detector
    from cellctl.referencing.detector.proposals import Circle
    from cellctl.referencing.elements import measure_elements
    from cellctl.referencing.images import IMAGE_SUFFIXES, read_image
    from cellctl.training.detector.labels import label_files, refuse_shared, write_labels

    detector = Detector(model)
    targets = label_files(expand(images, IMAGE_SUFFIXES))
    refuse_shared(targets)

    def propose(file: Path) -> None:
        target = targets[file]
        if file.exists() and target.exists() and not overwrite:
            print(f"{target}: kept")
            return
        image = read_image(file)
        labels = [
            (element.element_class, Circle(element.x_px, element.y_px, 2 * element.outline.radius))
            for element in measure_elements(image, detector, threshold)
            if element.element_class
        ]
        write_labels(target, labels, image.shape)
        print(f"{target}: {' '.join(element_class for element_class, _ in labels) or 'no element'}")

    process_each(targets, propose)
