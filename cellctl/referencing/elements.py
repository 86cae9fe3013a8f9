"""From an image to measured elements: the detector proposes, and Spoke confirms and measures."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from cellctl.referencing.detector.detection import CERTAIN, Detection, Detector
from cellctl.referencing.detector.proposals import Circle, Circles
from cellctl.referencing.images import Image
from cellctl.referencing.spoke.hexagon import MIN_SUPPORT_UNEXPECTED, find_hexagon
from cellctl.referencing.spoke.holes import find_countersunk, find_drilled, find_without_cone
from cellctl.referencing.spoke.outermost import find_rim, nearest_rim
from cellctl.referencing.spoke.outline import Outline
from cellctl.referencing.spoke.rim import Rim
from cellctl.referencing.spoke.sampling import ImageBytes, as_bytes
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import DEFAULT_THRESHOLD

EXACT_EDGE = 0.005
"""A machined edge scatters about its outline by less than this share of the radius."""
DIRT_SIZE = 0.4
"""As a share of the largest element whose edge is exact."""
CORNERS_SHOW_PX = 90
"""A hexagon fits any smaller disc too."""
_ROUND_HEADS = frozenset({ElementClass.RIVET, ElementClass.PROTRUDING_RIVET, ElementClass.SCREW})


class Status(StrEnum):
    MEASURED = "measured"
    UNCONVERGED = "unconverged"
    CLIPPED = "clipped"


@dataclass(frozen=True, slots=True)
class Element:
    element_class: ElementClass | None
    """None, like the score, where no detector was asked."""
    score: float | None
    status: Status
    outline: Outline
    """Only a rough circle unless the element is measured."""
    rim: Rim | None = None
    """Present if the element is measured."""
    bore: Rim | None = None
    """A countersink's, if it could be measured."""
    possible_classes: frozenset[ElementClass] = frozenset()
    """Those that the detector cannot rule out."""
    may_be_dirt: bool = False

    @property
    def x_px(self) -> float:
        return self.outline.x

    @property
    def y_px(self) -> float:
        return self.outline.y

    @property
    def diameter_px(self) -> float:
        return self.outline.diameter

    @property
    def has_exact_edge(self) -> bool:
        return self.rim is not None and self.rim.fit.rms < EXACT_EDGE * self.outline.radius

    def figures(self) -> dict[str, str | float | None]:
        """What is known of it, ready for JSON."""
        numbers = {"score": self.score, "x_px": self.x_px, "y_px": self.y_px, "diameter_px": self.diameter_px}
        if self.rim:
            numbers |= {
                "uncertainty_px": self.rim.uncertainty_px,
                "diameter_uncertainty_px": self.rim.diameter_uncertainty_px,
                "rms_px": self.rim.fit.rms,
                "rim_share": self.rim.fit.share,
                "blur_px": self.rim.blur_px,
                "tilt_deg": self.outline.tilt_deg,
            }
        if self.bore:
            numbers |= {
                "bore_diameter_px": self.bore.outline.diameter,
                "bore_offset_px": self.bore.outline.distance_to(self.outline),
            }
        rounded = {name: number and round(number, 4) for name, number in numbers.items()}
        return {"class": self.element_class, **rounded, "status": self.status}


def measure_elements(image: Image, detector: Detector, threshold: float = DEFAULT_THRESHOLD) -> list[Element]:
    """Every element in the image, best score first."""
    image = np.ascontiguousarray(image)
    elements = measure_detections(image, detector.detect(image, threshold))
    return [element for element in elements if not element.may_be_dirt]


def measure_detections(image: Image, detections: list[Detection]) -> list[Element]:
    """Where two detections settle on the same element, the better scored one is kept."""
    elements: list[Element] = []
    kept, largest_px = Circles(), 0.0
    for detection in sorted(detections, key=lambda detection: -detection.score):
        element = measure_detection(image, detection)
        circle = Circle(element.x_px, element.y_px, 2 * element.outline.radius)
        if not any(
            circle.distance_px(other) < other.diameter_px / 4 for other in kept.near(circle, largest_px / 4)
        ):
            elements.append(element)
            kept.add(circle)
            largest_px = max(largest_px, circle.diameter_px)
    return _with_dirt_marked(elements)


def _with_dirt_marked(elements: list[Element]) -> list[Element]:
    """A round drop may look like a small element. But where the picture shows exact edges, it has none."""
    exact_px = max((element.diameter_px for element in elements if element.has_exact_edge), default=0.0)
    return [
        element
        if element.has_exact_edge
        or (element.score or 0.0) >= CERTAIN
        or element.diameter_px >= DIRT_SIZE * exact_px
        else replace(element, may_be_dirt=True)
        for element in elements
    ]


def measure_detection(image: Image, detection: Detection) -> Element:
    pixels, start = as_bytes(image), _outline_of(detection.circle)
    element_class, bore = detection.element_class, None
    if element_class is ElementClass.DRILL:
        element_class, rim, bore = find_drilled(pixels, start)
    elif element_class is ElementClass.COUNTERSINK:
        drilled = detection.hole and find_without_cone(pixels, _outline_of(detection.hole), start)
        element_class, rim, bore = drilled or find_countersunk(pixels, start)
    elif rim := _overlooked_hexagon(pixels, start, detection):
        element_class = ElementClass.HEXAGON
    else:
        rim = find_rim(pixels, start, element_class)
    return _element(pixels, start, rim, bore, element_class, detection)


def _overlooked_hexagon(image: ImageBytes, start: Outline, detection: Detection) -> Rim | None:
    """Corners that mirror the panel can be too faint for the detector, which then sees only the chamfer."""
    is_possible = (
        detection.element_class in _ROUND_HEADS and ElementClass.HEXAGON in detection.possible_classes
    )
    if not is_possible or start.diameter < CORNERS_SHOW_PX:
        return None
    rim = find_hexagon(image, start.resized(1.05 * start.radius), MIN_SUPPORT_UNEXPECTED)
    return rim if rim and not rim.outline.ovality else None


def measure_near(image: Image, x_px: float, y_px: float, diameter_px: float) -> Element:
    """Measure the edge nearest that circle, whatever it belongs to."""
    pixels, start = as_bytes(image), _outline_of(Circle(x_px, y_px, diameter_px))
    return _element(pixels, start, nearest_rim(pixels, start), None, None, None)


def _outline_of(circle: Circle) -> Outline:
    return Outline(float(circle.x_px), float(circle.y_px), float(circle.diameter_px) / 2)


def _element(
    image: ImageBytes,
    start: Outline,
    rim: Rim | None,
    bore: Rim | None,
    element_class: ElementClass | None,
    detection: Detection | None,
) -> Element:
    outline = rim.outline if rim else start
    reach_x, reach_y = outline.half_extent
    height, width, _ = image.shape
    status = Status.MEASURED
    if not (reach_x <= outline.x <= width - 1 - reach_x and reach_y <= outline.y <= height - 1 - reach_y):
        status, rim, bore = Status.CLIPPED, None, None
    elif rim is None:
        status = Status.UNCONVERGED
        outline = outline._replace(x=bore.outline.x, y=bore.outline.y) if bore else outline
    if detection is None:
        return Element(element_class, None, status, outline, rim, bore)
    return Element(
        element_class, float(detection.score), status, outline, rim, bore, detection.possible_classes
    )
