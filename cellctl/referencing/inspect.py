"""One referencing request: a frame and a recipe in, an offset in millimetres or a reason out."""

import math
from dataclasses import dataclass

import numpy as np

from cellctl.referencing.calibration.model import Mapping, load_calibration
from cellctl.referencing.choice import Candidate, choose, distance_from_window_mm
from cellctl.referencing.detector.detection import Detection, Detector, select
from cellctl.referencing.detector.proposals import Circle
from cellctl.referencing.elements import Element, measure_detection, measure_detections
from cellctl.referencing.frame_checks import Fault, frame_fault, glare_px, is_saturated_within, light_fault_at
from cellctl.referencing.images import Image
from cellctl.referencing.spoke.outermost import load_kernels
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import ReferencingInspection, ReferencingRecipe
from cellctl.verdicts import Reason, Verdict
from cellctl.versions import content_version

RIVAL_SCORE_SHARE = 0.6
"""A detection with this share of the threshold is measured too, in case it is a second match."""


@dataclass(frozen=True)
class ReferencingOutcome:
    reason: Reason
    detail: str = ""
    elements: tuple[Element, ...] = ()
    """Those in and near the search window."""
    element_class: ElementClass | None = None
    offset_x_mm: float = math.nan
    offset_y_mm: float = math.nan
    diameter_mm: float = math.nan
    uncertainty_mm: float = math.nan
    score: float = math.nan


class Referencer:
    """Not thread-safe."""

    def __init__(self, inspection: ReferencingInspection) -> None:
        self._detector = Detector(inspection.model)
        self._mm_per_px = inspection.mm_per_px
        self._calibration = load_calibration(inspection.calibration) if inspection.calibration else None
        self.versions = {"model": self._detector.version, "calibration": self._calibration_version()}

    def warm_up(self) -> None:
        """Run the network and compile or load every kernel, so that no request waits for that."""
        load_kernels()
        self._detector.detect(np.zeros((480, 640), np.uint8))

    def inspect(self, image: Image, recipe: ReferencingRecipe, camera_serial: str) -> ReferencingOutcome:
        mapping = self.mapping(image, camera_serial)
        if isinstance(mapping, str):
            return ReferencingOutcome(Reason.NO_CALIBRATION, mapping)
        image = np.ascontiguousarray(image)
        detections = self._detector.candidates(image, lambda circle: _is_near(circle, mapping, recipe))
        elements = _measure_with_rivals(image, detections, recipe.threshold)
        reason, detail, chosen = choose([candidate_of(image, e, mapping) for e in elements], recipe)
        fault = light_fault_at(image, chosen.element.outline) if chosen else None
        if fault is None and reason.verdict is Verdict.INVALID and not any(e.rim for e in elements):
            fault = self._why_nothing_was_measured(image, recipe)
        if fault:
            return ReferencingOutcome(*fault, elements)
        if chosen is None or reason.verdict is Verdict.INVALID:
            return ReferencingOutcome(reason, detail, elements)
        element, size = chosen.element, chosen.size
        return ReferencingOutcome(
            reason, detail, elements, element.element_class, *size[:4], element.score or 0.0
        )

    def mapping(self, image: Image, camera_serial: str) -> Mapping | str:
        """The mapping for this frame, or why there is none."""
        if self._mm_per_px is not None:
            return Mapping.of_scale((image.shape[1], image.shape[0]), self._mm_per_px)
        if self._calibration is None:
            return "the station file gives neither `calibration` nor `mm_per_px`"
        if self._calibration.camera_serial != camera_serial:
            return f"the calibration is for camera {self._calibration.camera_serial}, not {camera_serial}"
        return self._calibration.size_mismatch(image.shape) or self._calibration.mapping()

    def _calibration_version(self) -> str:
        if self._calibration is None:
            return "none" if self._mm_per_px is None else f"{self._mm_per_px} mm/px"
        date = (self._calibration.tool or self._calibration).residuals.date
        return f"{date:%Y-%m-%d} {content_version(self._calibration.model_dump_json().encode())}"

    def _why_nothing_was_measured(self, image: Image, recipe: ReferencingRecipe) -> Fault | None:
        """The frame's fault, if any. Soft shading can look like blur, but not beside a sharp element."""
        fault = frame_fault(image, recipe.max_blur_px)
        if fault and fault[0] is Reason.FRAME_BLURRED:
            detections = self._detector.detect(image, RIVAL_SCORE_SHARE * recipe.threshold)
            rims = (measure_detection(image, detection).rim for detection in detections[:3])
            if any(rim and rim.blur_px <= recipe.max_blur_px for rim in rims):
                return None
        return fault


def candidate_of(image: Image, element: Element, mapping: Mapping) -> Candidate:
    size = mapping.measure(element)
    if element.rim is None:
        return Candidate(element, size)
    mm_per_px = size.diameter_mm / element.diameter_px
    glare_mm = glare_px(image, element.rim) * mm_per_px
    is_whited_out = glare_mm > 0 and is_saturated_within(image, element.outline)
    return Candidate(
        element, size, glare_mm, 2 * element.rim.diameter_uncertainty_px * mm_per_px, is_whited_out
    )


def _measure_with_rivals(image: Image, detections: list[Detection], threshold: float) -> tuple[Element, ...]:
    """A weak detection round a sure one displaces it only if the edges show something larger there."""
    elements = measure_detections(image, select(detections, threshold))
    weak = [found for found in select(detections, RIVAL_SCORE_SHARE * threshold) if found.score < threshold]
    for rival in measure_detections(image, weak):
        within = [e for e in elements if e.outline.distance_to(rival.outline) < 0.7 * rival.outline.radius]
        if all(rival.rim and rival.diameter_px > 1.15 * element.diameter_px for element in within):
            elements = [*(e for e in elements if not any(e is inner for inner in within)), rival]
    return tuple(elements)


def _is_near(circle: Circle, mapping: Mapping, recipe: ReferencingRecipe) -> bool:
    x_px, y_px, radius_px = circle.x_px, circle.y_px, circle.diameter_px / 2
    (x_mm, edge_x_mm), (y_mm, edge_y_mm) = mapping.to_mm(np.array([[x_px, x_px + radius_px], [y_px, y_px]]))
    return distance_from_window_mm(recipe, x_mm, y_mm) <= math.hypot(edge_x_mm - x_mm, edge_y_mm - y_mm)
