"""A countersink's bore or a fastener's plunger is often clearer than the rim, and shows where that is."""

import math
from collections.abc import Iterator

import numpy as np

from cellctl.referencing.spoke.edges import FLANK, MARGIN, Spokes
from cellctl.referencing.spoke.outline import Outline, Samples, rays
from cellctl.referencing.spoke.profile import blur_of, faint_radius
from cellctl.referencing.spoke.rim import MIN_SUPPORT, Rim, refine
from cellctl.referencing.spoke.rings import (
    STRONG,
    Radii,
    Ring,
    best_ring,
    concentric_rings,
    offsets_from,
)
from cellctl.referencing.spoke.sampling import ImageBytes, sample_rays
from cellctl.referencing.spoke.search import FINEST_STEP_PX, line_up, locate, measure_ring, radii_round

SMALLEST_CORE, LARGEST_CORE = 0.25, 0.92
"""As shares of the rim."""
MAX_PARALLAX = 0.25
"""How far an oblique view may move the core from the rim's centre, as a share of the rim's radius."""
WORN_STEP = 1 / 28
"""Of the radius: steps long enough for a rim that is rounded or painted over."""


def find_core(image: ImageBytes, rim: Outline) -> Rim | None:
    for start, radii in _core_searches(image, rim):
        ring = locate(image, start, radii)
        core = measure_ring(image, ring.outline, ring.tolerance)
        if core.support < STRONG <= ring.support:
            core = refine(image, ring, core.blur_px)
        if core.confirmed and core.support >= STRONG:
            return core
    return None


def _core_searches(image: ImageBytes, rim: Outline) -> Iterator[tuple[Outline, Radii]]:
    radii = SMALLEST_CORE * rim.radius, LARGEST_CORE * rim.radius - 1
    yield rim, radii
    # In an oblique view the rim's centre may lie outside the bore, and spokes from there miss it.
    dark = _darkest_part(image, rim)
    if radii[0] < dark.radius < 0.7 * rim.radius:
        yield dark, (0.8 * dark.radius, min(1.5 * dark.radius, radii[1]))
    yield rim._replace(x=dark.x, y=dark.y), radii


def _darkest_part(image: ImageBytes, rim: Outline) -> Outline:
    """The ellipse with the moments of what is nearly as dark as anything inside the rim."""
    shares, step_px = np.arange(1, 15)[:, np.newaxis] / 16, rim.radius / 16
    grey = sample_rays(image, rim, step_px, shares.size, step_px, 32)
    area = (grey <= 0.75 * grey.min() + 0.25 * grey.mean() + 0.01) * shares
    points = (rays(rim, 32)[:, np.newaxis] * shares).reshape(2, -1)
    dx, dy = (points @ area.ravel() / area.sum()).tolist()
    (xx, xy), (_, yy) = np.cov(points, aweights=area.ravel(), bias=True) + np.eye(2) * step_px**2
    # Twice the square root of that matrix maps the unit circle onto the ellipse.
    root = math.sqrt(xx * yy - xy * xy)
    scale = 1 / math.sqrt(xx + yy + 2 * root)
    radius, stretch, shear = (scale * np.array([xx + yy + 2 * root, xx - yy, 2 * xy])).tolist()
    return Outline(rim.x + dx, rim.y + dy, radius, stretch, shear)


def rim_round(image: ImageBytes, core: Rim, start: Outline) -> Rim | None:
    """The outermost ring that has about the core's shape and runs clear of it all the way round."""
    smallest, largest = radii_round(start)
    radii = max(smallest, core.outline.radius + _clearance_px(core)), largest
    spokes, ring = _ring_round(image, core, start, radii, FINEST_STEP_PX)
    worn = _ring_round(image, core, start, radii, WORN_STEP * start.radius) if ring.support < STRONG else None
    if worn and worn[1].support > ring.support + 0.05:
        spokes, ring = worn
    outer = concentric_rings(
        ring.outline, spokes.edges, (ring.outline.radius + ring.tolerance, largest), ring.tolerance
    )
    ring = outer[-1] if outer else ring
    rim = refine(image, ring, min(blur_of(spokes, ring), 2 * core.blur_px + 1))
    if core.support >= core.least_support + 0.1:
        # So clear a core shows that there is an element, and has narrowed the search for its rim.
        rim = rim._replace(least_support=MIN_SUPPORT)
    supported, rim = ring.support >= rim.least_support, rim.steadied_by(core)
    plausible = ring.support >= STRONG or (
        supported and rim.outline.distance_to(core.outline) <= _parallax_px(core, rim)
    )
    if rim.confirmed and plausible:
        return rim
    radius = faint_radius(spokes, core.outline, radii, core.blur_px)
    return core.resized(radius) if radius else None


def _ring_round(
    image: ImageBytes, core: Rim, start: Outline, radii: Radii, least_step_px: float
) -> tuple[Spokes, Ring]:
    shift = MAX_PARALLAX * start.radius
    span = max(radii[0] - shift, core.outline.radius + _clearance_px(core)), radii[1] + shift / 2
    spokes, tolerance = line_up(image, core.outline, span, least_step_px=least_step_px)
    offsets = offsets_from(core.outline, spokes.edges)
    _weigh_by_what_lies_beyond(spokes, offsets)
    # Otherwise a ring could follow the core on one side and the rim on the other.
    spokes.edges.weight[offsets < _clearance_px(core)] = 0
    ring = best_ring(
        core.outline._replace(x=start.x, y=start.y).resized(start.radius),
        spokes.edges,
        radii,
        shift,
        tolerance,
    )
    return spokes, ring


def _weigh_by_what_lies_beyond(spokes: Spokes, offsets: Samples) -> None:
    """A cone is full of edges. The rim is the one with nothing but the panel outside it."""
    count, total = spokes.slopes.shape
    squares = np.cumsum(spokes.slopes[::-1] ** 2, axis=0)[::-1] + FLANK * spokes.texture**2
    places = (offsets + spokes.guide.radius) / spokes.step_px - spokes.first
    beyond = np.clip(places.astype(np.intp) + FLANK, 0, count - MARGIN)
    texture = np.sqrt(squares[beyond, np.arange(total)] / (count - MARGIN - beyond + FLANK + 1))
    spokes.edges.weight[:] = spokes.edges.slope / (spokes.edges.slope + texture)


def _parallax_px(core: Rim, rim: Rim) -> float:
    """How far apart their centres may be. A core that looks round is seen square on."""
    return 4 + 0.5 * rim.outline.radius * math.sin(math.radians(core.outline.tilt_deg))


def _clearance_px(core: Rim) -> float:
    return 1 + max(core.limit_px, core.blur_px)
