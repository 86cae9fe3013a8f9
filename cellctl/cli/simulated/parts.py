"""The camera and the parts that a station file describes, as the simulators are to make them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cellctl.settings.master import MasterSettings
from cellctl.settings.referencing import ReferencingInspection, ReferencingRecipe
from cellctl.settings.station import NamedRecipe, StationSettings
from simulators.rig.plan import CameraPlan, Specimen, WantedElement

USUAL_MM_PER_PX = 0.015
USUAL_DIAMETER_MM = 5.0
_NEWTON_STEPS = 4

ToMillimetres = Callable[[NDArray[np.float64]], NDArray[np.float64]]
"""From pixels; both have the rows x and y."""


def simulated_camera(inspection: ReferencingInspection, recipe: ReferencingRecipe) -> CameraPlan:
    """With a calibration, it is the camera that was calibrated."""
    camera = inspection.camera
    element = WantedElement(
        str(recipe.element_class or "D"),
        recipe.diameter_mm or USUAL_DIAMETER_MM,
        recipe.diameter_tolerance_mm,
        recipe.search_x_mm,
        recipe.search_y_mm,
        recipe.search_radius_mm,
        inspection.mm_per_px or USUAL_MM_PER_PX,
    )
    if inspection.calibration is None:
        return CameraPlan(element, camera.serial, camera.features, camera.trigger_line)
    from cellctl.referencing.calibration.model import load_calibration

    calibration = load_calibration(inspection.calibration)
    size_px = calibration.height_px, calibration.width_px
    element = seen_through(element, calibration.mapping().to_mm, size_px)
    serial = camera.serial or calibration.camera_serial
    return CameraPlan(element, serial, camera.features, camera.trigger_line, size_px)


def seen_through(element: WantedElement, to_mm: ToMillimetres, size_px: tuple[int, int]) -> WantedElement:
    """With the place, scale and axes that this lens has at the search window."""
    window_mm = np.array([element.search_x_mm, element.search_y_mm])
    corner_px = np.array(size_px[::-1], float) - 1
    at_px = corner_px / 2
    for _ in range(_NEWTON_STEPS):
        # A lens's model says nothing of what lies outside the frame.
        near_px = at_px.clip(0, corner_px)
        points_mm = to_mm(near_px[:, np.newaxis] + np.array([[0, 1, 0], [0, 0, 1]]))
        steps_mm = points_mm[:, 1:] - points_mm[:, :1]
        at_px = near_px + np.linalg.solve(steps_mm, window_mm - points_mm[:, 0])
    mm_per_px = float(np.sqrt(abs(np.linalg.det(steps_mm))))
    x_axis, y_axis = (complex(*step) / mm_per_px for step in steps_mm.T)
    return replace(element, mm_per_px=mm_per_px, window_px=complex(*at_px), axes=(x_axis, y_axis))


def specimen(station: StationSettings, recipe: NamedRecipe, part: int, **changes: float) -> Specimen:
    """One of the recipe's parts. `changes` are to a referencing recipe."""
    inspection = station.inspections[recipe.inspection]
    if inspection.kind == "forming":
        return Specimen(part)
    element = simulated_camera(inspection, inspection.recipes[recipe.name].model_copy(update=changes)).shows
    assert isinstance(element, WantedElement)
    return Specimen(part, element)


def master_specimen(station: StationSettings, recipe: NamedRecipe, master: MasterSettings) -> Specimen:
    is_bad = master.verdict == "fail"
    changes = {name.replace("offset", "search"): value.nominal for name, value in master.values.items()}
    if is_bad and isinstance(wanted := recipe.settings, ReferencingRecipe) and wanted.diameter_mm:
        changes.setdefault("diameter_mm", wanted.diameter_mm + 2 * wanted.diameter_tolerance_mm)
    return replace(specimen(station, recipe, 0, **changes), is_bad=is_bad, is_fixed=True)
