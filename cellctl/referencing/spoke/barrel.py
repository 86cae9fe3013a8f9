"""The head of a temporary fastener, whose clearest ring is often its plunger or the foot of its knurl."""

from cellctl.referencing.spoke.breaks import outermost_break
from cellctl.referencing.spoke.cores import find_core
from cellctl.referencing.spoke.outline import Outline
from cellctl.referencing.spoke.rim import Rim
from cellctl.referencing.spoke.sampling import ImageBytes
from cellctl.referencing.spoke.search import measure_ring, radii_round

LARGEST = 1.35
"""Of the rough circle, which may be the shoulder's."""


def find_barrel(image: ImageBytes, start: Outline, clearest: Rim | None) -> Rim | None:
    inner = clearest
    if clearest is None or clearest.outline.ovality:
        core = find_core(image, start)
        inner = core if core and not core.outline.ovality else clearest
    if inner is None:
        return None
    radii = max(inner.outline.radius, radii_round(start)[0]), LARGEST * start.radius
    step_px = max(0.7, inner.blur_px / 1.5, start.radius / 100)
    radius = outermost_break(image, inner.outline, radii, step_px, 128)
    if radius is None or radius < inner.outline.radius + inner.limit_px:
        return clearest
    return _checked_by_its_own_edge(image, inner.resized(radius))


def _checked_by_its_own_edge(image: ImageBytes, rim: Rim) -> Rim:
    """Side light shifts the rings inside the barrel."""
    own = measure_ring(image, rim.outline, max(1.5, rim.outline.radius / 50))
    apart_px = own.outline.distance_to(rim.outline)
    if not own.confirmed:
        return rim.doubting_centre(min(apart_px, own.limit_px) / 2)
    return own if own.uncertainty_px < apart_px and not own.outline.ovality else rim.doubting_centre(apart_px)
