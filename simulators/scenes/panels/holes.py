"""Drilled and countersunk holes."""

import numpy as np

from simulators.scenes.panels.canvas import Patch
from simulators.scenes.panels.dimples import draw_dimple
from simulators.scenes.panels.light import metal
from simulators.scenes.panels.noise import Field, direction, log_uniform, profile_noise


def draw_drill(patch: Patch) -> None:
    rng = patch.rng
    if patch.chance_of_wear(0.3):
        burr = patch.inside(patch.ragged(0.015, 9), rng.uniform(1.03, 1.11))
        patch.cover(
            burr, patch.shade(metal(rng), patch.r * rng.uniform(-0.7, 0.9) + patch.noise(0.15) * 0.02)
        )
    outline = patch.ragged(0.008, 9) if patch.chance_of_wear(0.2) else patch.r
    opening = patch.inside(outline, 1)
    patch.cover(opening, _interior(patch, opening, 1.0, patch.light.panel_radiance))


def draw_countersink(patch: Patch) -> None:
    if patch.chance_of_paint(0.72):
        draw_dimple(patch)
        return
    rng, panel = patch.rng, patch.light.panel_radiance
    bore, slope = rng.uniform(0.38, 0.76), rng.uniform(0.55, 1.05)
    depth = (1 - bore) * slope
    if patch.chance_of_paint(0.4):
        cone_radiance = _painted_cone(patch, slope)
    else:
        cone = patch.shade(metal(rng), patch.r * slope + patch.turning_marks())
        if patch.chance(0.3):
            cone *= np.exp(profile_noise(rng, patch.turn, int(rng.uniform(6, 50))) * rng.uniform(0, 0.2))
        opening = patch.inside(patch.r, 1)
        cone *= np.exp(patch.noise(0.03) * log_uniform(rng, 0.01, 0.15))
        cone *= patch.lit_share(opening, depth * 0.5)
        cone_radiance = float((cone * opening).sum() / max(opening.sum(), 1)) + 1e-4
        dimmed = cone_radiance * (log_uniform(rng, 0.02, 0.6) if patch.chance(0.35) else 1)
        wanted = min(max(dimmed, panel * (0.03 if patch.canvas.worn else 0.06)), panel * 4)
        if not patch.canvas.painted and patch.chance(0.14):
            # Under even light a cone of the panel's own metal differs from it in grain alone.
            cone += (cone_radiance - cone) * rng.uniform(0.7, 1)
            wanted = panel * rng.uniform(0.85, 1.15)
        patch.cover(opening, cone * (wanted / cone_radiance))
        cone_radiance = wanted
    radius = patch.radius_at(-depth * 1.5)
    if patch.chance_of_wear(0.35):
        # The sheet or nut plate behind, seldom quite in line.
        patch.tint(patch.inside(radius, bore), rng.uniform(0.2, 0.8))
        patch.tint(patch.line(radius, bore, 0.05), rng.uniform(0.2, 1.8))
        radius, bore = (
            patch.distance_from(*direction(rng, rng.uniform(0, 0.15))),
            bore * rng.uniform(0.65, 0.9),
        )
    opening = patch.inside(radius, bore) * patch.inside(patch.r, 1)
    patch.cover(opening, _interior(patch, opening, bore, min(panel, cone_radiance)))


def _painted_cone(patch: Patch, slope: float) -> float:
    """A shallow cone under paint. Unlike a traced dimple, it can lead to a blind or backlit bore."""
    rng = patch.rng
    rounding = log_uniform(rng, 0.01, 0.12)
    inward = 1 - patch.ragged(0.01)
    depth = (np.sqrt(inward * inward + rounding**2) + inward) * 0.5 * patch.inside(patch.r, 1.3, 0.3)
    patch.emboss(-depth * slope * rng.uniform(0.5, 1))
    patch.tint(patch.inside(patch.r, 1, rounding), rng.uniform(0.6, 1.1))
    if patch.chance(0.5):
        flaked = patch.line(patch.ragged(0.03, 9), 1, rng.uniform(0.03, 0.12))
        patch.tint(flaked * np.clip(patch.noise(0.5) + 0.6, 0, 1), log_uniform(rng, 0.25, 1.6))
    return patch.light.panel_radiance * 0.7


def _interior(patch: Patch, opening: Field, radius: float, surround: float) -> Field | float:
    """What is seen through an opening, given the radiance round it."""
    rng, form = patch.rng, patch.rng.random()
    dark = surround * log_uniform(rng, 0.0005, 0.12)
    if form < 0.07:
        return patch.light.panel_radiance * rng.uniform(2.5, 8)
    if form < 0.4:
        return dark
    if form < 0.57:
        # A blind hole's bottom sees less of the light the nearer it is to the wall.
        falloff = np.exp(-((patch.r / radius) ** rng.uniform(1, 3)) * rng.uniform(0.4, 2))
        if patch.chance(0.35):
            # The drill's point, deepest in the middle, can look darkest there.
            falloff = (1.15 - falloff) * rng.uniform(0.1, 0.4)
        grain = np.exp(patch.noise(rng.uniform(0.015, 0.06)) * log_uniform(rng, 0.02, 0.2))
        floor: Field = falloff * grain * (surround * log_uniform(rng, 0.03, 1.1))
        return floor
    if form < 0.8:
        point = patch.shade(metal(rng), patch.r * rng.uniform(0, 0.6) + patch.turning_marks())
        bottom = point * patch.lit_share(opening, radius * rng.uniform(0.4, 1.5)) / (point.mean() + 1e-6)
        cone: Field = np.minimum(bottom * log_uniform(rng, 0.015, 0.33), 0.7) * surround
        return cone
    behind = np.exp(patch.noise(rng.uniform(0.3, 1.5)) * rng.uniform(0, 0.7)) * dark
    if not patch.canvas.worn:
        return behind
    far_radius = patch.distance_from(*direction(rng, radius * rng.uniform(0.1, 0.9)))
    far_end = patch.inside(far_radius, radius, 0.1)
    threads = profile_noise(rng, far_radius / radius, 6) * rng.uniform(0, 0.6)
    wall = np.exp(profile_noise(rng, patch.turn, 9) * 0.4 + threads) * (
        surround * log_uniform(rng, 0.06, 0.6)
    )
    if patch.chance(0.25):
        behind = behind + surround * rng.uniform(0.2, 0.7)
    interior: Field = wall + far_end * (behind - wall)
    return interior
