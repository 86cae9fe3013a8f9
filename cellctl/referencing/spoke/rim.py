"""The last, shortest spokes: from a ring to an edge measured to a fraction of a pixel."""

import math
from typing import NamedTuple

import numpy as np

from cellctl.referencing.spoke.edges import Effort, cast_spokes
from cellctl.referencing.spoke.fit import Fit, fit_robustly
from cellctl.referencing.spoke.kernels import kernel, shared
from cellctl.referencing.spoke.outline import MOVED, SLANTED, Floats, Outline, ovality_of, unslanted
from cellctl.referencing.spoke.rings import CLEAR, Ring, settled
from cellctl.referencing.spoke.sampling import ImageBytes
from cellctl.referencing.spoke.shadow import NO_SHADOW, without_shadow

MIN_SUPPORT = 0.27
MIN_SHARE = 0.5
MAX_UNCERTAINTY = 0.4
"""Of the distance within which a point counts."""
MIN_OVALITY = 0.0025
"""Of the radius. An outline that is less oval than this, a tilt of 6 degrees, counts as round."""


class Rim(NamedTuple):
    fit: Fit
    points: Floats
    """Rows x and y, in order round the rim."""
    trust: Floats
    """Each point's weight before outliers are rejected; 0 where its spoke found no edge."""
    limit_px: float
    """How far from the outline a point may lie and still count."""
    blur_px: float
    support: float
    least_support: float
    """What mere texture would hardly give."""
    centre_doubt_px: float = 0.0
    """Standard uncertainty of the centre that the points do not show, such as that from a shadow."""
    size_doubt_px: float = 0.0
    """The same for the diameter."""

    @property
    def outline(self) -> Outline:
        return self.fit.outline

    @property
    def confirmed(self) -> bool:
        supported = self.support >= self.least_support
        certain = self.fit.uncertainty < MAX_UNCERTAINTY * self.limit_px
        return self.fit.converged and self.fit.share >= MIN_SHARE and supported and certain

    @property
    def could_be_a_blob(self) -> bool:
        """Some ellipse fits half of almost any drop of sealant, so an oval needs more of its rim."""
        return self.outline.tilt_deg > 15 and (
            self.fit.share < 0.65 or self.support < self.least_support + 0.12
        )

    @property
    def uncertainty_px(self) -> float:
        """The fit's own, and for a weak rim the chance that part of it follows some other edge."""
        weakness = max(CLEAR - self.support, 0.0)
        unseen = max(0.75 - self.fit.share, 0.0) * weakness * self.outline.radius
        return math.hypot(self.fit.uncertainty, 2 * self.limit_px * weakness, unseen, self.centre_doubt_px)

    @property
    def diameter_uncertainty_px(self) -> float:
        return math.hypot(self.uncertainty_px, self.size_doubt_px)

    def doubting_centre(self, doubt_px: float) -> "Rim":
        return self._replace(centre_doubt_px=math.hypot(self.centre_doubt_px, doubt_px))

    def steadied_by(self, inner: "Rim") -> "Rim":
        """Take the centre from a concentric inner edge if that is far more certain."""
        concentric = inner.outline.distance_to(self.outline) < self.limit_px
        steadier = not self.confirmed or inner.fit.uncertainty < self.fit.uncertainty / 2
        return inner.resized(self.outline.radius) if inner.confirmed and concentric and steadier else self

    def resized(self, radius: float) -> "Rim":
        """For a faint rim, whose centre is better known from this concentric edge."""
        scale = radius / self.outline.radius
        # The two edges may differ in height by as much as in radius, which a slanted view turns into a shift.
        parallax_px = (radius - self.outline.radius) * math.sin(math.radians(self.outline.tilt_deg)) / 2
        centre = np.array([[self.outline.x], [self.outline.y]])
        return self._replace(
            fit=self.fit._replace(outline=self.outline.resized(radius)),
            points=centre + (self.points - centre) * scale,
            limit_px=self.limit_px * scale,
        ).doubting_centre(parallax_px)


def refine(image: ImageBytes, ring: Ring, blur_px: float, shadow: float = NO_SHADOW, freedom: int = 0) -> Rim:
    """`shadow` is the direction of a cast shadow whose edge must be ignored."""
    return _refine(image, ring, blur_px, shadow, freedom)


@kernel
def _refine(image: ImageBytes, ring: Ring, blur_px: float, shadow: float, freedom: int) -> Rim:
    radius, tolerance = ring.outline.radius, max(ring.tolerance, 0.5 * blur_px)
    step_px = max(0.7, blur_px / 2, tolerance / 4)
    spokes = int(min(max(1.5 * radius / step_px, 48), 192))
    reach = max(1.3 * tolerance, 2 * step_px)
    effort = Effort(spokes, 3, 2) if ring.support > 0.6 or spokes < 96 else Effort(spokes // 3, 9, 2)
    edges = cast_spokes(image, ring.outline, radius - reach, radius + reach, step_px, effort).edges
    if shadow != NO_SHADOW:
        edges = without_shadow(edges, shadow)
    fine = settled(ring.outline, edges, 1.3 * tolerance, freedom, rounds=1)
    points, trust = fine.picked[:2], fine.picked[4]
    if freedom or ovality_of(fine.outline):
        fit = fit_robustly(fine.outline, points, trust, tolerance, freedom or SLANTED)
    else:
        fit = fit_simplest(fine.outline, points, trust, tolerance)
    # On a small outline neighbouring spokes share pixels, so that mere texture gives more support.
    return Rim(fit, points, trust, tolerance, blur_px, ring.support, MIN_SUPPORT + 1.3 / radius, 0.0, 0.0)


@shared
def fit_simplest(start: Outline, points: Floats, trust: Floats, limit: float) -> Fit:
    """A slanted outline only where the points clearly call for one."""
    # Without int(), numba compiles the fit once more for each constant.
    square_on = fit_robustly(unslanted(start), points, trust, limit, int(MOVED))
    was_oval = ovality_of(start) > limit / 2
    if not was_oval and square_on.rms < MIN_OVALITY * start.radius / 2:
        return square_on
    slanted = fit_robustly(start, points, trust, limit, int(SLANTED))
    oval = ovality_of(slanted.outline) > MIN_OVALITY * slanted.outline.radius
    closer = slanted.rms < 0.7 * square_on.rms and slanted.share > square_on.share - 0.05
    return slanted if oval and (closer or was_oval) else square_on
