"""A picture in linear light, and the patch of it on which one round thing is built up, layer by layer."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from simulators.scenes.panels.light import Light, Material
from simulators.scenes.panels.noise import Field, blur, log_uniform, profile_noise, smooth_noise, step


@dataclass(frozen=True)
class View:
    """An oblique view. A circle becomes an ellipse of the same area, and tall things lean."""

    axis_ratio: float = 1.0
    angle: float = 0.0
    lean_x: float = 0.0
    lean_y: float = 0.0


@dataclass
class Canvas:
    rng: Generator
    radiance: Field
    light: Light
    material: Material
    view: View
    painted: bool
    worn: bool
    """Whether edges may be chipped, painted over or soft, so that they are no longer exact circles."""


class Patch:
    """Lengths and heights are in radii of the thing, from its centre."""

    def __init__(
        self, canvas: Canvas, x_px: float, y_px: float, radius_px: float, reach: float = 1.5
    ) -> None:
        self.canvas, self.rng, self.light, self.radius_px = canvas, canvas.rng, canvas.light, radius_px
        view = canvas.view
        squeeze = math.sqrt(view.axis_ratio)
        rows, columns = (
            _span(centre, radius_px * reach / squeeze + 2, size)
            for centre, size in zip((y_px, x_px), canvas.radiance.shape, strict=True)
        )
        self.radiance = canvas.radiance[rows, columns]
        self.shape = self.radiance.shape
        x = ((np.arange(columns.start, columns.stop) - x_px) / radius_px).astype(np.float32)[np.newaxis]
        y = ((np.arange(rows.start, rows.stop) - y_px) / radius_px).astype(np.float32)[:, np.newaxis]
        cos, sin = math.cos(view.angle), math.sin(view.angle)
        along, across = (x * cos + y * sin) / squeeze, (y * cos - x * sin) * squeeze
        self.u: Field = along * cos - across * sin
        self.v: Field = along * sin + across * cos
        self.r: Field = np.sqrt(self.u * self.u + self.v * self.v)

    @cached_property
    def turn(self) -> Field:
        """The polar angle from a random start, with a full turn being 1."""
        turn: Field = np.arctan2(self.v, self.u) / math.tau + self.rng.uniform(1, 2)
        return turn

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def chance_of_wear(self, probability: float) -> bool:
        return self.canvas.worn and self.chance(probability)

    def chance_of_paint(self, probability: float) -> bool:
        """Whether the thing lies under the panel's own paint."""
        return self.canvas.painted and self.chance_of_wear(probability)

    def axes(self) -> tuple[Field, Field]:
        """Coordinates at a random angle."""
        angle = self.rng.uniform(0, math.tau)
        cos, sin = math.cos(angle), math.sin(angle)
        return self.u * cos + self.v * sin, self.v * cos - self.u * sin

    def distance_from(self, u: float, v: float) -> Field:
        distance: Field = np.sqrt((self.u - u) ** 2 + (self.v - v) ** 2)
        return distance

    def axes_at(self, height: float) -> tuple[Field, Field]:
        """`u` and `v`, as seen at a height above the panel."""
        return self.u - self.canvas.view.lean_x * height, self.v - self.canvas.view.lean_y * height

    def radius_at(self, height: float) -> Field:
        """The distance from the axis, as seen at a height above the panel."""
        return self.distance_from(self.canvas.view.lean_x * height, self.canvas.view.lean_y * height)

    def polygon(self, sides: int) -> Field:
        """Like `r`, for a regular polygon that has its corners at 1."""
        off_flat = (self.turn * sides % 1 - 0.5) * (math.tau / sides)
        radius: Field = self.r * np.cos(off_flat) / math.cos(math.pi / sides)
        return radius

    def ragged(self, amount: float, lobes: int = 6) -> Field:
        """Like `r`, for an outline that strays from the circle by about that much."""
        strengths = self.rng.normal(size=lobes - 1) / np.arange(2, lobes + 1)
        strengths *= amount / np.linalg.norm(strengths)
        stray = np.zeros_like(self.r)
        for harmonic, strength in enumerate(strengths.tolist(), start=2):
            stray += strength * np.cos(self.turn * (harmonic * math.tau) + self.rng.uniform(0, math.tau))
        radius: Field = self.r * np.exp(stray * np.minimum(self.r * 1.5, 1))
        return radius

    def inside(self, radius: Field, limit: float, softness: float = 0.0) -> Field:
        """The share of each pixel that lies within the limit."""
        return step((limit - radius) / max(softness, 1 / self.radius_px))

    def line(self, radius: Field, at: float, width: float) -> Field:
        return self.inside(radius, at + width / 2) - self.inside(radius, at - width / 2)

    def noise(self, grain: float) -> Field:
        return smooth_noise(self.rng, self.shape, grain * self.radius_px)

    def turning_marks(self) -> Field:
        """A height field of concentric grooves, as a lathe or a drill leaves."""
        count = int(min(self.rng.uniform(12, 70), self.radius_px * 1.2)) + 2
        return profile_noise(self.rng, self.r / 1.5, count) * (log_uniform(self.rng, 0.01, 0.25) / count)

    def shade(self, material: Material, height: Field) -> Field:
        return self.light.shade(material, height * self.radius_px)

    def cover(self, share: Field, radiance: Field | float) -> None:
        self.radiance += share * (radiance - self.radiance)

    def tint(self, share: Field, factor: float) -> None:
        self.radiance *= 1 + share * (factor - 1)

    def emboss(self, height: Field) -> None:
        """Reshape the panel itself, keeping its texture."""
        material = self.canvas.material
        self.radiance *= self.shade(material, height) / self.light.flat_radiance(material)

    def cast_shadow(self, outline: Field, height: float, taper: float = 0.0) -> None:
        """Darken the panel round something that stands on it, and that narrows by `taper` to its top."""
        nearby = 1 - np.minimum(np.maximum(outline - 1, 0) / min(0.5, 0.1 + height * 0.6), 1)
        bounce = self.rng.uniform(0.45, 1.0) if self.chance(0.88) else self.rng.uniform(1.0, 1.6)
        self.tint(nearby * nearby, bounce)
        if not self.light.lamp_share:
            return
        x, y = self.light.shadow_per_height
        length = min(height, 0.85 / math.hypot(x, y))
        shadow = np.zeros_like(outline)
        for part in (0.33, 0.66, 1.0):
            section = self.inside(outline, 1 - taper * part * part)
            shadow = np.maximum(shadow, self.shifted(section, x * length * part, y * length * part))
        softness_px = self.light.lamp_size * length * self.radius_px * 0.4
        self.tint(blur(shadow, softness_px), 1 - self.light.lamp_share)

    def lit_share(self, opening: Field, depth: float) -> Field:
        """How much of the light reaches that deep through an opening."""
        x, y = self.light.shadow_per_height
        lit = blur(self.shifted(opening, x * depth, y * depth), self.radius_px * 0.04)
        share: Field = 1 - self.light.lamp_share * (1 - lit)
        return share

    def shifted(self, field: Field, u: float, v: float) -> Field:
        move = np.array([[1, 0, u * self.radius_px], [0, 1, v * self.radius_px]])
        return cv2.warpAffine(field, move, self.shape[::-1])


def _span(centre: float, reach: float, size: int) -> slice:
    start = min(max(int(centre - reach), 0), size - 1)
    return slice(start, max(min(int(centre + reach) + 2, size), start + 1))
