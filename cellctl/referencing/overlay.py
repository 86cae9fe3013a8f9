"""A picture of what was found, for people."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from cellctl.referencing.calibration.model import Mapping
from cellctl.referencing.elements import Element, Status
from cellctl.referencing.images import Image, to_bytes
from cellctl.referencing.spoke.outline import Outline, rays

_COLOURS = {Status.MEASURED: (80, 220, 60), Status.UNCONVERGED: (60, 60, 255), Status.CLIPPED: (0, 170, 255)}
_BORE_COLOUR = (255, 190, 60)
_FRACTION_BITS = 4


def draw_overlay(
    image: Image, elements: Iterable[Element], mapping: Mapping | None = None
) -> NDArray[np.uint8]:
    """A BGR copy of the image: measured elements green, their bores blue, clipped orange, unconverged red."""
    picture = np.asarray(cv2.cvtColor(to_bytes(image), cv2.COLOR_GRAY2BGR), np.uint8)
    thickness = max(1, round(min(image.shape) / 700))
    for element in elements:
        colour = _COLOURS[element.status]
        _draw_outline(picture, element.outline, colour, thickness)
        if element.bore:
            _draw_outline(picture, element.bore.outline, _BORE_COLOUR, thickness)
        centre = round(element.x_px), round(element.y_px)
        cv2.drawMarker(picture, centre, colour, cv2.MARKER_CROSS, round(element.diameter_px / 8), thickness)
        _draw_caption(picture, element, _caption(element, mapping), thickness)
    return picture


def _caption(element: Element, mapping: Mapping | None) -> str:
    size = f"{mapping.measure(element).diameter_mm:.3f} mm" if mapping else f"{element.diameter_px:.1f} px"
    name = f"{element.element_class} {element.score:.2f} " if element.element_class else ""
    return name + (size if element.status is Status.MEASURED else element.status)


def _draw_outline(picture: Image, outline: Outline, colour: tuple[int, int, int], thickness: int) -> None:
    points = np.rint((rays(outline, 360).T + outline[:2]) * (1 << _FRACTION_BITS)).astype(np.int32)
    cv2.polylines(picture, [points], True, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def _draw_caption(picture: Image, element: Element, caption: str, thickness: int) -> None:
    font, size = cv2.FONT_HERSHEY_SIMPLEX, max(0.4, min(picture.shape[:2]) / 1600)
    (width, height), _ = cv2.getTextSize(caption, font, size, thickness)
    left = max(0, min(round(element.x_px - width / 2), picture.shape[1] - width))
    base = max(height + 2, round(element.y_px - element.outline.half_extent[1] - height / 2))
    cv2.rectangle(picture, (left, base - height), (left + width, base + 2), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, caption, (left, base), font, size, _COLOURS[element.status], thickness, cv2.LINE_AA)
