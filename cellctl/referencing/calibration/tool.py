"""The tool's frame, from pictures of one hole at known offsets of the robot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cellctl.errors import CellctlError
from cellctl.referencing.calibration.model import Calibration, Residuals, ToolFrame, as_matrix
from cellctl.referencing.calibration.offsets import Shot
from cellctl.referencing.detector.detection import Detector
from cellctl.referencing.elements import measure_elements
from cellctl.referencing.images import read_image
from cellctl.referencing.spoke.outline import Floats

MIN_PICTURES = 4
MIN_SPREAD_MM = 1.0
"""Standard deviation of the offsets in their narrowest direction."""
MAX_SCALE_ERROR = 0.01
DIAMETER_TOLERANCE = 0.1


def calibrate_tool(
    calibration: Calibration,
    shots: Sequence[Shot],
    detector: Detector,
    diameter_mm: float | None,
    max_rms_mm: float,
) -> Calibration:
    """The same calibration, now giving where an element is from the tool, along the robot's axes."""
    if len(shots) < MIN_PICTURES:
        raise CellctlError(f"the table lists {len(shots)} pictures, and {MIN_PICTURES} are needed")
    plane = calibration.model_copy(update={"tool": None})
    seen_mm = np.array([_hole_mm(plane, shot.file, detector, diameter_mm) for shot in shots])
    return plane.model_copy(update={"tool": fit_tool_frame(shots, seen_mm, max_rms_mm)})


def fit_tool_frame(shots: Sequence[Shot], seen_mm: Floats, max_rms_mm: float) -> ToolFrame:
    """`seen_mm` has a row for each shot. A robot that moved away from the hole left it behind by as much."""
    from_tool_mm = -np.array([shot[1:] for shot in shots])
    seen, wanted = seen_mm - seen_mm.mean(axis=0), from_tool_mm - from_tool_mm.mean(axis=0)
    if np.linalg.svd(wanted, compute_uv=False)[-1] < MIN_SPREAD_MM * np.sqrt(len(shots)):
        raise CellctlError("the offsets lie too near one line: move a few millimetres along both x and y")
    left, _, right = np.linalg.svd(wanted.T @ seen)
    turn = left @ right
    errors_mm = np.linalg.norm(seen @ turn.T - wanted, axis=1)
    scale = float(np.linalg.norm(seen) / np.linalg.norm(wanted))
    residuals = Residuals.of(errors_mm, len(shots))
    fits_if_scaled = np.linalg.norm(seen @ turn.T - scale * wanted) <= max_rms_mm * np.sqrt(len(shots))
    if fits_if_scaled and (abs(scale - 1) > MAX_SCALE_ERROR or residuals.rms_mm > max_rms_mm):
        raise CellctlError(
            f"the hole moved {scale:.3f} times as far as the robot. Check the target's square size, "
            "and that the panel is as far from the camera as the target was"
        )
    if not residuals.rms_mm <= max_rms_mm:
        raise CellctlError(
            f"the offsets fit with {residuals.rms_mm:.4f} mm RMS, over the limit of {max_rms_mm:g} mm; "
            f"the worst is {shots[errors_mm.argmax()].file}, at {residuals.max_mm:.4f} mm"
        )
    from_plane = np.eye(3)
    from_plane[:2, :2], from_plane[:2, 2] = turn, from_tool_mm.mean(axis=0) - turn @ seen_mm.mean(axis=0)
    return ToolFrame(from_plane=as_matrix(from_plane), scale=scale, residuals=residuals)


def _hole_mm(
    plane: Calibration, file: Path, detector: Detector, diameter_mm: float | None
) -> tuple[float, float]:
    image = read_image(file)
    mapping = plane.mapping_for(file, image.shape)
    sizes = [mapping.measure(element) for element in measure_elements(image, detector) if element.rim]
    if diameter_mm and sizes:
        measured = ", ".join(f"{size.diameter_mm:.2f}" for size in sizes)
        sizes = [size for size in sizes if abs(size.diameter_mm / diameter_mm - 1) <= DIAMETER_TOLERANCE]
        if not sizes:
            raise CellctlError(f"{file}: no element is near {diameter_mm:g} mm wide; it shows {measured} mm")
    if len(sizes) != 1:
        advice = "; pick one by --diameter-mm, or cover the others" if sizes else ""
        raise CellctlError(f"{file}: {len(sizes)} elements were measured where one is needed{advice}")
    return sizes[0].x_mm, sizes[0].y_mm
