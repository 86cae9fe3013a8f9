"""`cellctl measure`: detect and measure the elements in image files."""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cellctl.cli.app import app
from cellctl.cli.detector_options import DetectorFile, Images, Threshold
from cellctl.cli.files import expand, process_each
from cellctl.cli.options import JsonLines
from cellctl.cli.pictures import picture_paths
from cellctl.errors import UsageError
from cellctl.settings.referencing import DEFAULT_THRESHOLD

if TYPE_CHECKING:
    from cellctl.referencing.elements import Element
    from cellctl.referencing.images import Image

NEAR_DIAMETERS_PX = (6, 50_000)


@app.command()
def measure(
    images: Images,
    mm_per_px: Annotated[
        float | None, typer.Option(metavar="S", help="Also give millimetres, from the image's centre.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also give millimetres, by this calibration.")
    ] = None,
    near: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,D", help="Skip the detector and measure the edge nearest this circle (px)."
        ),
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw what was found into this folder.")
    ] = None,
    model: DetectorFile = None,
    threshold: Threshold = DEFAULT_THRESHOLD,
    json_lines: JsonLines = False,
) -> None:
    """Detect and measure holes and fasteners in images."""
    _check_options(mm_per_px, calibration)
    circle = _parse_circle(near) if near is not None else None

    from cellctl.referencing.calibration.model import Mapping, load_calibration
    from cellctl.referencing.images import IMAGE_SUFFIXES, read_image, write_png
    from cellctl.referencing.overlay import draw_overlay

    files = expand(images, IMAGE_SUFFIXES, overlay)
    calibrated = load_calibration(calibration) if calibration else None
    pictures = picture_paths(files, overlay) if overlay else {}
    find = _finder(circle, model, threshold)

    def measure_file(file: Path) -> None:
        image = read_image(file)
        mapping = Mapping.of_scale((image.shape[1], image.shape[0]), mm_per_px) if mm_per_px else None
        if calibrated:
            mapping = calibrated.mapping_for(file, image.shape)
        started = time.perf_counter()
        elements = find(image)
        rows = [element.figures() | (mapping.figures(element) if mapping else {}) for element in elements]
        ms = round((time.perf_counter() - started) * 1000, 3)
        print(
            json.dumps({"file": str(file), "ms": ms, "elements": rows})
            if json_lines
            else _table(file, ms, rows)
        )
        if overlay:
            write_png(pictures[file], draw_overlay(image, elements, mapping))

    process_each(files, measure_file)


def _check_options(mm_per_px: float | None, calibration: Path | None) -> None:
    if mm_per_px is not None and not 0 < mm_per_px < math.inf:
        raise UsageError(f"--mm-per-px must be a number above 0, not {mm_per_px}")
    if mm_per_px is not None and calibration is not None:
        raise UsageError("give either --mm-per-px or --calibration, not both")


def _parse_circle(text: str) -> tuple[float, float, float]:
    try:
        x_px, y_px, diameter_px = map(float, text.split(","))
    except ValueError:
        raise UsageError(f"--near takes X,Y,D in pixels, such as 1024,768,300, not {text!r}") from None
    smallest, largest = NEAR_DIAMETERS_PX
    if not (abs(x_px) <= largest and abs(y_px) <= largest and smallest <= diameter_px <= largest):
        raise UsageError(f"--near {text}: D must be from {smallest} to {largest} px, and X and Y no larger")
    return x_px, y_px, diameter_px


def _finder(
    circle: tuple[float, float, float] | None, model: Path | None, threshold: float
) -> "Callable[[Image], list[Element]]":
    from cellctl.referencing.elements import measure_elements, measure_near
    from cellctl.referencing.spoke.outermost import load_kernels

    load_kernels()
    if circle:
        return lambda image: [measure_near(image, *circle)]

    import numpy as np

    from cellctl.referencing.detector.detection import Detector

    detector = Detector(model)
    detector.detect(np.zeros((480, 640), np.uint8))  # The first run is slow, and would count in `ms`.
    return lambda image: measure_elements(image, detector, threshold)


def _table(file: Path, ms: float, rows: list[dict[str, Any]]) -> str:
    lines = [
        f"{typer.format_filename(file)}: {len(rows)} element{'' if len(rows) == 1 else 's'} in {ms:.1f} ms"
    ]
    for row in rows:
        unit, digits = ("mm", 3) if "x_mm" in row else ("px", 2)
        line = f"  {row['class']:<2} {row['score']:.2f}" if row["class"] else ""
        line += "".join(f"  {name} {row[f'{name}_{unit}']:8.{digits}f}" for name in ("x", "y", "diameter"))
        line += f" {unit}  {row['status']}"
        if f"uncertainty_{unit}" in row:
            line += f" +/- {row[f'uncertainty_{unit}']:.{digits + 1}f}, {row['rim_share']:.0%} of the rim"
        if f"bore_diameter_{unit}" in row:
            line += f", bore {row[f'bore_diameter_{unit}']:.{digits}f}"
        if row.get("tilt_deg"):
            line += f", tilt {row['tilt_deg']:.0f} deg"
        lines.append(line)
    return "\n".join(lines)
