"""From pixels to millimetres: lens distortion, then the plane of the panel, then the tool's frame."""

import json
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, ValidationError

from cellctl.errors import CellctlError
from cellctl.limits import read_at_most
from cellctl.referencing.elements import Element
from cellctl.referencing.spoke.outline import Floats, Outline, rays
from cellctl.referencing.spoke.rim import Rim, fit_simplest
from cellctl.settings.base import Section

FORMAT_VERSION = 1

Row = tuple[float, float, float]
Matrix = tuple[Row, Row, Row]


class Millimetres(NamedTuple):
    x_mm: float
    y_mm: float
    diameter_mm: float
    uncertainty_mm: float
    tilt_deg: float


class Mapping:
    """Points are arrays of two rows, x and y."""

    def __init__(self, size_px: tuple[int, int], distortion: Floats, homography: Floats) -> None:
        self.size_px, self.distortion, self.homography = size_px, distortion, homography

    @classmethod
    def of_scale(cls, size_px: tuple[int, int], mm_per_px: float) -> "Mapping":
        """The origin is the image's centre, x runs right and y down."""
        unit_mm = mm_per_px * math.hypot(*size_px) / 2
        return cls(size_px, np.zeros(4), np.diag([unit_mm, unit_mm, 1.0]))

    def to_mm(self, points_px: Floats) -> Floats:
        return project(self.homography, undistort(normalise(points_px, self.size_px), self.distortion))

    @property
    def centre(self) -> Outline:
        """Where the image's centre is, with the size of a pixel there as the radius."""
        return self.roughly(Outline((self.size_px[0] - 1) / 2, (self.size_px[1] - 1) / 2, 1.0))

    def roughly(self, outline: Outline) -> Outline:
        """The circle in mm that best stands for an outline in pixels."""
        x, y = self.to_mm(rays(outline._replace(hexagonal=False), 8) + np.array([[outline.x], [outline.y]]))
        centre_x, centre_y = float(x.sum()) / 8, float(y.sum()) / 8
        return Outline(centre_x, centre_y, float(np.hypot(x - centre_x, y - centre_y).sum()) / 8)

    def measure(self, element: Element) -> Millimetres:
        """Rough, with no uncertainty and no tilt, unless the element is measured."""
        if element.rim:
            return self._refit(element.rim)
        rough = self.roughly(element.outline)
        return Millimetres(rough.x, rough.y, rough.diameter, math.nan, math.nan)

    def figures(self, element: Element) -> dict[str, float]:
        """What `Element.figures` gives in pixels, in millimetres."""
        size = self.measure(element)
        numbers = size._asdict()
        if element.bore:
            bore = self._refit(element.bore)
            numbers["bore_diameter_mm"] = bore.diameter_mm
            numbers["bore_offset_mm"] = math.dist(bore[:2], size[:2])
        return {name: round(number, 5) for name, number in numbers.items() if not math.isnan(number)}

    def _refit(self, rim: Rim) -> Millimetres:
        """Correct each edge point and fit again, because distortion moves a circle's centre."""
        exact = self.to_mm(rays(rim.outline, rim.trust.size) + np.array([[rim.outline.x], [rim.outline.y]]))
        start = self.roughly(rim.outline)
        if rim.outline.hexagonal:
            corner = exact[:, np.hypot(exact[0] - start.x, exact[1] - start.y).argmax()]
            turn = np.arctan2(corner[1] - start.y, corner[0] - start.x) + np.pi / 6
            start = start._replace(turn=float(turn), hexagonal=True)
        # The mapped outline starts the fit close enough for the same outliers to be rejected.
        start = fit_simplest(start, exact, np.ones(rim.trust.size), start.radius).outline
        scale = start.radius / rim.outline.radius
        outline = fit_simplest(start, self.to_mm(rim.points), rim.trust, rim.limit_px * scale).outline
        return Millimetres(
            outline.x, outline.y, outline.diameter, rim.uncertainty_px * scale, outline.tilt_deg
        )


def normalise(points_px: Floats, size_px: tuple[int, int]) -> Floats:
    """From the image's centre, with its corners at a distance of 1."""
    width, height = size_px
    centre: Floats = np.array([[(width - 1) / 2], [(height - 1) / 2]])
    return (points_px - centre) * (2 / math.hypot(width, height))


def undistort(points: Floats, distortion: Floats) -> Floats:
    """Brown's polynomial, with two radial and two decentring terms, from the seen to the ideal point."""
    k1, k2, p1, p2 = distortion
    x, y = points
    square = x * x + y * y
    gain = 1 + square * (k1 + k2 * square) + 2 * (p1 * x + p2 * y)
    return np.array([x * gain + p1 * square, y * gain + p2 * square])


def project(homography: Floats, points: Floats) -> Floats:
    mapped = homography[:, :2] @ points + homography[:, 2:]
    projected: Floats = mapped[:2] / mapped[2]
    return projected


class Residuals(Section):
    date: datetime
    pictures: int
    points: int
    rms_mm: float
    max_mm: float

    @classmethod
    def of(cls, errors_mm: Floats, pictures: int) -> "Residuals":
        return cls(
            date=datetime.now(UTC).replace(microsecond=0),
            pictures=pictures,
            points=errors_mm.size,
            rms_mm=float(np.sqrt(np.mean(errors_mm**2))),
            max_mm=float(errors_mm.max()),
        )


class ToolFrame(Section):
    from_plane: Matrix
    """A rotation, perhaps a mirroring, and a shift."""
    scale: float
    """How far the hole moved for each millimetre of the robot's. Reported, and not applied."""
    residuals: Residuals


class Calibration(Section):
    """The file that `cellctl calibrate` writes."""

    format: Literal["cellctl calibration"] = "cellctl calibration"
    version: int = FORMAT_VERSION
    camera_serial: str
    width_px: Annotated[int, Field(gt=0)]
    height_px: Annotated[int, Field(gt=0)]
    distortion: tuple[float, float, float, float]
    homography: Matrix
    """From undistorted points to mm on the panel: the origin at the image's centre, x right and y down."""
    residuals: Residuals
    tool: ToolFrame | None = None

    def mapping(self) -> Mapping:
        homography = np.array(self.homography)
        if self.tool:
            homography = np.array(self.tool.from_plane) @ homography
        return Mapping((self.width_px, self.height_px), np.array(self.distortion), homography)

    def mapping_for(self, file: Path, shape: tuple[int, ...]) -> Mapping:
        if mismatch := self.size_mismatch(shape):
            raise CellctlError(f"{file}: {mismatch}")
        return self.mapping()

    def size_mismatch(self, shape: tuple[int, ...]) -> str | None:
        if shape == (self.height_px, self.width_px):
            return None
        return f"the calibration is for {self.width_px} x {self.height_px} px, not {shape[1]} x {shape[0]}"


def as_matrix(array: Floats) -> Matrix:
    first, second, third = ((a, b, c) for a, b, c in array.tolist())
    return first, second, third


def load_calibration(path: Path) -> Calibration:
    try:
        content = json.loads(read_at_most(path, limit_mb=1))
        version = content.get("version") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise CellctlError(f"{path}: calibration format {version} needs a newer cellctl")
        calibration = Calibration.model_validate(content)
    except OSError as error:
        raise CellctlError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise CellctlError(f"{path}: not a calibration ({place}: {problem['msg']})") from error
    except ValueError as error:
        raise CellctlError(f"{path}: not a calibration ({error})") from error
    if np.linalg.matrix_rank(calibration.mapping().homography) < 3:
        raise CellctlError(f"{path}: a damaged calibration; it maps the image onto a line")
    return calibration
