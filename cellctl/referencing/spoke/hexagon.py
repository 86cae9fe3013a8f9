"""Nuts and bolt heads, measured across their corners."""

import math

import numpy as np

from cellctl.referencing.spoke.edges import Effort, cast_spokes
from cellctl.referencing.spoke.outline import APOTHEM, CONCENTRIC, Outline
from cellctl.referencing.spoke.rim import Rim, refine
from cellctl.referencing.spoke.rings import STRONG, concentric_rings, offsets_from, proposed
from cellctl.referencing.spoke.sampling import ImageBytes
from cellctl.referencing.spoke.search import FINEST_STEP_PX, locate, measure_ring, radii_round

MIN_SUPPORT_ROUND_CORE = 0.18
"""With the centre known, two clear sides are enough to give the size."""
MIN_SUPPORT_UNEXPECTED = 0.24
"""Round a head that was taken for round, where a weave could supply two sides."""


def find_hexagon(
    image: ImageBytes, start: Outline, least_support: float = MIN_SUPPORT_ROUND_CORE
) -> Rim | None:
    """A chamfer or a stud is often clearer than the sides, and then gives the centre."""
    round_core = _round_core(image, start, least_support)
    if round_core and round_core[1] >= STRONG:
        return round_core[0]
    sides = locate(image, start._replace(hexagonal=True), radii_round(start))
    plain = measure_ring(image, sides.outline, sides.tolerance)
    if plain.confirmed and plain.support > max(0.35, 1.3 * round_core[1] if round_core else 0):
        return plain
    return round_core[0] if round_core else None


def _round_core(image: ImageBytes, start: Outline, least_support: float) -> tuple[Rim, float] | None:
    """The clearest circle, resized to the corners of the hexagon round it; and that hexagon's support."""
    circle = locate(image, start, (0.3 * start.radius, 1.3 * start.radius))
    if circle.support < STRONG:
        return None
    core = measure_ring(image, circle.outline, circle.tolerance)
    if not core.confirmed or core.support < STRONG:
        return None
    radii = radii_round(start)
    span = APOTHEM * radii[0], radii[1]
    step_px = max(FINEST_STEP_PX, start.radius / 100)
    tolerance = max(1.0, 1.3 * step_px)
    edges = cast_spokes(image, core.outline, *span, step_px, Effort(96, 3, 4)).edges
    # A hexagon could otherwise borrow support from a circle that it touches.
    for ring in concentric_rings(core.outline, edges, span, tolerance):
        edges.weight[np.abs(offsets_from(ring.outline, edges)) < tolerance] = 0
    hexagon = proposed(core.outline._replace(hexagonal=True), edges, CONCENTRIC, radii, math.inf, tolerance)
    if hexagon.support < least_support:
        return None
    sides = refine(image, hexagon, core.blur_px, freedom=CONCENTRIC)
    return core.resized(sides.outline.radius), hexagon.support
