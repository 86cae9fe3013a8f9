"""Labels in YOLO's format: a text file for each image, with a line `class x y width height` for each box."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from cellctl.atomic import write_atomically
from cellctl.errors import CellctlError
from cellctl.referencing.detector.detection import CLASSES
from cellctl.referencing.detector.proposals import Circle
from cellctl.settings.element_class import ElementClass

Label = tuple[ElementClass, Circle]

CLASS_LIST = "classes.txt"
_CLASS_LISTS = (CLASS_LIST, "obj.names", "data.yaml", "dataset.yaml")
_BY_NAME = {name.lower(): known for known in CLASSES for name in (known.value, known.name)}
_MOST_BYTES = 1_000_000
_AT_EDGE_PX = 1


def label_file(image: Path) -> Path:
    """Beside the image, unless it is under `images/` and its label under a `labels/` next to that."""
    beside = image.with_suffix(".txt")
    for folder in _plain(image).parents:
        if folder.name == "images" and folder.with_name("labels").is_dir():
            apart = folder.with_name("labels") / _plain(beside).relative_to(folder)
            if not beside.exists():
                return apart
            if apart.exists() and _text(apart).split() != _text(beside).split():
                raise CellctlError(
                    f"{image}: has two label files that differ, {beside} and {apart}; delete one"
                )
            break
    return beside


def label_files(images: Iterable[Path]) -> dict[Path, Path]:
    """Of each image, once however often it is named."""
    return {image: label_file(image) for image in {_plain(image): image for image in images}.values()}


def refuse_shared(labels: Mapping[Path, Path]) -> None:
    """Images whose names differ only in the suffix would get the same label file."""
    owners: dict[Path, Path] = {}
    for image, file in labels.items():
        if (owner := owners.setdefault(_plain(file), image)) != image:
            raise CellctlError(f"{image}: would share {file} with {owner.name}; rename one")


def _plain(path: Path) -> Path:
    """Absolute and without `..`. Links are not followed: labels lie beside the link."""
    return Path(os.path.normpath(path.absolute()))


def class_names(labels: Path) -> list[str]:
    """From a list at most two folders up: tools number the classes in orders of their own."""
    places = (folder / name for folder in _plain(labels).parents[:3] for name in _CLASS_LISTS)
    lists = [file for file in places if file.is_file()]
    if not lists:
        return [known.value for known in CLASSES]
    nearest, *others = lists
    names = _listed_names(nearest)
    for other in others:
        if _contradicts(other, names):
            raise CellctlError(
                f"{nearest} and {other} number the classes differently; "
                "delete the one that the labels were not made with"
            )
    return names


def _contradicts(file: Path, names: Sequence[str]) -> bool:
    """A file that names none of our classes belongs to something else."""
    try:
        theirs = [_class_named(name) for name in _listed_names(file)]
    except CellctlError:
        return False
    return any(their and their is not _class_named(name) for their, name in zip(theirs, names, strict=False))


def _listed_names(file: Path) -> list[str]:
    text = _text(file)
    return _yaml_names(file, text) if file.suffix == ".yaml" else text.strip().splitlines()


def read_labels(file: Path, shape: tuple[int, ...]) -> list[Label]:
    names = class_names(file)
    labels = []
    for number, line in enumerate(_text(file).splitlines(), start=1):
        if line.strip():
            try:
                labels.append(_parse(line, names, shape))
            except ValueError as error:
                raise CellctlError(f"{file}:{number}: {error}") from error
    return labels


def write_labels(file: Path, labels: Iterable[Label], shape: tuple[int, ...]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    names = class_names(file)
    order = [_class_named(name) for name in names]
    lines = []
    for element_class, (x_px, y_px, diameter_px) in labels:
        if element_class not in order:
            raise CellctlError(f"{file}: its list of classes ({', '.join(names)}) lacks {element_class}")
        x, width = _fractions(x_px, diameter_px, shape[1])
        y, height = _fractions(y_px, diameter_px, shape[0])
        lines.append(f"{order.index(element_class)} {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n")
    write_atomically(file, "".join(lines).encode())
    if not file.with_name(CLASS_LIST).exists():
        write_atomically(file.with_name(CLASS_LIST), "".join(f"{name}\n" for name in names).encode())


def _parse(line: str, names: Sequence[str], shape: tuple[int, ...]) -> Label:
    try:
        index, *box = (float(field) for field in line.split())
    except ValueError:
        box = []
    # Some tools add a confidence.
    if len(box) not in (4, 5):
        raise ValueError(f"expected the five numbers `class x y width height`, found {line.strip()[:60]!r}")
    if index not in range(len(names)):
        raise ValueError(f"class {index:g} is not among 0 to {len(names) - 1} ({', '.join(names)})")
    element_class = _class_named(names[int(index)])
    if element_class is None:
        raise ValueError(f"class {index:g} is {names[int(index)]!r}, which is none of {', '.join(CLASSES)}")
    x, y, width, height = box[:4]
    if not (0 <= x <= 1 and 0 <= y <= 1 and 0 < width <= 1.001 and 0 < height <= 1.001):
        raise ValueError("x, y, width and height must be fractions of the image, above 0 and up to 1")
    return element_class, _circle((x * shape[1], y * shape[0]), (width * shape[1], height * shape[0]), shape)


def _circle(centre_px: tuple[float, float], size_px: tuple[float, float], shape: tuple[int, ...]) -> Circle:
    """A box that the image's edge has cut short belongs to a circle as wide as its longer side."""
    short = int(size_px[1] < size_px[0])
    centre, half_px = list(centre_px), size_px[short] / 2
    cut = (centre[short] + half_px > shape[1 - short] - _AT_EDGE_PX) - (centre[short] - half_px < _AT_EDGE_PX)
    centre[short] += cut * (max(size_px) / 2 - half_px)
    return Circle(
        centre[0] - 0.5, centre[1] - 0.5, max(size_px) if cut else math.sqrt(size_px[0] * size_px[1])
    )


def _fractions(centre_px: float, diameter_px: float, length_px: int) -> tuple[float, float]:
    start, end = (min(max((centre_px + 0.5 + side * diameter_px / 2) / length_px, 0), 1) for side in (-1, 1))
    return (start + end) / 2, end - start


def _class_named(name: str) -> ElementClass | None:
    return _BY_NAME.get(name.strip().lower().replace(" ", "_"))


def _yaml_names(file: Path, text: str) -> list[str]:
    try:
        names = YAML(typ="safe").load(text)["names"]
        return [str(names[index]) for index in range(len(names))]
    except (YAMLError, KeyError, TypeError) as error:
        raise CellctlError(f"{file}: expected `names:` with the classes, numbered from 0") from error


def _text(file: Path) -> str:
    if file.stat().st_size > _MOST_BYTES:
        raise CellctlError(f"{file}: larger than 1 MB, the limit for a label file")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CellctlError(f"{file}: not UTF-8 text; save it as that") from error
