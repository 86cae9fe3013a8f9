"""The first two rounds of spokes: long ones from a rough circle, then shorter ones from what they find."""

from typing import NamedTuple

from cellctl.referencing.spoke.edges import Effort, Spokes, cast_spokes
from cellctl.referencing.spoke.kernels import shared
from cellctl.referencing.spoke.outline import Outline
from cellctl.referencing.spoke.profile import blur_of
from cellctl.referencing.spoke.rim import Rim, refine
from cellctl.referencing.spoke.rings import CLEAR, Radii, Ring, best_ring, settled
from cellctl.referencing.spoke.sampling import ImageBytes

SMALLEST, LARGEST = 0.8, 1.25
"""The radii that are searched, as shares of the rough circle's."""
MAX_SHIFT = 0.3
"""How far the centre may be from the rough circle's, as a share of its radius."""
FINEST_STEP_PX = 0.6


class _Look(NamedTuple):
    effort: Effort
    steps_per_radius: int
    enough_support: float


GLANCE = Effort(32, 1, 2)
"""Enough where one edge is far stronger than all others, as a drilled hole's mostly is."""
THOROUGH = Effort(64, 3, 4)
_LOOKS = _Look(GLANCE, 30, CLEAR), _Look(Effort(48, 1, 4), 45, 0.55), _Look(Effort(48, 5, 4), 45, 0.55)


@shared
def radii_round(start: Outline) -> Radii:
    return SMALLEST * start.radius - 1, LARGEST * start.radius + 1


@shared
def locate(image: ImageBytes, start: Outline, radii: Radii, glance_first: bool = False) -> Ring:
    """The best ring near a rough circle, with no more effort than it needs."""
    inner, outer = max(radii[0] - 0.25 * start.radius, 0.1 * start.radius), radii[1] + 0.2 * start.radius
    for index in range(0 if glance_first else 1, len(_LOOKS)):
        effort, steps_per_radius, enough_support = _LOOKS[index]
        step_px = max(FINEST_STEP_PX, start.radius / steps_per_radius)
        edges = cast_spokes(image, start, inner, outer, step_px, effort).edges
        ring = best_ring(start, edges, radii, MAX_SHIFT * start.radius + 1, max(1.0, 1.1 * step_px))
        if ring.support >= enough_support:
            break
    return ring


@shared
def line_up(
    image: ImageBytes,
    guide: Outline,
    radii: Radii,
    effort: Effort = THOROUGH,
    least_step_px: float = FINEST_STEP_PX,
) -> tuple[Spokes, float]:
    """Spokes on which rings concentric with the guide stand out, and the tolerance that suits them."""
    step_px = max(least_step_px, guide.radius / 250, (radii[1] - radii[0]) / 70)
    spokes = cast_spokes(image, guide, radii[0] - 3 * step_px, radii[1] + 3 * step_px, step_px, effort)
    return spokes, max(1.0, 1.3 * step_px, radii[1] / 130)


def measure_ring(image: ImageBytes, outline: Outline, leeway_px: float) -> Rim:
    """Measure just the edge within that distance of the outline, whatever lies round it."""
    radius, reach = outline.radius, 3 * leeway_px
    spokes, tolerance = line_up(image, outline, (radius - reach, radius + reach))
    ring = settled(settled(outline, spokes.edges, leeway_px).outline, spokes.edges, tolerance)
    return refine(image, ring, blur_of(spokes, ring))
