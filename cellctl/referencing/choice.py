"""Which element a request means, and whether it is fit to be the reference. Never a guess."""

import math
from typing import NamedTuple

from cellctl.referencing.calibration.model import Millimetres
from cellctl.referencing.elements import Element, Status
from cellctl.settings.referencing import ReferencingRecipe
from cellctl.verdicts import Reason

ROUGH_DIAMETER_ERROR = 0.25
"""How wrong the diameter of an element that was not measured may be."""


class Candidate(NamedTuple):
    element: Element
    size: Millimetres
    glare_mm: float = 0.0
    """The true diameter may be this much less than the measured one."""
    margin_mm: float = 0.0
    """Besides, it may be this much more or less."""
    is_whited_out: bool = False
    """Nothing of it can be seen but its outline, so its class is a guess."""


class Choice(NamedTuple):
    reason: Reason
    detail: str = ""
    candidate: Candidate | None = None
    """The element that the reason is about, if it is about one."""


def distance_from_window_mm(recipe: ReferencingRecipe, x_mm: float, y_mm: float) -> float:
    """0 or less inside the window."""
    return math.hypot(x_mm - recipe.search_x_mm, y_mm - recipe.search_y_mm) - recipe.search_radius_mm


def choose(candidates: list[Candidate], recipe: ReferencingRecipe) -> Choice:
    """What scores too low, may be dirt or is more likely of another class is never chosen, but is a rival."""
    inside = [c for c in candidates if distance_from_window_mm(recipe, c.size.x_mm, c.size.y_mm) <= 0]
    sure = [c for c in inside if _is_sure(c, recipe)]
    sized = [c for c in inside if (c.element.rim or _is_sure(c, recipe)) and _could_have_diameter(c, recipe)]
    possible = [c for c in sized if not _wrong_class(c, recipe)]
    rivals = [
        c for c in sized if not _wrong_class(c, recipe) or recipe.element_class in c.element.possible_classes
    ]
    if possible and len(rivals) > 1:
        places = ", ".join(
            f"{c.element.element_class} at ({c.size.x_mm:.2f}, {c.size.y_mm:.2f})" for c in rivals[:4]
        )
        return Choice(Reason.TWO_ELEMENTS, f"{len(rivals)} elements could match: {places} mm")
    if possible and possible[0].element.may_be_dirt:
        return Choice(Reason.NO_ELEMENT, "the only match is small and ragged, and may be dirt")
    if possible and not _is_sure(possible[0], recipe):
        return Choice(
            Reason.NO_ELEMENT, f"the only match scores {possible[0].element.score:.2f}, under the threshold"
        )
    if possible or len(sure) == 1:
        candidate = (possible or sure)[0]
        reason, detail = (
            _doubt(candidate, recipe)
            or _wrong_class(candidate, recipe)
            or _wrong_diameter(candidate, recipe)
            or _passed(candidate)
        )
        return Choice(reason, detail, candidate)
    if sure:
        return Choice(Reason.NO_ELEMENT, f"none of the {len(sure)} elements in the window matches")
    window = f"{recipe.search_radius_mm:g} mm of ({recipe.search_x_mm:g}, {recipe.search_y_mm:g})"
    return Choice(Reason.NO_ELEMENT, f"no element within {window}")


def _passed(candidate: Candidate) -> tuple[Reason, str]:
    warning = f"its edge is saturated, so the diameter may read up to {candidate.glare_mm:.3f} mm too large"
    return Reason.OK, warning if candidate.glare_mm else ""


def _is_sure(candidate: Candidate, recipe: ReferencingRecipe) -> bool:
    return (candidate.element.score or 0.0) >= recipe.threshold and not candidate.element.may_be_dirt


def _could_have_diameter(candidate: Candidate, recipe: ReferencingRecipe) -> bool:
    slack_mm = candidate.glare_mm + candidate.margin_mm
    if candidate.element.rim is None:
        slack_mm = ROUGH_DIAMETER_ERROR * candidate.size.diameter_mm
    return _wrong_diameter(candidate, recipe, slack_mm) is None


def _wrong_class(candidate: Candidate, recipe: ReferencingRecipe) -> tuple[Reason, str] | None:
    found = candidate.element.element_class
    if recipe.element_class not in (None, found) and not candidate.is_whited_out:
        return Reason.WRONG_CLASS, f"found {found}, expected {recipe.element_class}"
    return None


def _wrong_diameter(
    candidate: Candidate, recipe: ReferencingRecipe, slack_mm: float = 0.0
) -> tuple[Reason, str] | None:
    diameter_mm = candidate.size.diameter_mm
    if recipe.diameter_mm and abs(diameter_mm - recipe.diameter_mm) > recipe.diameter_tolerance_mm + slack_mm:
        expected = f"{recipe.diameter_mm:g} +/- {recipe.diameter_tolerance_mm:g}"
        return Reason.WRONG_DIAMETER, f"measured {diameter_mm:.3f} mm, expected {expected}"
    return None


def _doubt(candidate: Candidate, recipe: ReferencingRecipe) -> tuple[Reason, str] | None:
    element, size, glare_mm, margin_mm, is_whited_out = candidate
    name = f"the {element.element_class} near ({size.x_mm:.1f}, {size.y_mm:.1f}) mm"
    if element.status is Status.CLIPPED:
        return Reason.CLIPPED, f"{name} crosses the frame's border"
    if element.rim is None:
        return Reason.UNCONVERGED, f"no edge confirms {name}"
    if element.rim.blur_px > recipe.max_blur_px:
        return Reason.FRAME_BLURRED, f"{name} is blurred by {element.rim.blur_px:.1f} px, over `max_blur_px`"
    if is_whited_out and recipe.element_class not in (None, element.element_class):
        return Reason.FRAME_SATURATED, f"{name} is too bright to tell whether it is a {recipe.element_class}"
    if _spans_a_limit(size.diameter_mm - glare_mm, size.diameter_mm, recipe):
        return Reason.FRAME_SATURATED, f"{name} is too bright to tell whether its diameter is in tolerance"
    if not size.uncertainty_mm <= recipe.max_uncertainty_mm:
        return (
            Reason.UNCONVERGED,
            f"{name} is uncertain by {size.uncertainty_mm:.3f} mm, over `max_uncertainty_mm`",
        )
    if size.tilt_deg > recipe.max_tilt_deg:
        return (
            Reason.UNCONVERGED,
            f"{name} is as oval as if tilted {size.tilt_deg:.0f} degrees, over `max_tilt_deg`",
        )
    if _spans_a_limit(size.diameter_mm - margin_mm, size.diameter_mm + margin_mm, recipe):
        span = f"{size.diameter_mm:.3f} +/- {margin_mm:.3f} mm"
        return Reason.UNCONVERGED, f"{name} measures {span}, which may be in tolerance or not"
    return None


def _spans_a_limit(least_mm: float, most_mm: float, recipe: ReferencingRecipe) -> bool:
    nominal_mm, tolerance_mm = recipe.diameter_mm, recipe.diameter_tolerance_mm
    return nominal_mm is not None and any(
        least_mm < nominal_mm + side * tolerance_mm < most_mm for side in (-1, 1)
    )
