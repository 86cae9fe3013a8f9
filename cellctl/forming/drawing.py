"""Shaded pictures of a surface, with millimetre axes and a colour scale."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cellctl.forming.filters import floats, gradient
from cellctl.forming.height_map import Floats, HeightMap

Picture = NDArray[np.uint8]

INK, PAPER = (40, 40, 40), (255, 255, 255)
_LEFT, _TOP, _RIGHT, _BOTTOM = 48, 30, 78, 40


def colour_ramp(*stops: tuple[int, int, int]) -> Picture:
    """256 BGR colours, evenly through the stops."""
    at = np.linspace(0, 255, len(stops))
    return np.stack(
        [np.interp(np.arange(256), at, channel) for channel in zip(*stops, strict=True)], -1
    ).astype(np.uint8)[:, None]


SIGNED = colour_ramp((150, 50, 10), (240, 160, 60), (255, 255, 255), (60, 150, 255), (20, 10, 200))
RISING = colour_ramp((255, 255, 255), (110, 230, 255), (30, 130, 255), (20, 10, 200))


@dataclass(frozen=True)
class Colouring:
    values: Floats
    low: float
    high: float
    ramp: Picture


def write(
    picture: Picture, text: str, x: float, y: float, size: float = 0.45, colour: tuple[int, int, int] = INK
) -> None:
    cv2.putText(picture, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def shading(surface: HeightMap) -> Picture:
    """Lit from the top left, in three equal channels; dark where there is no point."""
    along_x, along_y = gradient(surface.z_mm)
    along_x, along_y = along_x / surface.pitch_x_mm, along_y / surface.pitch_y_mm
    light = 150 + 95 * (0.75 + 0.6 * (along_x + along_y)) / np.sqrt(1 + along_x**2 + along_y**2)
    grey = np.clip(np.nan_to_num(light, nan=60), 0, 255).astype(np.uint8)
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)


def place_on_panel(frame: HeightMap, x_mm: float, y_mm: float) -> tuple[int, int]:
    column, row = (x_mm - frame.x0_mm) / frame.pitch_x_mm, (y_mm - frame.y0_mm) / frame.pitch_y_mm
    return round(_LEFT + column), round(_TOP + row)


def _draw_axes(picture: Picture, frame: HeightMap) -> None:
    bottom = _TOP + frame.z_mm.shape[0]
    step_mm = next((step for step in (5, 10, 20, 50, 100) if step / frame.pitch_x_mm > 55), 500)
    for x_mm in np.arange(np.ceil(frame.x_mm[0] / step_mm), frame.x_mm[-1] / step_mm) * step_mm + 0:
        x = place_on_panel(frame, x_mm, 0)[0]
        cv2.line(picture, (x, bottom), (x, bottom + 4), INK)
        write(picture, f"{x_mm:g}", x - 4 * len(f"{x_mm:g}"), bottom + 18)
    for y_mm in np.arange(np.ceil(frame.y_mm[0] / step_mm), frame.y_mm[-1] / step_mm) * step_mm + 0:
        y = place_on_panel(frame, 0, y_mm)[1]
        cv2.line(picture, (_LEFT - 4, y), (_LEFT, y), INK)
        write(picture, f"{y_mm:g}", _LEFT - 8 - 8 * len(f"{y_mm:g}"), y + 4)
    write(picture, "x across, y down, in mm", _LEFT, bottom + 34)


def _draw_scale(picture: Picture, colouring: Colouring) -> None:
    left, height = picture.shape[1] - _RIGHT + 10, picture.shape[0] - _TOP - _BOTTOM
    picture[_TOP : _TOP + height, left : left + 14] = cv2.resize(colouring.ramp[::-1], (14, height))
    cv2.rectangle(picture, (left, _TOP), (left + 14, _TOP + height), INK)
    for share in np.linspace(0, 1, 5):
        value = colouring.high - share * (colouring.high - colouring.low)
        write(picture, f"{value:.3g}", left + 18, _TOP + share * height + 4)


def panel(title: str, frame: HeightMap, shaded: Picture, colouring: Colouring | None = None) -> Picture:
    if colouring:
        shares = floats((colouring.values - colouring.low) / (colouring.high - colouring.low))
        colours = cv2.applyColorMap(np.rint(np.clip(shares, 0, 1) * 255).astype(np.uint8), colouring.ramp)
        shaded = np.asarray(cv2.multiply(shaded, colours, scale=1 / 255), np.uint8)
    picture = np.asarray(
        cv2.copyMakeBorder(shaded, _TOP, _BOTTOM, _LEFT, _RIGHT, cv2.BORDER_CONSTANT, value=PAPER), np.uint8
    )
    write(picture, title, _LEFT, _TOP - 10, 0.5)
    _draw_axes(picture, frame)
    if colouring:
        _draw_scale(picture, colouring)
    return picture


def under_heading(lines: list[str], panels: list[Picture], colour: tuple[int, int, int] = INK) -> Picture:
    row = np.hstack(panels)
    picture = np.full((row.shape[0] + 14 + 22 * len(lines), max(row.shape[1], 760), 3), 255, np.uint8)
    picture[-row.shape[0] :, : row.shape[1]] = row
    for number, line in enumerate(lines):
        write(picture, line, 12, 24 + 22 * number, 0.5 if number else 0.65, INK if number else colour)
    return picture
