"""Drilled and countersunk holes. Their edges check the class, since the detector may confuse the two."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cellctl.referencing.spoke.breaks import outermost_break, unrest
from cellctl.referencing.spoke.cores import find_core
from cellctl.referencing.spoke.dimple import soft_rim
from cellctl.referencing.spoke.outermost import find_rim
from cellctl.referencing.spoke.outline import Outline, Samples
from cellctl.referencing.spoke.profile import faint_radius
from cellctl.referencing.spoke.rim import Rim
from cellctl.referencing.spoke.rings import CLEAR, Radii
from cellctl.referencing.spoke.sampling import ImageBytes, sample_rays
from cellctl.referencing.spoke.search import line_up
from cellctl.settings.element_class import ElementClass

NARROWEST_CONE, WIDEST_CONE = 1.22, 2.8
"""The rim's radius over the bore's. Anything narrower is a burr or a broken edge."""
_MEAN_OF_16 = np.full(16, 1 / 16, np.float32)


class Hole(NamedTuple):
    element_class: ElementClass
    rim: Rim | None
    bore: Rim | None = None


def find_drilled(image: ImageBytes, start: Outline) -> Hole:
    rim = find_rim(image, start, ElementClass.DRILL)
    if rim is None:
        # A chamfer, or the wall in an oblique view, can hide the rim from a search that expects one edge.
        _, rim, bore = hole = find_countersunk(image, start)
        return (
            hole if rim and bore and _is_cone(bore, rim) else Hole(ElementClass.DRILL, rim if bore else None)
        )
    bore = _bore_within(image, rim) or rim
    # The detector's circle is seldom this much too large, unless it saw something round the bore.
    expected = bore.outline.radius < 0.88 * start.radius
    cone = _cone_round(image, bore, NARROWEST_CONE, WIDEST_CONE, expected) or rim
    return (
        Hole(ElementClass.COUNTERSINK, cone, bore) if _is_cone(bore, cone) else Hole(ElementClass.DRILL, bore)
    )


def find_countersunk(image: ImageBytes, start: Outline) -> Hole:
    rim = find_rim(image, start, ElementClass.COUNTERSINK)
    bore = find_core(image, rim.outline if rim else start)
    if rim is None:
        return _round_bore(image, bore, start) if bore else Hole(ElementClass.COUNTERSINK, None)
    if bore and bore.outline.radius > rim.outline.radius - 1:
        bore = None  # In a small hole, the search for a core ends on the rim itself.
    widest = WIDEST_CONE * (bore or rim).outline.radius / rim.outline.radius
    if rim.support >= CLEAR and (cone := _cone_round(image, rim, 1.04 if bore else NARROWEST_CONE, widest)):
        return Hole(ElementClass.COUNTERSINK, cone, bore or rim)
    if rim.support >= CLEAR and _is_dark_throughout(image, rim.outline):
        return Hole(ElementClass.DRILL, rim)
    return Hole(ElementClass.COUNTERSINK, rim, bore)


def find_without_cone(image: ImageBytes, hole: Outline, suspected: Outline) -> Hole | None:
    """The drilled hole, if there is plainly just the panel where a cone was suspected round it."""
    bore = find_rim(image, hole, ElementClass.DRILL)
    if bore is None or not _is_bare_round(image, bore, suspected):
        return None
    return None if _cone_round(image, bore, NARROWEST_CONE, WIDEST_CONE) else Hole(ElementClass.DRILL, bore)


def _is_bare_round(image: ImageBytes, bore: Rim, cone: Outline) -> bool:
    return bore.support >= CLEAR and cone.radius > bore.outline.radius and _is_panel(image, bore, cone.radius)


def _is_cone(bore: Rim, rim: Rim) -> bool:
    return rim.outline.radius > NARROWEST_CONE * bore.outline.radius


def _bore_within(image: ImageBytes, rim: Rim) -> Rim | None:
    """The dark opening, if what lies just inside this edge is about as bright as the panel."""
    grey = _tones(image, rim.outline).tolist()
    middle, inside, panel = max(grey[:7]), max(grey[16:18]), grey[-1]
    core = find_core(image, rim.outline) if inside > max(0.6 * panel, 2 * middle) else None
    # Off centre, it is the far end of the hole, and what is bright is the wall.
    return core if core and core.outline.distance_to(rim.outline) < 0.05 * rim.outline.radius else None


def _round_bore(image: ImageBytes, bore: Rim, start: Outline) -> Hole:
    """No sharp rim was found: there is a soft one, or nothing but the panel round a drilled hole."""
    rim = _cone_round(image, bore, NARROWEST_CONE, WIDEST_CONE) or soft_rim(image, bore, start)
    if rim is None and _is_bare_round(image, bore, start):
        return Hole(ElementClass.DRILL, bore)
    return Hole(ElementClass.COUNTERSINK, rim, bore)


def _cone_round(
    image: ImageBytes, inner: Rim, least: float, most: float, expected: bool = False
) -> Rim | None:
    """The rim of a cone that reaches from `least` to `most` times as far as the inner edge.

    One that is `expected` needs no other evidence than a line, however faint.
    """
    outline, radius = inner.outline, inner.outline.radius
    step_px = max(1.0, radius / 40)
    to_border = min(outline.x, outline.y, image.shape[1] - outline.x, image.shape[0] - outline.y)
    radii = max(least * radius, radius + 2 * inner.blur_px + 2 * step_px), min(most * radius, to_border)
    breaks = _sure_breaks(image, outline, radii, step_px)
    found = next((at for at in breaks if expected or not _is_panel(image, inner, at)), None)
    if expected and found is None and radii[0] < radii[1]:
        found = faint_radius(line_up(image, outline, radii)[0], outline, radii, inner.blur_px)
    if found is None:
        return None
    rim = find_rim(image, outline.resized(found), ElementClass.COUNTERSINK)
    if rim and abs(rim.outline.radius - found) + rim.outline.distance_to(outline) < 2 * step_px:
        return rim.steadied_by(inner)
    return inner.resized(found)._replace(size_doubt_px=step_px)


def _sure_breaks(image: ImageBytes, inner: Outline, radii: Radii, step_px: float) -> Iterator[float]:
    """From the outside in. A weave can line up with a few spokes by chance, but not with many."""
    while rough := outermost_break(image, inner, radii, step_px, 48):
        if found := outermost_break(image, inner, (rough - step_px, rough + step_px), step_px, 200):
            yield found
        radii = radii[0], rough - 3 * step_px


def _is_panel(image: ImageBytes, inner: Rim, radius: float) -> bool:
    """Whether the panel's tone and grain go on inside that radius, as they do in a ring drawn with a pen."""
    width = radius - inner.outline.radius
    clear_of_blur = min(max(0.2 * width, 2.5 * inner.blur_px + 0.5), 0.7 * width)
    step_px = max(0.8 * width - clear_of_blur, 0.25 * width) / 8
    within = sample_rays(image, inner.outline, inner.outline.radius + clear_of_blur, 8, step_px, 48)
    beyond = sample_rays(image, inner.outline, 1.1 * radius, 16, step_px, 48)
    tone, near, far = (np.median(band, axis=0) for band in (within, beyond[:8], beyond[8:]))
    same_tone = np.median(np.abs(tone - near)) < 2 * np.median(np.abs(near - far)) + 1
    grain = unrest(np.concatenate([within, beyond]))
    same_grain = abs(np.median(grain[:6]) - np.median(grain[8:])) < 0.06
    return bool(same_tone and same_grain and 0.3 < _spread(within) / _spread(beyond) < 2)


def _spread(grey: Samples) -> float:
    return float(np.median(np.abs(grey - np.median(grey)))) + 1


def _is_dark_throughout(image: ImageBytes, rim: Outline) -> bool:
    """A dark cone still steps up from its bore. The drill's marks in a blind hole are only lines."""
    grey = _tones(image, rim)
    inside, panel = grey[4:19], grey[21:].mean()
    dimmer, brighter = np.minimum(inside[1:], inside[:-1]), np.maximum(inside[1:], inside[:-1])
    steps = np.maximum(dimmer[3:] / brighter[:-3], dimmer[:-3] / brighter[3:])
    return bool(inside.max() < 0.6 * panel and steps.max() < 1.4)


def _tones(image: ImageBytes, rim: Outline) -> Samples:
    """The mean grey at each twentieth of the radius, out to 1.2 radii. Never 0, to allow ratios."""
    tones: Samples = sample_rays(image, rim, rim.radius / 20, 24, rim.radius / 20, 16) @ _MEAN_OF_16 + 1
    return tones
