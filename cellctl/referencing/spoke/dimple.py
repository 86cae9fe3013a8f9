"""A dimple under paint has no edge. Its rim is where half of its shading has faded into the panel."""

import cv2
import numpy as np

from cellctl.referencing.spoke.fit import fit_robustly
from cellctl.referencing.spoke.outline import MOVED, Floats, Outline, rays
from cellctl.referencing.spoke.rim import MIN_SHARE, Rim
from cellctl.referencing.spoke.rings import is_within
from cellctl.referencing.spoke.sampling import ImageBytes, sample_rays

SPOKES, STEPS = 48, 24
"""The steps are those of one radius."""
LIMIT = 0.2
"""How far from the outline a point may lie and still count, as a share of the radius."""


def soft_rim(image: ImageBytes, bore: Rim, start: Outline) -> Rim | None:
    """Its uncertainties are as wide as its shading is vague."""
    like_bore = bore.outline.resized(start.radius)
    guides = [like_bore]
    if like_bore.ovality:
        # The near side of the rim can hide part of the bore, which then looks flatter than the rim.
        guides.append(like_bore._replace(stretch=like_bore.stretch / 3, shear=like_bore.shear / 3))
    rims = filter(None, (_rim_shaped_like(image, guide, bore, start) for guide in guides))
    return min(rims, key=lambda rim: rim.fit.uncertainty / rim.fit.share, default=None)


def _rim_shaped_like(image: ImageBytes, guide: Outline, bore: Rim, start: Outline) -> Rim | None:
    points, trust, fade_px = _fading_points(image, bore, guide)
    if np.count_nonzero(trust) < MIN_SHARE * SPOKES:
        return None
    limit_px = LIMIT * start.radius
    midway = guide._replace(x=(guide.x + start.x) / 2, y=(guide.y + start.y) / 2)
    fit = fit_robustly(midway, points, trust, 2 * limit_px, MOVED)
    fit = fit_robustly(fit.outline, points, trust, limit_px, MOVED)
    rim = Rim(fit, points, trust, limit_px, bore.blur_px, bore.support, bore.least_support)
    radii = max(0.75 * start.radius, 1.2 * bore.outline.radius), 1.3 * start.radius
    if not (rim.confirmed and is_within(fit.outline, start, radii, 0.35 * start.radius)):
        return None
    # Light from one side moves the shading, so only the bore can vouch for the centre.
    return rim._replace(
        centre_doubt_px=fit.outline.distance_to(bore.outline), size_doubt_px=float(np.hypot(fade_px, fit.rms))
    )


def _fading_points(image: ImageBytes, bore: Rim, guide: Outline) -> tuple[Floats, Floats, float]:
    """Each spoke's point and its weight, and the typical width over which the shading fades."""
    step_px = guide.radius / STEPS
    first = bore.outline.radius + 1.5 * bore.blur_px + 0.5
    reach = max(round((1.45 * guide.radius - first) / step_px), 2)
    grey = sample_rays(image, guide, first, reach + STEPS // 3, step_px, SPOKES)
    grey = np.asarray(cv2.blur(np.hstack([grey[:, -1:], grey, grey[:, :1]]), (3, 3)), np.float32)[:, 1:-1]
    panel = np.median(grey[reach:])
    around = np.median(np.stack([np.roll(grey[reach:], turn, axis=1) for turn in (-4, 0, 4)]), axis=(0, 1))
    noise = np.median(np.abs(grey[reach:] - around))
    shading = np.abs(grey[:reach] - around)
    spokes, steps = np.arange(SPOKES), np.arange(reach)[:, np.newaxis]
    # The bore's own edge darkens the first samples, so shading counts for more the further out it is.
    summit = (shading * (steps + 2) * (first + steps * step_px < 1.1 * guide.radius)).argmax(axis=0)
    height = shading[summit, spokes]
    quarter, half, most = (
        ((shading < share * height) & (steps > summit)).argmax(axis=0) for share in (0.75, 0.5, 0.25)
    )
    clear = (half > 0) & (height > 4 * noise + 0.03 * panel + 1)
    points = rays(guide, SPOKES) * ((first + (half - 0.5) * step_px) / guide.radius) + [[guide.x], [guide.y]]
    fade = np.median(np.where(most > 0, most, reach)[clear] - quarter[clear]) if clear.any() else 0.0
    return points, clear.astype(np.float64), float(fade) * step_px
