"""Accuracy on images that this project did not render, through the detector and Spoke with default settings.

python benchmarks/referencing_accuracy.py [--model FILE]
"""

import argparse
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

from cellctl.referencing.detector.detection import Detector
from cellctl.referencing.detector.proposals import Circle
from cellctl.referencing.elements import Element, Status, measure_elements
from cellctl.referencing.images import read_image
from cellctl.training.detector.evaluation import match
from cellctl.training.detector.public_photographs import held_out_screws, is_held_out
from cellctl.training.markdown import table

Measure = Callable[[Path], list[Element]]
Row = tuple[str, str, str, bool]


def panels(folder: Path, measure: Measure) -> Iterator[Row]:
    total = false = found = wrong = 0
    centre_mm, diameter_mm = [], []
    for name, panel in json.loads((folder / "truth.json").read_text()).items():
        truths = [Circle(truth["x"], truth["y"], truth["d"]) for truth in panel["elements"]]
        elements = measure(folder / name)
        total += len(truths)
        for element, index in zip(elements, match([_circle(e) for e in elements], truths), strict=True):
            if index is None:
                false += 1
                continue
            found += 1
            wrong += element.element_class != panel["elements"][index]["label"]
            if element.status is Status.MEASURED:
                centre_mm.append(_circle(element).distance_px(truths[index]) * panel["mm_per_px"])
                diameter_mm.append(abs(element.diameter_px - truths[index].diameter_px) * panel["mm_per_px"])
    yield "false elements", str(false), "none", not false
    yield _at_most("missed", total - found, total, 1.5)
    yield _at_most("in the wrong class", wrong, found, 2)
    for what, errors, limit_mm in (("centre", centre_mm, 0.004), ("diameter", diameter_mm, 0.04)):
        figure = f"{fmean(errors):.4f} mm ({len(errors)} measured)"
        yield f"mean {what} error", figure, f"at most {limit_mm} mm", fmean(errors) <= limit_mm


def aircraft_skin(folder: Path, measure: Measure) -> Iterator[Row]:
    total = found = measured = 0
    for name, boxes in json.loads((folder / "open_holes.json").read_text()).items():
        if not (boxes and is_held_out(name)):
            continue
        holes = [element for element in measure(folder / name) if element.element_class in ("D", "Cs")]
        for x, y, width, height in boxes:
            inside = [
                hole for hole in holes if abs(hole.x_px - x) < width / 2 and abs(hole.y_px - y) < height / 2
            ]
            total += 1
            found += bool(inside)
            measured += any(hole.status is Status.MEASURED for hole in inside)
    yield _at_least("held-out open holes found as D or Cs", found, total, 90)
    yield _at_least("held-out open holes measured", measured, total, 80)


def screws(folder: Path, measure: Measure) -> Iterator[Row]:
    truths = held_out_screws()
    found = 0
    for name, circles in truths.items():
        heads = [
            _circle(element) for element in measure(folder / name) if element.element_class in ("S", "PR")
        ]
        found += any(index is not None for index in match(heads, circles))
    yield _at_least("held-out photographs with the screw found as S or PR", found, len(truths), 90)


def bare_surfaces(folder: Path, measure: Measure) -> Iterator[Row]:
    results = [measure(file) for file in sorted(folder.glob("*.jpg"))]
    measured = sum(any(element.status is Status.MEASURED for element in elements) for elements in results)
    yield _at_most("images with a measured element", measured, len(results), 1)
    yield _at_most("images with any element", sum(map(bool, results)), len(results), 5)


def _circle(element: Element) -> Circle:
    return Circle(element.x_px, element.y_px, element.diameter_px)


def _at_most(what: str, count: int, total: int, percent: float) -> Row:
    return what, _counted(count, total), f"at most {percent} %", 100 * count <= percent * total


def _at_least(what: str, count: int, total: int, percent: float) -> Row:
    return what, _counted(count, total), f"at least {percent} %", 100 * count >= percent * total


def _counted(count: int, total: int) -> str:
    return f"{100 * count / total:.1f} % ({count} of {total})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    detector = Detector(parser.parse_args().model)
    data = Path(os.environ.get("CELLCTL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not data.is_dir():
        print(f"Skipped: no outside data at {data}; set CELLCTL_DATA")
        return

    def measure(file: Path) -> list[Element]:
        return measure_elements(read_image(file), detector)

    rows = [
        (images.__name__, what, figure, target, "yes" if met else "NO")
        for images in (panels, aircraft_skin, screws, bare_surfaces)
        for what, figure, target, met in images(data / images.__name__, measure)
    ]
    print(table(["Images", "Figure", "Result", "Target", "Met"], rows))


if __name__ == "__main__":
    main()
