"""The search for rings: outlines that the edges on many spokes agree on."""

from typing import NamedTuple

import numpy as np

from cellctl.referencing.spoke.consensus import LUCK, best_proposal, concentric_radii, settle
from cellctl.referencing.spoke.edges import Edges
from cellctl.referencing.spoke.kernels import shared
from cellctl.referencing.spoke.outline import (
    MOVED,
    SLANTED,
    Floats,
    Outline,
    Samples,
    distance_between,
    radial_offsets,
    unslanted,
)

CLEAR = 0.65
"""Support beyond which a search looks no further."""
STRONG = 0.45
"""Support of a ring that stands on its own."""

Radii = tuple[float, float]


class Ring(NamedTuple):
    outline: Outline
    support: float
    """From 0 to 1: how much of the outline lies on edges, and how clear they are."""
    slope: float
    """The typical steepness of those edges."""
    picked: Floats
    """Rows x, y, signed slope, score and trust of each spoke's edge. The last two are 0 where it has none."""
    tolerance: float
    """How far from the outline an edge may lie and still support it."""


@shared
def settled(outline: Outline, edges: Edges, tolerance: float, freedom: int = 0, rounds: int = 6) -> Ring:
    """Unless `freedom` is given, the outline stays as slanted or as round as it is."""
    freedom = freedom or (SLANTED if outline.stretch or outline.shear else MOVED)
    outline, support, slope, picked = settle(outline, edges, tolerance, freedom, int(rounds))
    return Ring(outline, support, slope, picked, tolerance)


@shared
def better(ring: Ring, rival: Ring) -> Ring:
    return rival if rival.support > ring.support else ring


def offsets_from(outline: Outline, edges: Edges) -> Samples:
    offsets = np.empty_like(edges.x)
    radial_offsets(outline, edges.x.reshape(-1), edges.y.reshape(-1), offsets.reshape(-1))
    return offsets


@shared
def proposed(
    guide: Outline, edges: Edges, freedom: int, radii: Radii, shift: float, tolerance: float
) -> Ring:
    """A weak ring is sought several times, because the best proposal does not always settle best."""
    best = Ring(guide, -1.0, 0.0, np.empty((5, 0)), tolerance)
    for attempt in range(len(LUCK)):
        outline = best_proposal(guide, edges, freedom, LUCK[attempt], radii, shift, 1.3 * tolerance)
        ring = settled(outline, edges, tolerance, freedom if freedom != MOVED else 0)
        if not is_within(ring.outline, guide, radii, shift):
            ring = Ring(ring.outline, 0.0, ring.slope, ring.picked, tolerance)
        best = better(best, ring)
        if ring.support >= CLEAR:
            break
    return best


@shared
def is_within(outline: Outline, guide: Outline, radii: Radii, shift: float) -> bool:
    return radii[0] <= outline.radius <= radii[1] and distance_between(outline, guide) <= shift


@shared
def best_ring(guide: Outline, edges: Edges, radii: Radii, shift: float, tolerance: float) -> Ring:
    """The best supported ring. It is slanted anew only where that explains clearly more of the edges."""
    ring = proposed(guide, edges, MOVED, radii, shift, tolerance)
    if ring.support >= CLEAR + 0.1:
        return ring
    rival = settled(ring.outline, edges, tolerance, SLANTED)
    if not guide.hexagonal and rival.support < CLEAR:
        rival = better(rival, proposed(unslanted(guide), edges, SLANTED, radii, shift, tolerance))
    is_clearer = rival.support > 1.15 * ring.support + 0.04
    return rival if is_clearer and is_within(rival.outline, guide, radii, shift) else ring


def enclosing_ring(ring: Ring, edges: Edges, largest: float) -> Ring:
    """The ring, or a slightly larger one round it that is about as well supported.

    Under side light a ring can follow the outer side of a groove for half its way, and then the inner.
    """
    outside = edges._replace(weight=edges.weight * (offsets_from(ring.outline, edges) > -ring.tolerance))
    radius = ring.outline.radius
    radii = radius + 0.7 * ring.tolerance, min(1.05 * radius + 2, largest)
    larger = proposed(ring.outline, outside, MOVED, radii, radii[1] - radius + ring.tolerance, ring.tolerance)
    eccentric = larger.outline.distance_to(ring.outline) > 0.5 * ring.tolerance
    return larger if eccentric and larger.support > 0.8 * ring.support else ring


def concentric_rings(outline: Outline, edges: Edges, radii: Radii, tolerance: float) -> list[Ring]:
    """The strong rings of that shape and about that centre, from the inside out."""
    rings = (
        settled(outline.resized(radius), edges, tolerance, rounds=3)
        for radius in concentric_radii(outline, edges, *radii, tolerance, 0.7 * STRONG).tolist()
    )
    return [ring for ring in rings if ring.support >= STRONG]
