"""Scale, lens distortion and the panel's plane, from pictures of the target."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cellctl.errors import CellctlError
from cellctl.referencing.calibration.model import (
    Calibration,
    Residuals,
    as_matrix,
    normalise,
    project,
    undistort,
)
from cellctl.referencing.calibration.target import Corners, find_corners
from cellctl.referencing.images import read_image
from cellctl.referencing.spoke.outline import Floats

MIN_CORNERS = 20
MIN_PLANE_COVERAGE, MIN_LENS_COVERAGE = 0.4, 0.6
"""The share of the frame that the corners must span: in the first picture, and in all together."""
MAX_REJECTED_SHARE = 0.05


def calibrate_lens(
    files: Sequence[Path], square_mm: float, camera_serial: str, max_rms_mm: float
) -> Calibration:
    """The first picture gives the plane and the scale. The others may show the target in any pose."""
    size_px, views = _read_views(files, square_mm)
    _check_coverage(files[0], views, size_px)
    views = [Corners(normalise(view.image_px, size_px), view.target_mm) for view in views]
    _, _, errors_mm = _fit(views)
    limit_mm = 5 * float(np.median(np.concatenate(errors_mm)))
    kept = [errors <= limit_mm for errors in errors_mm]
    if (
        np.concatenate(kept).mean() >= 1 - MAX_REJECTED_SHARE
        and min(keep.sum() for keep in kept) >= MIN_CORNERS
    ):
        views = [
            Corners(view.image_px[:, keep], view.target_mm[:, keep])
            for view, keep in zip(views, kept, strict=True)
        ]
    distortion, homography, errors_mm = _fit(views)
    rms_mm, worst = max(
        (float(np.sqrt(np.mean(e**2))), file) for e, file in zip(errors_mm, files, strict=True)
    )
    if not rms_mm <= max_rms_mm:
        raise CellctlError(
            f"{worst}: the corners fit with {rms_mm:.4f} mm RMS, over the limit of {max_rms_mm:g} mm. "
            "Is the target flat, clean, sharp and printed well?"
        )
    k1, k2, p1, p2 = distortion.tolist()
    return Calibration(
        camera_serial=camera_serial,
        width_px=size_px[0],
        height_px=size_px[1],
        distortion=(k1, k2, p1, p2),
        homography=as_matrix(_centred(homography)),
        residuals=Residuals.of(np.concatenate(errors_mm), len(files)),
    )


def _read_views(files: Sequence[Path], square_mm: float) -> tuple[tuple[int, int], list[Corners]]:
    shapes, views = [], []
    for file in files:
        image = read_image(file)
        shapes.append(image.shape)
        if image.shape != shapes[0]:
            raise CellctlError(f"{file}: not the same size as {files[0]}")
        views.append(find_corners(image, square_mm))
        found = views[-1].image_px.shape[1]
        if found < MIN_CORNERS:
            raise CellctlError(
                f"{file}: shows {found} corners of the target, and {MIN_CORNERS} are needed. "
                "It must be sharp, not mirrored, and show from 8 to 40 squares across"
            )
    return (shapes[0][1], shapes[0][0]), views


def _check_coverage(first: Path, views: list[Corners], size_px: tuple[int, int]) -> None:
    def coverage(some: list[Corners]) -> float:
        points = np.hstack([view.image_px for view in some]).T.astype(np.float32)
        return cv2.contourArea(cv2.convexHull(points)) / (size_px[0] * size_px[1])

    if (share := coverage(views[:1])) < MIN_PLANE_COVERAGE:
        raise CellctlError(
            f"{first}: the target spans {share:.0%} of the frame; the first needs {MIN_PLANE_COVERAGE:.0%}"
        )
    if (share := coverage(views)) < MIN_LENS_COVERAGE:
        raise CellctlError(
            f"the target spans {share:.0%} of the frame, and {MIN_LENS_COVERAGE:.0%} is needed: "
            "add pictures with it in the frame's corners"
        )


def _fit(views: list[Corners]) -> tuple[Floats, Floats, list[Floats]]:
    """Gauss-Newton. Gives the distortion, the first view's homography and each view's errors in mm."""
    distortion = np.zeros(4)
    poses = [cv2.findHomography(view.image_px.T, view.target_mm.T)[0] for view in views]
    if any(pose is None for pose in poses):
        raise CellctlError("the target's corners lie on one line in a picture")
    parameters = [np.append(distortion, pose.ravel()[:8]).astype(np.float64) for pose in poses]
    for _ in range(12):
        # Each view's own pose is eliminated first, so that the work grows only with the number of views.
        linear = [_linearise(view, own) for view, own in zip(views, parameters, strict=True)]
        by_pose = [np.linalg.lstsq(rows[:, 4:12], rows[:, [0, 1, 2, 3, 12]])[0] for rows in linear]
        left = np.vstack(
            [r[:, [0, 1, 2, 3, 12]] - r[:, 4:12] @ p for r, p in zip(linear, by_pose, strict=True)]
        )
        step = np.linalg.lstsq(left[:, :4], left[:, 4])[0]
        for own, pose in zip(parameters, by_pose, strict=True):
            own -= np.concatenate([step, pose[:, 4] - pose[:, :4] @ step])
    errors_mm = [np.hypot(*_misfit(view, own)) for view, own in zip(views, parameters, strict=True)]
    return parameters[0][:4], _homography(parameters[0]), errors_mm


def _linearise(view: Corners, parameters: Floats) -> Floats:
    """The Jacobian's twelve columns, and then the misfit itself."""
    misfit, nudge = _misfit(view, parameters).ravel(), 1e-6
    columns = [(_misfit(view, parameters + nudge * unit).ravel() - misfit) / nudge for unit in np.eye(12)]
    return np.column_stack([*columns, misfit])


def _misfit(view: Corners, parameters: Floats) -> Floats:
    return project(_homography(parameters), undistort(view.image_px, parameters[:4])) - view.target_mm


def _homography(parameters: Floats) -> Floats:
    return np.append(parameters[4:], 1.0).reshape(3, 3)


def _centred(homography: Floats) -> Floats:
    """Wherever the target lay, put the origin at the image's centre and x along its rows."""
    origin, beside = project(homography, np.array([[0.0, 1e-4], [0.0, 0.0]])).T
    cos, sin = (beside - origin) / np.linalg.norm(beside - origin)
    frame = np.eye(3)
    frame[:2, :2] = [[cos, sin], [-sin, cos]]
    frame[:2, 2] = -frame[:2, :2] @ origin
    return frame @ homography
