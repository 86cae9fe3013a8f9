"""Lights and materials. The camera is far away, so radiance depends on the surface normal alone."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from simulators.scenes.panels.noise import Field, blur, fractal_noise, log_uniform, step

LightKind = Literal["ring", "dome", "side", "room"]

_HALF = 32
_NORMAL_Y, _NORMAL_X = np.mgrid[-_HALF : _HALF + 1, -_HALF : _HALF + 1].astype(np.float32) / _HALF
_NORMAL_Z = np.sqrt(np.maximum(1 - _NORMAL_X**2 - _NORMAL_Y**2, 0))
_MIRRORED = np.stack([2 * _NORMAL_Z * _NORMAL_X, 2 * _NORMAL_Z * _NORMAL_Y, 2 * _NORMAL_Z**2 - 1], axis=-1)
_MIRRORED_FROM_AXIS = np.arccos(_MIRRORED[..., 2])


@dataclass(frozen=True)
class Material:
    diffuse: float
    specular: float
    roughness: float


def metal(rng: Generator) -> Material:
    reflectance = rng.uniform(0.5, 0.95) if rng.random() < 0.75 else rng.uniform(0.12, 0.5)
    matt = log_uniform(rng, 0.03, 0.7)
    return Material(reflectance * matt, reflectance * (1 - matt), log_uniform(rng, 0.05, 0.35))


def chrome(rng: Generator) -> Material:
    return Material(rng.uniform(0.02, 0.2), rng.uniform(0.6, 0.95), log_uniform(rng, 0.015, 0.07))


def paint(rng: Generator, darkest: float = 0.1, brightest: float = 0.85) -> Material:
    return Material(rng.uniform(darkest, brightest), rng.uniform(0.02, 0.09), log_uniform(rng, 0.03, 0.3))


class Light:
    """A mix of dome, ring and one lamp, which together give a flat white surface a radiance near 1."""

    def __init__(self, rng: Generator, kind: LightKind) -> None:
        main = rng.uniform(0.7, 0.98)
        ring = main if kind == "ring" else 0.0
        self.lamp_share = {"side": main, "room": rng.uniform(0.15, 0.7)}.get(kind, 0.0)
        dome = 1 - ring - self.lamp_share
        azimuth, from_axis = rng.uniform(0, math.tau), rng.uniform(0.35, 1.2)
        lamp = (math.sin(from_axis) * math.cos(azimuth), math.sin(from_axis) * math.sin(azimuth))
        lamp_z = math.cos(from_axis)
        self.shadow_per_height = (-lamp[0] / lamp_z, -lamp[1] / lamp_z)
        self.lamp_size = log_uniform(rng, 0.07, 0.4)

        facing = np.maximum(_NORMAL_X * lamp[0] + _NORMAL_Y * lamp[1] + _NORMAL_Z * lamp_z, 0)
        self._diffuse = dome * (0.6 + 0.4 * _NORMAL_Z) + ring * _NORMAL_Z + self.lamp_share * facing / lamp_z
        off_lamp = 1 - _MIRRORED @ np.array([*lamp, lamp_z], np.float32)
        lamp_radiance = np.exp(-off_lamp / self.lamp_size**2) / (2 * lamp_z * self.lamp_size**2)
        self._above = dome * _sky(rng, kind) + ring * _ring(rng) + self.lamp_share * lamp_radiance
        self._below = step(-_MIRRORED[..., 2] * 8)
        self.panel_radiance = 0.4
        """What steep faces mirror."""

    def reflectance_map(self, material: Material) -> Field:
        mirror = self._above * (1 - self._below) + self.panel_radiance * 0.7 * self._below
        glossy = cv2.GaussianBlur(mirror, (0, 0), material.roughness * _HALF * 0.7)
        radiance: Field = material.diffuse * self._diffuse + material.specular * glossy
        return radiance

    def flat_radiance(self, material: Material) -> float:
        return float(self.reflectance_map(material)[_HALF, _HALF])

    def shade(self, material: Material, height_px: Field) -> Field:
        slope_x = cv2.Sobel(height_px, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
        slope_y = cv2.Sobel(height_px, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
        return self.shade_slopes(material, slope_x, slope_y)

    def shade_slopes(self, material: Material, slope_x: Field, slope_y: Field) -> Field:
        scale = -_HALF / np.sqrt(1 + slope_x * slope_x + slope_y * slope_y)
        columns, rows = slope_x * scale + _HALF, slope_y * scale + _HALF
        return cv2.remap(self.reflectance_map(material), columns, rows, cv2.INTER_LINEAR)


def _ring(rng: Generator) -> Field:
    radius, width = rng.uniform(0.15, 0.9), rng.uniform(0.05, 0.14)
    radiance: Field = np.exp(-0.5 * ((_MIRRORED_FROM_AXIS - radius) / width) ** 2) / (5 * radius * width)
    return radiance


def _sky(rng: Generator, kind: LightKind) -> Field:
    if kind == "room":
        windows = fractal_noise(rng, _NORMAL_X.shape, rng.uniform(6, 24), 0.7)
        return blur(np.exp(np.tanh(windows * 2) * rng.uniform(0.5, 1.8)) * 0.6, 0.5)
    lens = step((_MIRRORED_FROM_AXIS - rng.uniform(-0.25, 0.14)) * 12)
    sky: Field = lens * (0.1 + 0.9 * step((rng.uniform(0.9, 1.9) - _MIRRORED_FROM_AXIS) * 4))
    return sky
