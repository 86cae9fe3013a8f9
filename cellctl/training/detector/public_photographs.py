"""The public photographs that the shipped model is trained on, and those held out to test it.

The photographs are not part of cellctl; the model card credits them. The circles in the .csv file are
model-labelled: a detector proposed them, and a language model that sees images corrected them.
"""

import csv
import re
from collections import defaultdict
from pathlib import Path

from cellctl.referencing.detector.detection import CLASSES
from cellctl.referencing.detector.proposals import Circle
from cellctl.referencing.images import read_image
from cellctl.training.detector.examples import OTHER, UNSURE, Example, as_marks

_LABELS = {known.value: index for index, known in enumerate(CLASSES)} | {"other": OTHER, "unsure": UNSURE}
_HELD_OUT_DAY = "IMG_20230512"
_FIRST_HELD_OUT_FRAME = {"frame": 760, "framea": 1540, "frameb": 1690, "framec": 630, "framed": 740}


def is_held_out(name: str) -> bool:
    """Neighbours show the same spot, so the split is by time: the second day, and the end of each clip."""
    if frame := re.fullmatch(r"(frame[a-d]?)(\d+)\.jpg", name):
        return int(frame[2]) >= _FIRST_HELD_OUT_FRAME[frame[1]]
    return name.startswith(_HELD_OUT_DAY)


def training_examples(data: Path) -> list[Example]:
    return [
        Example(read_image(data / file), as_marks(marks)).reduced()
        for file, marks in _marks().items()
        if not is_held_out(file.name)
    ]


def held_out_screws() -> dict[str, list[Circle]]:
    return {
        file.name: [Circle(*mark[1:]) for mark in marks if mark[0] == _LABELS["S"]]
        for file, marks in _marks().items()
        if file.parent.name == "screws" and is_held_out(file.name)
    }


def _marks() -> dict[Path, list[list[float]]]:
    marks = defaultdict(list)
    with Path(__file__).with_suffix(".csv").open(encoding="utf-8", newline="") as stream:
        for row in csv.DictReader(stream):
            circle = (float(row[key]) for key in Circle._fields)
            marks[Path(row["file"])].append([_LABELS[row["label"]], *circle])
    return marks
