"""Whether a frame is too dark, too bright or too blurred to measure in. Only a few pixels are read.

A backlit hole is white in a black frame and a carbon panel is dim all over, so where there is an element the
light is judged at that element. The whole frame is judged only to say why nothing could be measured.
"""

import cv2
import numpy as np

from cellctl.referencing.images import Image
from cellctl.referencing.spoke.outline import Floats, Outline, Samples, rays
from cellctl.referencing.spoke.rim import Rim
from cellctl.verdicts import Reason

DARK_GREY = 18
GLINT_GREY = 64
"""In a frame that is mostly dark, what stays below this is a glint and not a backlit hole."""
SATURATED_GREY = 250
SATURATED_SHARE = 0.6

Fault = tuple[Reason, str]

_SCALES = np.array([0.4, 0.7, 0.9, 1.1, 1.2, 1.3])
_OUTSIDE = _SCALES > 1
_WITHIN = np.arange(1, 9) / 10
_LINES = 48


def light_fault_at(image: Image, outline: Outline) -> Fault | None:
    grey = _grey_round(image, outline, _SCALES)
    return _light_fault(_bright_tenth(grey), grey[_OUTSIDE])


def glare_px(image: Image, rim: Rim) -> float:
    """By how much the diameter may read too large, because the inside of the edge is saturated.

    Clipping cuts off the top of a blurred edge, so what is left of it lies further out. How far cannot be
    told from the picture; this bounds what rendered backlights show.
    """
    just_inside = np.array([1 - (2 + 2 * rim.blur_px) / rim.outline.radius])
    saturated = _grey_round(image, rim.outline, just_inside) >= SATURATED_GREY
    return 3 + 3 * rim.blur_px if saturated.mean() > 0.4 else 0.0


def is_saturated_within(image: Image, outline: Outline) -> bool:
    """Such a white disc may be a backlit hole, or a rivet that mirrors the light."""
    return bool((_grey_round(image, outline, _WITHIN) >= SATURATED_GREY).mean() > 0.97)


def frame_fault(image: Image, max_blur_px: float) -> Fault | None:
    rows = _grey(image[:: max(1, image.shape[0] // _LINES)])
    brightest = _top(rows)
    if brightest < GLINT_GREY:
        brightest = _bright_tenth(rows)
    return _light_fault(brightest, rows) or _blur_fault(rows, max_blur_px)


def _light_fault(brightest: float, panel: Samples) -> Fault | None:
    if brightest < DARK_GREY:
        return Reason.FRAME_DARK, f"nine tenths are at grey level {brightest:.0f} of 255 or below"
    share = np.count_nonzero(panel >= SATURATED_GREY) / panel.size
    if share > SATURATED_SHARE:
        return Reason.FRAME_SATURATED, f"{share:.0%} of the panel is saturated"
    return None


def _blur_fault(rows: Samples, max_blur_px: float) -> Fault | None:
    """An edge with just that blur makes 55 % of its step within 1.5 sigmas; a bare frame has no say."""
    short = max(1, round(1.5 * max_blur_px))
    smooth = cv2.blur(rows, (3, 1))
    if smooth.shape[1] <= 5 * short:
        return None
    steep, whole = (_top(np.abs(smooth[:, gap:] - smooth[:, :-gap])) for gap in (short, 5 * short))
    if whole > 20 and steep < 0.55 * whole:
        return Reason.FRAME_BLURRED, f"no edge in the frame is sharper than {max_blur_px:g} px"
    return None


def _bright_tenth(grey: Samples) -> float:
    return float(np.partition(grey, -grey.size // 10, axis=None)[-grey.size // 10])


def _top(values: Image) -> float:
    """The highest value, but for a few hot pixels."""
    return float(np.partition(values, -8, axis=None)[-8])


def _grey_round(image: Image, outline: Outline, scales: Floats) -> Samples:
    x, y = rays(outline, 32)[:, np.newaxis] * scales[:, np.newaxis]
    rows = np.clip(y + outline.y + 0.5, 0, image.shape[0] - 1).astype(np.intp)
    columns = np.clip(x + outline.x + 0.5, 0, image.shape[1] - 1).astype(np.intp)
    return _grey(image[rows, columns])


def _grey(pixels: Image) -> Samples:
    return pixels.astype(np.float32) / np.float32(1 if pixels.dtype == np.uint8 else 257)
