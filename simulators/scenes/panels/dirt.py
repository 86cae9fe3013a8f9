"""Small things that must not be taken for an element."""

import math

import numpy as np

from simulators.scenes.panels.canvas import Patch
from simulators.scenes.panels.light import Material, metal
from simulators.scenes.panels.noise import Field, direction, log_uniform, profile_noise, step


def draw_chip(patch: Patch) -> None:
    """A curl of swarf."""
    rng = patch.rng
    curl = _curl(patch, width=rng.uniform(0.18, 0.5), arc=rng.uniform(0.25, 0.97), ragged=0.08, spiral=0.3)
    patch.tint(patch.shifted(curl, *direction(rng, 0.15)), rng.uniform(0.4, 1))
    twist = np.tanh(profile_noise(rng, patch.turn, int(rng.uniform(6, 30))) * rng.uniform(0.7, 4))
    glints = np.exp(twist * rng.uniform(0.1, 1.6))
    patch.cover(curl, glints * (patch.light.panel_radiance * log_uniform(rng, 0.4, 4)))


def draw_tight_chip(patch: Patch) -> None:
    """A ribbon of swarf curled almost shut, whose facets mirror the lamp or the dark."""
    rng, panel = patch.rng, patch.light.panel_radiance
    if patch.chance(0.25):
        aside = patch.distance_from(*direction(rng, rng.uniform(1, 1.3)))
        patch.tint(patch.inside(aside, 0.45, 0.05), rng.uniform(0.4, 0.8))
    curl = _curl(patch, width=rng.uniform(0.4, 0.85), arc=rng.uniform(0.45, 0.9), ragged=0.12, spiral=0.4)
    patch.tint(patch.shifted(curl, *direction(rng, 0.15)), rng.uniform(0.3, 1))
    facets = profile_noise(rng, patch.turn, int(rng.uniform(6, 18))) + patch.noise(0.4) * rng.uniform(0, 1)
    glints = step((facets - rng.uniform(0.5, 1.2)) * 4) * rng.uniform(1, 5)
    patch.cover(
        curl, (np.exp(np.tanh(facets) * rng.uniform(0.3, 1.3)) * rng.uniform(0.2, 0.9) + glints) * panel
    )


def _curl(patch: Patch, width: float, arc: float, ragged: float, spiral: float) -> Field:
    along = patch.turn % 1
    radius = patch.ragged(ragged, 3) + along * patch.rng.uniform(0, spiral)
    return patch.line(radius, 1 - width / 2, width) * step((arc - along) * patch.radius_px * math.tau)


def draw_flake(patch: Patch) -> None:
    """A crumb of metal, or a place where the paint has gone."""
    rng = patch.rng
    outline = patch.ragged(rng.uniform(0.15, 0.35), 12) * 1.1
    patch.tint(patch.inside(outline, 1.08), rng.uniform(0.5, 1))
    patch.cover(patch.inside(outline, 1), patch.shade(metal(rng), patch.noise(0.4) * rng.uniform(0, 0.15)))


def draw_sealant(patch: Patch) -> None:
    rng = patch.rng
    outline = patch.ragged(log_uniform(rng, 0.06, 0.25), int(rng.integers(4, 8)))
    patch.cast_shadow(outline, 0.3, taper=0.4)
    colour = patch.light.panel_radiance * log_uniform(rng, 0.03, 1.3)
    material = Material(colour, log_uniform(rng, 0.005, 0.1), log_uniform(rng, 0.04, 0.25))
    height = -(np.minimum(outline, 1.1) ** rng.uniform(2, 6)) * rng.uniform(0.15, 0.5) + patch.noise(
        0.5
    ) * rng.uniform(0, 0.04)
    rim = 1 - np.minimum(outline, 1) ** 4 * (rng.uniform(0, 0.8) * patch.chance(0.5))
    patch.cover(patch.inside(outline, 1), patch.shade(material, height) * rim)


def draw_oil(patch: Patch) -> None:
    """A stain, often round, through which the surface shows."""
    rng = patch.rng
    outline = patch.ragged(log_uniform(rng, 0.015, 0.35))
    patch.tint(patch.inside(outline, 1, log_uniform(rng, 0.02, 0.4)), rng.uniform(0.3, 0.85))


def draw_pit(patch: Patch) -> None:
    """Corrosion, a blowhole or an inclusion: dark, but neither round nor sharp."""
    rng = patch.rng
    outline = patch.ragged(rng.uniform(0.1, 0.35), 8) + patch.noise(0.3) * rng.uniform(0.02, 0.2)
    if patch.chance(0.4):
        patch.emboss(
            -patch.inside(outline, 0.8, 0.8) * patch.inside(patch.r, 1.3, 0.3) * rng.uniform(0.1, 0.4)
        )
    patch.tint(patch.inside(outline, 0.9, rng.uniform(0.1, 0.8)), log_uniform(rng, 0.06, 0.6))
    if patch.chance(0.25):
        patch.tint(patch.inside(outline, rng.uniform(0.3, 0.6), 0.4), rng.uniform(1.3, 3))


def draw_pen_ring(patch: Patch) -> None:
    rng = patch.rng
    along = patch.turn % 1
    radius = patch.ragged(rng.uniform(0.035, 0.1), 4) + (along - 0.5) * rng.uniform(0.05, 0.25)
    ink = patch.line(radius, 1, rng.uniform(0.05, 0.22)) * (along < rng.uniform(0.85, 1.1))
    ink *= np.clip(1 + patch.noise(0.2) * rng.uniform(0, 0.3), 0, 1)
    patch.tint(ink, rng.uniform(0.08, 0.6) if patch.chance(0.85) else 2.2)


def draw_ring_stain(patch: Patch) -> None:
    """What a drop leaves as it dries, or a tool where it touched: a faint, broken ring."""
    rng = patch.rng
    radius = patch.ragged(rng.uniform(0.06, 0.15) if patch.canvas.painted else rng.uniform(0, 0.08))
    broken = np.clip(profile_noise(rng, patch.turn, 8) + 0.6, 0, 1)
    patch.tint(patch.line(radius, 1, rng.uniform(0.04, 0.15)) * broken, rng.uniform(0.6, 1.25))


def draw_dent(patch: Patch) -> None:
    patch.emboss(np.exp(-3.5 * patch.ragged(0.15, 3) ** 2) * patch.rng.uniform(-0.3, 0.15))


def draw_glare(patch: Patch) -> None:
    glow = np.exp(-3 * patch.ragged(patch.rng.uniform(0, 0.2), 3) ** 2) * patch.inside(patch.r, 1.3, 0.4)
    patch.tint(glow * np.exp(patch.noise(0.05) * patch.rng.uniform(0, 0.3)), patch.rng.uniform(1.5, 6))
