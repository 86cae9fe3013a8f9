"""From a finger's rough place to a measured element. The operator chooses; the recipe's limits hold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cellctl.referencing.calibration.model import Mapping
from cellctl.referencing.choice import choose
from cellctl.referencing.detector.detection import Detection
from cellctl.referencing.elements import Element, measure_detection
from cellctl.referencing.frame_checks import light_fault_at
from cellctl.referencing.images import Image
from cellctl.referencing.inspect import ReferencingOutcome, candidate_of
from cellctl.referencing.spoke.outline import Floats
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import ReferencingRecipe
from cellctl.verdicts import Reason

_SMALLEST_DIAMETER_PX = 20
_DIAMETER_STEP = 1.4
_SAME_OUTLINE_PX = 0.5
# Spoke reaches 0.3 radii from where it starts, so these starts cover a tap well off the centre.
_STARTS = (0j, *(reach * np.exp(1j * step * math.tau / 6) for reach in (0.25, 0.5) for step in range(6)))


class Tap(NamedTuple):
    x_px: float
    y_px: float
    element_class: ElementClass | None = None
    """What the operator says it is. It counts only where neither recipe nor detector does."""


@dataclass(frozen=True)
class DoubtfulFrame:
    pixels: Image
    recipe: ReferencingRecipe
    mapping: Mapping
    outcome: ReferencingOutcome

    def measure(self, tap: Tap) -> ReferencingOutcome:
        seen = [element for element in self.outcome.elements if element.rim and _holds(element, tap)]
        sure = [element for element in seen if (element.score or 0) >= self.recipe.threshold]
        classes = [*(e.element_class for e in sure), self.recipe.element_class, tap.element_class]
        element_class = next(filter(None, classes), None)
        if element_class is None:
            return ReferencingOutcome(Reason.NO_ELEMENT, "choose the element's class, then tap it again")
        measured = [element for element in seen if element.element_class is element_class]
        element = measured[0] if measured else self._search(tap, element_class)
        if element is None:
            return ReferencingOutcome(Reason.UNCONVERGED, "no edge was found round that place")
        return self._judge(replace(element, score=None))

    def window_px(self) -> list[list[float]]:
        """The search window's outline in the picture. The mapping has no inverse, but is nearly affine."""
        recipe, angles = self.recipe, np.linspace(0, math.tau, 64, endpoint=False)
        wanted_mm = np.array([np.cos(angles), np.sin(angles)]) * recipe.search_radius_mm
        wanted_mm += [[recipe.search_x_mm], [recipe.search_y_mm]]
        size_px = np.array(self.mapping.size_px, float)[:, np.newaxis]
        unit_mm = self.mapping.to_mm(size_px / 2 + np.eye(2)) - self.mapping.to_mm(size_px / 2)
        points_px: Floats = np.broadcast_to(size_px / 2, wanted_mm.shape)
        for _ in range(5):
            step_px = np.linalg.solve(unit_mm, wanted_mm - self.mapping.to_mm(points_px))
            points_px = np.clip(points_px + step_px, 0, size_px - 1)
        outline: list[list[float]] = points_px.T.round(1).tolist()
        return outline

    def _search(self, tap: Tap, element_class: ElementClass) -> Element | None:
        """Spoke starts from all round the tap, and an outline counts only if two starts agree on it."""
        image = np.ascontiguousarray(self.pixels)
        for diameter_px in self._diameters_px():
            found = []
            for start in _STARTS:
                at = complex(tap.x_px, tap.y_px) + start * diameter_px / 2
                element = measure_detection(
                    image, Detection(element_class, 1.0, at.real, at.imag, diameter_px)
                )
                if element.rim and _holds(element, tap):
                    centred = Detection(element_class, 1.0, element.x_px, element.y_px, element.diameter_px)
                    found.append(measure_detection(image, centred))
            if agreed := _most_agreed([element for element in found if element.rim]):
                return agreed
        return None

    def _diameters_px(self) -> Iterator[float]:
        """Largest first, since it is the outermost edge that counts."""
        if self.recipe.diameter_mm:
            yield self.recipe.diameter_mm / self.mapping.centre.radius
            return
        diameter_px = min(self.pixels.shape) / _DIAMETER_STEP
        while diameter_px >= _SMALLEST_DIAMETER_PX:
            yield diameter_px
            diameter_px /= _DIAMETER_STEP

    def _judge(self, element: Element) -> ReferencingOutcome:
        candidate = candidate_of(self.pixels, replace(element, score=1.0), self.mapping)
        reason, detail, _ = choose([candidate], self.recipe)
        if reason is Reason.NO_ELEMENT:
            detail = "that element lies outside the search window"
        reason, detail = light_fault_at(self.pixels, element.outline) or (reason, detail)
        return ReferencingOutcome(reason, detail, (element,), element.element_class, *candidate.size[:4])


def _holds(element: Element, tap: Tap) -> bool:
    return math.hypot(tap.x_px - element.x_px, tap.y_px - element.y_px) <= element.diameter_px / 2


def _most_agreed(elements: list[Element]) -> Element | None:
    def votes(element: Element) -> int:
        return sum(math.dist(element.outline[:3], other.outline[:3]) < _SAME_OUTLINE_PX for other in elements)

    return max((element for element in elements if votes(element) > 1), key=votes, default=None)
