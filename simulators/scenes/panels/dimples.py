"""Holes in painted skin, traced slice by slice: an oblique view shows the far wall and hides the near."""

import numpy as np
from numpy.random import Generator

from simulators.scenes.panels.canvas import Patch
from simulators.scenes.panels.noise import Field, blur, direction, log_uniform, profile_noise

_CONE_SLICES, _BORE_SLICES = 14, 10


def draw_dimple(patch: Patch) -> None:
    """A countersink or pressed dimple under the panel's own paint, through a stack of sheets."""
    rng = patch.rng
    bore, slope = rng.uniform(0.36, 0.68), rng.uniform(0.4, 0.95)
    _wear_rim(patch)
    open_share = _trace_cone(patch, bore, slope)
    _trace_bore(patch, open_share, bore, (1 - bore) * slope)


def _wear_rim(patch: Patch) -> None:
    rng = patch.rng
    if patch.chance(0.3):
        # Where the screw's head has pressed or polished the paint.
        patch.tint(patch.inside(patch.r, rng.uniform(1, 1.3), 0.1), rng.uniform(0.8, 1.2))
    if patch.chance(0.35):
        flaked = patch.line(patch.ragged(0.03, 9), rng.uniform(1, 1.1), rng.uniform(0.03, 0.12))
        patch.tint(flaked * np.clip(patch.noise(0.5) + 0.6, 0, 1), log_uniform(rng, 0.3, 1.6))


def _trace_cone(patch: Patch, bore: float, slope: float) -> Field:
    """Gives the share of each pixel that looks on into the bore."""
    rng, material = patch.rng, patch.canvas.material
    rounding = log_uniform(rng, 0.02, 0.25)
    radii = np.linspace(1 + rounding, bore, _CONE_SLICES)
    slopes = slope * np.clip((1 + rounding - radii) / (2 * rounding), 0, 1)
    depths = np.cumsum(slopes) * (radii[0] - radii[1])
    # Skin that stands upright has the sky on one side of a cone and the floor on the other.
    sky_x, sky_y = direction(rng, rng.uniform(0.3, 1.6))
    soiled = np.linspace(0, rng.uniform(-0.6, 0.45), _CONE_SLICES)
    soiled += rng.normal(size=_CONE_SLICES) * log_uniform(rng, 0.01, 0.16)
    slope_x, slope_y, shade = (np.zeros_like(patch.r) for _ in range(3))
    open_share = patch.inside(patch.r, float(radii[0]))
    cone = open_share
    for radius, depth, steepness, soil in zip(
        *(v[1:].tolist() for v in (radii, depths, slopes, soiled)), strict=True
    ):
        u, v = patch.axes_at(-depth)
        distance = np.sqrt(u * u + v * v) + 1e-6
        still_open = np.minimum(open_share, patch.inside(distance, radius))
        struck = open_share - still_open if radius > bore else open_share
        slope_x += struck * (u / distance * steepness)
        slope_y += struck * (v / distance * steepness)
        shade += struck * (soil * steepness / slope)
        open_share = still_open
    lit = patch.light.shade_slopes(material, slope_x, slope_y) / patch.light.flat_radiance(material)
    shade += np.log(np.clip(lit, 0.3, 2)) * rng.uniform(0.2, 1) + slope_x * sky_x + slope_y * sky_y
    shade += patch.noise(0.25) * log_uniform(rng, 0.01, 0.12)
    patch.radiance *= np.exp(np.minimum(shade, rng.uniform(0.3, 1.0)) * cone)
    return open_share


def _trace_bore(patch: Patch, opening: Field, bore: float, top: float) -> None:
    rng, panel = patch.rng, patch.light.panel_radiance
    length = log_uniform(rng, 0.15, 1.6)
    across, _ = patch.axes()
    sheen = np.exp(across * rng.uniform(0, 1.2) + profile_noise(rng, patch.turn, 9) * rng.uniform(0, 0.3))
    walls = _sheets(rng) * (
        panel * (log_uniform(rng, 0.1, 0.75) if patch.chance(0.6) else log_uniform(rng, 0.01, 0.1))
    )
    seen, open_share = np.zeros_like(opening), opening
    for depth, wall in zip(np.linspace(0, length, _BORE_SLICES).tolist(), walls.tolist(), strict=True):
        still_open = np.minimum(open_share, patch.inside(patch.radius_at(-top - depth), bore))
        seen += (open_share - still_open) * wall
        open_share = still_open
    behind = panel * (log_uniform(rng, 0.002, 0.08) if patch.chance(0.85) else rng.uniform(0.1, 0.5))
    seen = seen * sheen + open_share * behind * np.exp(patch.noise(0.6) * rng.uniform(0, 0.5))
    softness_px = patch.radius_px * rng.uniform(0, 0.05)
    patch.radiance *= 1 - blur(opening, softness_px)
    patch.radiance += blur(seen, softness_px)


def _sheets(rng: Generator) -> Field:
    """The wall's brightness from the top down: it fades, and has dark joints or threads."""
    fading = np.exp(-np.linspace(0, rng.uniform(0.3, 3), _BORE_SLICES))
    joints = np.where(rng.random(_BORE_SLICES) < rng.uniform(0, 0.45), rng.uniform(0.1, 0.6), 1)
    return np.asarray(fading * joints, np.float32)
