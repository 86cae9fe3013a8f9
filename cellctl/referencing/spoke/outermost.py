"""Spoke: from a rough circle to the outermost edge of the element there, with ever shorter spokes.

Every function gives None where the edges do not confirm an outline.
"""

from typing import NamedTuple

import cv2
import numpy as np

from cellctl.referencing.spoke.barrel import find_barrel
from cellctl.referencing.spoke.breaks import outermost_break
from cellctl.referencing.spoke.cores import SMALLEST_CORE, find_core, rim_round
from cellctl.referencing.spoke.edges import Edges, Spokes
from cellctl.referencing.spoke.hexagon import find_hexagon
from cellctl.referencing.spoke.kernels import kernel
from cellctl.referencing.spoke.outline import Outline
from cellctl.referencing.spoke.profile import blur_of, faint_radius, seat_radius
from cellctl.referencing.spoke.rim import Rim, refine
from cellctl.referencing.spoke.rings import (
    CLEAR,
    STRONG,
    Radii,
    Ring,
    best_ring,
    better,
    concentric_rings,
    enclosing_ring,
    offsets_from,
    settled,
)
from cellctl.referencing.spoke.sampling import ImageBytes, as_bytes
from cellctl.referencing.spoke.search import (
    FINEST_STEP_PX,
    GLANCE,
    THOROUGH,
    line_up,
    locate,
    measure_ring,
    radii_round,
)
from cellctl.referencing.spoke.shadow import NO_SHADOW, head_within, without_shadow
from cellctl.settings.element_class import ElementClass

SURELY_NOT_THE_RIM = 0.85
"""A ring smaller than this share of the rough circle."""
WIDEST_GAP = 0.08
"""Between a flush head and its seat, as a share of the radius."""
FAINT = 0.35
"""An edge is faint beside another that is this much steeper."""
SHIFT_PER_OVALITY = 3.0
"""A shadow that makes an outline oval moves its centre by up to this many times as much."""
_SEATED = frozenset({ElementClass.RIVET, ElementClass.SCREW})
_FLUSH = frozenset({ElementClass.RIVET, ElementClass.COUNTERSINK})
_HAVE_CORES = frozenset({ElementClass.COUNTERSINK, ElementClass.FASTENER_HEAD})
_CAST_SHADOWS = frozenset(
    {
        ElementClass.PROTRUDING_RIVET,
        ElementClass.SCREW,
        ElementClass.FASTENER_HEAD,
        ElementClass.FASTENER_TAIL,
    }
)


def find_rim(image: ImageBytes, start: Outline, element_class: ElementClass) -> Rim | None:
    if element_class is ElementClass.HEXAGON:
        rim = find_hexagon(image, start)
    elif element_class is ElementClass.FASTENER_HEAD:
        rim = find_barrel(image, start, _find_circle(image, start, element_class))
    else:
        rim = _find_circle(image, start, element_class)
    if rim is None or not rim.outline.ovality:
        return rim
    # An oval may be a circle and its shadow, or a head whose top a slanted view displaces.
    protrudes = element_class in _CAST_SHADOWS or element_class is ElementClass.HEXAGON
    suspicion = 1.0 if protrudes else min(max(0.9 - rim.support, 0.0) / 0.3, 1.0)
    return rim.doubting_centre(suspicion * SHIFT_PER_OVALITY * rim.outline.ovality)


def _find_circle(image: ImageBytes, start: Outline, element_class: ElementClass) -> Rim | None:
    radii = radii_round(start)
    with_cores = (SMALLEST_CORE * start.radius, radii[1])
    countersunk = element_class is ElementClass.COUNTERSINK
    traits = element_class is ElementClass.DRILL, element_class in _CAST_SHADOWS
    sighting = _sight(image, start, with_cores if countersunk else radii, *traits)
    if element_class in _HAVE_CORES and sighting.ring.support < (CLEAR if countersunk else STRONG):
        core = find_core(image, start)
        if core and core.outline.radius < SURELY_NOT_THE_RIM * start.radius:
            return rim_round(image, core, start)
    if sighting.ring.support < STRONG:
        # Even a dome's highlight may lead to a rim that is too faint for the long spokes.
        second = _sight(image, start, radii if countersunk else with_cores, *traits)
        sighting = max(sighting, second, key=lambda sighting: sighting.ring.support)
    return _outermost_rim(image, sighting, start, element_class)


def nearest_rim(image: ImageBytes, start: Outline) -> Rim | None:
    """Of the concentric edges there, the one whose size is nearest the rough circle's."""
    radii = radii_round(start)
    anchor = locate(image, start, radii)
    spokes, tolerance = line_up(image, anchor.outline, radii)
    rings = concentric_rings(anchor.outline, spokes.edges, radii, tolerance)
    clear = [ring for ring in rings if ring.slope > 0.1 * max(other.slope for other in rings)]
    nearest = min(clear, key=lambda ring: abs(ring.outline.radius - start.radius), default=anchor)
    rim = measure_ring(image, nearest.outline, nearest.tolerance)
    return rim if rim.confirmed else None


def load_kernels() -> None:
    """Compile every kernel, or load it from the cache, so that no measurement waits for that."""
    disc = as_bytes(cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 16, 200, cv2.FILLED))
    outline = Outline(32.0, 32.0, 16.0)
    find_rim(disc, outline, ElementClass.SCREW)
    outermost_break(disc, outline, radii_round(outline), 1.0, 48)
    spokes, tolerance = line_up(disc, outline, radii_round(outline))
    best_ring(outline, without_shadow(spokes.edges, 0.0), radii_round(outline), 1.0, tolerance)
    offsets_from(outline, spokes.edges)


class _Sighting(NamedTuple):
    spokes: Spokes
    """Cast from what the long spokes found: the rim, or a core within it."""
    ring: Ring
    """The clearest ring of about the element's size on them."""


@kernel
def _sight(
    image: ImageBytes, start: Outline, anchor_radii: Radii, is_drilled: bool, casts_shadow: bool
) -> _Sighting:
    anchor, radii = locate(image, start, anchor_radii, is_drilled), radii_round(start)
    on_rim = anchor.outline.radius >= radii[0]
    if on_rim and anchor.support >= STRONG:
        may_be_a_burr = is_drilled and anchor.outline.radius > start.radius
        radii = 0.9 * (start if may_be_a_burr else anchor.outline).radius, radii[1]
    is_clear = on_rim and anchor.support >= CLEAR
    effort = GLANCE if is_drilled and is_clear else THOROUGH
    spokes, tolerance = line_up(image, anchor.outline, radii, effort, FINEST_STEP_PX)
    ring = settled(anchor.outline, spokes.edges, tolerance)
    if is_clear and ring.support < 0.75 * anchor.support and not casts_shadow:
        # So blurred an edge shows only over longer steps. Round a head, it would be the contact shadow.
        spokes, tolerance = line_up(image, anchor.outline, radii, THOROUGH, 0.7 * anchor.tolerance)
        ring = settled(anchor.outline, spokes.edges, tolerance)
    if not on_rim or ring.support < CLEAR:
        sought = best_ring(anchor.outline, spokes.edges, radii, 0.2 * start.radius, tolerance)
        ring = better(ring, sought) if on_rim else sought
    return _Sighting(spokes, ring)


def _outermost_rim(
    image: ImageBytes, sighting: _Sighting, start: Outline, element_class: ElementClass
) -> Rim | None:
    spokes, ring = sighting
    edges, shadow, largest = spokes.edges, NO_SHADOW, radii_round(start)[1]
    if element_class in _CAST_SHADOWS and (head := head_within(image, ring, edges)):
        ring, shadow = head
        spokes, tolerance = line_up(image, ring.outline, (0.95 * ring.outline.radius, largest))
        edges = without_shadow(spokes.edges, shadow)
        ring = settled(ring.outline, edges, tolerance)
    elif element_class in _FLUSH and ring.support < 0.8:
        ring = enclosing_ring(ring, edges, largest)
    elif element_class is ElementClass.DRILL and ring.outline.radius > start.radius:
        ring = _inside_burr(ring, edges, start)
    blur_px = blur_of(spokes, ring)
    rim = refine(image, ring, blur_px, shadow)
    first, faint_limit = (
        ring.outline.radius + ring.tolerance,
        _faint_limit(ring.outline, start, element_class),
    )
    for outer in reversed(concentric_rings(ring.outline, edges, (first, largest), ring.tolerance)):
        if first < outer.outline.radius and (
            outer.slope > FAINT * ring.slope or outer.outline.radius < faint_limit
        ):
            rim = refine(image, outer, blur_px, shadow).steadied_by(rim)
            break
    if not rim.confirmed or rim.could_be_a_blob:
        return None
    radius = faint_radius(spokes, rim.outline, (rim.outline.radius + ring.tolerance, faint_limit), blur_px)
    if not radius and element_class in _SEATED and rim.outline.radius < first and ring.picked[2].sum() < 0:
        radius = seat_radius(image, rim.outline, WIDEST_GAP * ring.outline.radius, blur_px)
    return rim.resized(radius) if radius else rim


def _inside_burr(ring: Ring, edges: Edges, start: Outline) -> Ring:
    """A burr can be as well supported as the hole's own edge, but it is faint beside that."""
    radii = 0.9 * start.radius, ring.outline.radius - 2 * ring.tolerance
    inner = concentric_rings(ring.outline, edges, radii, ring.tolerance)
    steeper = [other for other in inner if FAINT * other.slope > ring.slope and other.support >= CLEAR]
    return steeper[-1] if steeper else ring


def _faint_limit(clear: Outline, start: Outline, element_class: ElementClass) -> float:
    """Out to which radius a faint ring round a clear one is taken for the rim.

    Most are marks on the panel, contact shadows or the camera's own sharpening. One is believed where the
    detector saw something that large, or where it is the far side of a gap or a chamfer.
    """
    by_detector = start.radius**2 / clear.radius if clear.radius < 0.88 * start.radius else 0.0
    has_gap = element_class in _SEATED or element_class in _HAVE_CORES
    return max(by_detector, (1 + WIDEST_GAP) * clear.radius if has_gap else 0.0)
