"""Defects and harmless artefacts painted straight onto a clean tile.

They cost far less than a scan, and take forms that the scene generator never makes, so that the network
learns what a crack is and not how one generator draws it.
"""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cellctl.forming.filters import floats
from cellctl.forming.height_map import Flags, Floats
from cellctl.forming.network.inputs import TILE_PITCH_MM, Pixels, tile_maps, tile_pixels
from cellctl.training.forming.examples import CRACK_END_MM, Marks, as_marks, at_marks, strongest_of
from simulators.scenes.parts.shapes import pick

_WIDEST_GLARE_MM = 2.7
_MOST_MISSING = 0.45
_BORDER_PX = 40


def with_defect(rng: Generator, pixels: Pixels) -> tuple[Pixels, Marks] | None:
    """None if the place that was drawn is one that the sensor hardly sees."""
    canvas = _Canvas(rng, pixels)
    paint = pick(rng, *[_crack] * 8, *[_dent] * 3, *[_wrinkle] * 3, _hole)
    lost = at_marks(np.asarray(cv2.blur(floats(np.isnan(canvas.deviation_mm)), (15, 15))))
    seen = (lost <= _MOST_MISSING) & (at_marks(canvas.usually_missing) < 1)
    x, y = canvas.place()
    near, on = (at_marks(region) for region in paint(canvas, x, y))
    body = near & (at_marks(np.hypot(x, y)) < 3.2)
    if not body.any() or seen[body].mean() < 0.95:
        return None
    if rng.random() < 0.2:
        _glare(canvas, *canvas.place())
    return canvas.pixels(), as_marks(near, on & seen)


def with_artefacts(rng: Generator, pixels: Pixels) -> Pixels:
    canvas = _Canvas(rng, pixels)
    for _ in range(pick(rng, 1, 1, 2, 3)):
        pick(rng, _glare, _glare, _glare, _twin_glare, _spikes, _speckle)(canvas, *canvas.place())
    return canvas.pixels()


class _Canvas:
    def __init__(self, rng: Generator, pixels: Pixels) -> None:
        self.rng = rng
        self.deviation_mm, self.usually_missing = tile_maps(pixels)
        self.pitch_mm = pick(rng, TILE_PITCH_MM, rng.uniform(TILE_PITCH_MM, 0.3))
        axis = (np.arange(len(pixels), dtype=np.float32) - len(pixels) // 2) * np.float32(TILE_PITCH_MM)
        # A coarse sensor's points show as blocks, at the angle at which the part lay.
        x, y = _turned(axis[None, :], axis[:, None], rng.uniform(0, np.pi))
        self._columns, self._rows = np.rint(x / self.pitch_mm), np.rint(y / self.pitch_mm)
        self._reach_mm = (len(pixels) // 2 - _BORDER_PX) * TILE_PITCH_MM

    def place(self) -> tuple[Floats, Floats]:
        """Each pixel's coordinates about a random place, along random axes."""
        x, y = (
            points * self.pitch_mm - self.rng.uniform(-1, 1) * self._reach_mm
            for points in (self._columns, self._rows)
        )
        return _turned(x, y, self.rng.uniform(0, 2 * np.pi))

    def chances(self) -> Floats:
        """A uniform draw for each of the sensor's points."""
        table = self.rng.random(2**14, np.float32)
        return floats(table.take((self._rows * 331 + self._columns).astype(np.int32) & (len(table) - 1)))

    def raise_by(self, height_mm: NDArray[np.floating]) -> None:
        self.deviation_mm += height_mm * (self.usually_missing < 1)

    def drop(self, region: Flags) -> None:
        self.deviation_mm[region & (self.usually_missing < 1)] = np.nan

    def log_uniform(self, low: float, high: float) -> float:
        """Often `low` itself, since the smallest defects are the hard ones."""
        return float(low * (high / low) ** max(self.rng.uniform(-0.4, 1), 0))

    def pixels(self) -> Pixels:
        return tile_pixels(self.deviation_mm, self.usually_missing)


def _turned(x: Floats, y: Floats, angle: float) -> tuple[Floats, Floats]:
    cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
    return cos * x + sin * y, cos * y - sin * x


def _crack(canvas: _Canvas, x: Floats, y: Floats) -> tuple[Flags, Flags]:
    rng = canvas.rng
    half_length, half_width = canvas.log_uniform(2.8, 15), canvas.log_uniform(0.17, 0.8)
    half_length = max(half_length, 5 * half_width)
    wiggle = pick(rng, 0.0, rng.uniform(0, 0.25)) * np.sin(x * rng.uniform(1, 3))
    aside = np.abs(y - pick(rng, 0.0, rng.uniform(-0.06, 0.06)) * x * x - wiggle)
    taper = np.clip(1 - np.abs(x / half_length) ** pick(rng, 2, 4, 20), 1e-6, 1) ** 0.5
    across = np.minimum(aside / (half_width * taper), 6) + 6 * floats(np.abs(x) > half_length)
    missing_share = pick(rng, 0.0, 0.0, 1.0, 1.0, rng.uniform(0.3, 0.9))
    if missing_share < 1 or rng.random() < 0.3:
        profile = pick(rng, floats(across < 1), np.maximum(1 - across**2, 0), np.exp(-(across**2)))
        lips = pick(rng, 0.0, 0.0, 0.25) * np.exp(-((across - 2) ** 2))
        sunk = missing_share == 0 or rng.random() < 0.7 or missing_share < 0.7
        canvas.raise_by(canvas.log_uniform(0.11, 2.5) * (lips - profile) * sunk)
    canvas.drop((across < 1) & (canvas.chances() < missing_share))
    near = (aside < half_width + 0.6) & (np.abs(x) < half_length + 0.5)
    return near, (aside < 0.4) & (np.abs(x) < max(half_length - CRACK_END_MM, 0.5))


def _dent(canvas: _Canvas, x: Floats, y: Floats) -> tuple[Flags, Flags]:
    rng = canvas.rng
    distance = np.hypot(x / pick(rng, 1.0, rng.uniform(1, 2.5)), y) / (1.1 * 7 ** rng.random())
    hollow = pick(
        rng, np.exp(-2 * np.minimum(distance, 4) ** 2), np.maximum(1 - distance ** pick(rng, 1, 2, 6), 0)
    )
    canvas.raise_by(pick(rng, -1, -1, 1) * canvas.log_uniform(0.11, 2) * hollow)
    return distance < 1.4, (hollow > 0.7) | (np.hypot(x, y) < 0.4)


def _wrinkle(canvas: _Canvas, x: Floats, y: Floats) -> tuple[Flags, Flags]:
    rng = canvas.rng
    wavelength = 1.5 * 8 ** rng.random()
    distance = np.hypot(x / (wavelength * rng.uniform(1.2, 4)), y / rng.uniform(3, 15))
    envelope = np.exp(-(np.minimum(distance, 2.5) ** pick(rng, 2, 4)))
    wave = envelope * np.cos(2 * np.pi / wavelength * x * (1 + rng.uniform(-0.03, 0.03) * y))
    canvas.raise_by(pick(rng, -1, 1) * canvas.log_uniform(0.06, 1.5) * wave)
    return distance < 2, strongest_of(np.abs(wave), distance < 1, least=0)


def _hole(canvas: _Canvas, x: Floats, y: Floats) -> tuple[Flags, Flags]:
    """A gaping tear, too large for glare."""
    distance = np.hypot(x / canvas.rng.uniform(3.2, 12), y / canvas.rng.uniform(1.5, 6))
    canvas.drop(distance < 1)
    return distance < 1.3, distance < 0.6


def _glare(canvas: _Canvas, x: Floats, y: Floats) -> None:
    rng = canvas.rng
    radius = min(rng.uniform(0.3, 1.7), _WIDEST_GLARE_MM / 2)
    distance = np.hypot(x, y * pick(rng, 1.0, 1.0, rng.uniform(1, 1.4))) / radius
    chances = canvas.chances()
    if rng.random() < 0.25:
        canvas.raise_by((chances - 0.5) * rng.uniform(0.05, 0.4) * (distance < 1 + 0.25 / radius))
    canvas.drop(distance < 1 + pick(rng, 0.0, 0.0, rng.uniform(0.1, 0.4)) * (canvas.chances() - 0.5))


def _twin_glare(canvas: _Canvas, x: Floats, y: Floats) -> None:
    apart = canvas.rng.uniform(0.8, 3.5)
    _glare(canvas, x - apart / 2, y)
    _glare(canvas, x + apart / 2, y)


def _spikes(canvas: _Canvas, x: Floats, y: Floats) -> None:
    rng = canvas.rng
    struck = canvas.chances() < rng.uniform(0.0002, 0.003)
    canvas.raise_by(struck * (canvas.chances() - 0.5) * canvas.log_uniform(0.5, 6))


def _speckle(canvas: _Canvas, x: Floats, y: Floats) -> None:
    """More noise and scattered missing points than the teaching scans had."""
    rng = canvas.rng
    canvas.raise_by((canvas.chances() + canvas.chances() - 1) * rng.uniform(0, 0.06))
    canvas.drop(canvas.chances() < rng.uniform(0, 0.07))
