"""Under side light a head and its cast shadow make one dark shape, whose centre is not the head's."""

import math

import numpy as np
from numpy.typing import NDArray

from cellctl.referencing.spoke.edges import Edges
from cellctl.referencing.spoke.kernels import kernel, shared
from cellctl.referencing.spoke.outline import MOVED, Outline
from cellctl.referencing.spoke.rings import Ring, proposed, settled
from cellctl.referencing.spoke.sampling import ImageBytes, sample_rays

LONGEST = 0.25
"""Of the radius. No ring follows a shadow that is longer than this."""
NO_SHADOW = 9.0
"""In place of a direction, which lies between -pi and pi."""


def head_within(image: ImageBytes, ring: Ring, edges: Edges) -> tuple[Ring, float] | None:
    """If the ring takes in a dark crescent: the ring without it, and the shadow's direction."""
    direction = _crescent_direction(image, ring.outline)
    if direction is None:
        return None
    radius = ring.outline.radius
    radii = ((1 - LONGEST) * radius, radius + ring.tolerance)
    lit = without_shadow(edges, direction)
    round_ring = Outline(*ring.outline[:3])
    lit_half = edges._replace(weight=edges.weight * ~_facing(direction, edges.weight.shape[2], 100))
    from_lit_half = proposed(round_ring, lit_half, MOVED, radii, LONGEST * radius, ring.tolerance)
    head = max(
        settled(from_lit_half.outline, lit, ring.tolerance),
        proposed(round_ring, lit, MOVED, radii, LONGEST * radius, ring.tolerance),
        key=lambda head: head.support,
    )
    seen_against_shadow = head.picked[3][_facing(direction, head.picked.shape[1], 60)].mean()
    return (head, direction) if head.support > 0.6 * ring.support and seen_against_shadow > 0.4 else None


@kernel
def without_shadow(edges: Edges, direction: float) -> Edges:
    """On that side, a head ends where the picture grows darker, not where it grows brighter again."""
    weight = edges.weight.copy()
    for spoke, is_shaded in enumerate(_facing(direction, weight.shape[2], 80.0)):
        if is_shaded:
            weight[0, :, spoke] = 0
    return Edges(edges.x, edges.y, edges.slope, weight)


def _crescent_direction(image: ImageBytes, outline: Outline) -> float | None:
    """The side on which the picture is clearly darkest just inside the outline, if there is one."""
    step_px = max(1.0, outline.radius / 100)
    count = round(0.14 * outline.radius / step_px) + 2
    darkest = np.log(sample_rays(image, outline, 0.9 * outline.radius, count, step_px, 32).min(axis=0) + 5)
    resultant = -darkest @ np.exp(2j * math.pi * np.arange(32) / 32) / 32
    return float(np.angle(resultant)) if abs(resultant) > 0.1 else None


@shared
def _facing(direction: float, spokes: int, half_angle_deg: float) -> NDArray[np.bool_]:
    angles = np.arange(spokes) * (2 * math.pi / spokes)
    return np.cos(angles - direction) > math.cos(math.radians(half_angle_deg))
