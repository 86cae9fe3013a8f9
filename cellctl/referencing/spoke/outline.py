"""The shapes that Spoke fits: a circle or a regular hexagon, either of which may be seen at a slant."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cellctl.referencing.spoke.kernels import kernel, shared

Floats = NDArray[np.float64]
Samples = NDArray[np.float32]

APOTHEM = math.cos(math.pi / 6)
PARAMETERS = 6

CONCENTRIC, MOVED, SLANTED = 1, 3, 5
"""What a search or a fit may change: the size, also the centre, also the slant. A hexagon may always turn.

Each is the number of points that it takes to fix such an outline.
"""


class Outline(NamedTuple):
    """A unit shape, mapped by [[radius + stretch, shear], [shear, radius - stretch]] and moved to (x, y)."""

    x: float
    y: float
    radius: float
    stretch: float = 0.0
    shear: float = 0.0
    turn: float = 0.0
    """For a hexagon, the direction that one of its sides faces, in radians."""
    hexagonal: bool = False

    @property
    def ovality(self) -> float:
        """How much longer the major half axis is than `radius`, and the minor one shorter."""
        return ovality_of(self)

    @property
    def diameter(self) -> float:
        """The major axis, which a slanted view does not shorten."""
        return 2 * (self.radius + self.ovality)

    @property
    def tilt_deg(self) -> float:
        return math.degrees(math.acos((self.radius - self.ovality) / (self.radius + self.ovality)))

    @property
    def half_extent(self) -> tuple[float, float]:
        """How far it reaches from its centre, along x and along y."""
        return math.hypot(self.radius + self.stretch, self.shear), math.hypot(
            self.radius - self.stretch, self.shear
        )

    def resized(self, radius: float) -> "Outline":
        scale = radius / self.radius
        return Outline(self.x, self.y, radius, self.stretch * scale, self.shear * scale, *self[5:])

    def distance_to(self, other: "Outline") -> float:
        return distance_between(self, other)


# Kernels know a named tuple's fields, and not its methods.


@shared
def distance_between(one: Outline, other: Outline) -> float:
    return math.hypot(one.x - other.x, one.y - other.y)


@shared
def ovality_of(outline: Outline) -> float:
    return math.hypot(outline.stretch, outline.shear)


@shared
def unslanted(outline: Outline) -> Outline:
    return Outline(outline.x, outline.y, outline.radius, 0.0, 0.0, outline.turn, outline.hexagonal)


@kernel
def to_unit(outline: Outline, x: float, y: float) -> tuple[float, float]:
    """Where a point lies in the frame of the unit shape."""
    dx, dy = x - outline.x, y - outline.y
    scale = 1 / (outline.radius**2 - outline.stretch**2 - outline.shear**2)
    return (
        ((outline.radius - outline.stretch) * dx - outline.shear * dy) * scale,
        ((outline.radius + outline.stretch) * dy - outline.shear * dx) * scale,
    )


@kernel
def from_unit(outline: Outline, u: float, v: float) -> tuple[float, float]:
    """The vector from the centre to a point of the unit shape's frame."""
    return (
        (outline.radius + outline.stretch) * u + outline.shear * v,
        (outline.radius - outline.stretch) * v + outline.shear * u,
    )


@kernel
def nearest_side(u: float, v: float, cos: float, sin: float) -> tuple[float, float]:
    """The normal of the hexagon's side that faces (u, v), given the normal of one side."""
    best_u, best_v = cos, sin
    for _ in range(2):
        cos, sin = 0.5 * cos - APOTHEM * sin, APOTHEM * cos + 0.5 * sin
        if abs(u * cos + v * sin) > abs(u * best_u + v * best_v):
            best_u, best_v = cos, sin
    return (best_u, best_v) if u * best_u + v * best_v > 0 else (-best_u, -best_v)


@kernel
def rays(outline: Outline, count: int) -> Floats:
    """Vectors from the centre to `count` evenly spread points of the outline, as rows x and y."""
    vectors = np.empty((2, count))
    cos, sin = math.cos(outline.turn), math.sin(outline.turn)
    step_cos, step_sin = math.cos(2 * math.pi / count), math.sin(2 * math.pi / count)
    u, v = 1.0, 0.0
    for index in range(count):
        reach = 1.0
        if outline.hexagonal:
            side_u, side_v = nearest_side(u, v, cos, sin)
            reach = APOTHEM / (u * side_u + v * side_v)
        vectors[0, index], vectors[1, index] = from_unit(outline, u * reach, v * reach)
        u, v = u * step_cos - v * step_sin, u * step_sin + v * step_cos
    return vectors


@kernel
def radial_offsets(outline: Outline, x: Samples, y: Samples, offsets: Samples) -> None:
    """Fill in how far outside the outline each point lies, along its ray. Quick, and exact for a circle."""
    scale = outline.radius / (outline.radius**2 - outline.stretch**2 - outline.shear**2)
    xx = np.float32((outline.radius - outline.stretch) * scale)
    yy = np.float32((outline.radius + outline.stretch) * scale)
    xy = np.float32(-outline.shear * scale)
    x0, y0, radius = np.float32(outline.x), np.float32(outline.y), np.float32(outline.radius)
    if not outline.hexagonal:
        for index in range(x.size):
            dx, dy = x[index] - x0, y[index] - y0
            u, v = xx * dx + xy * dy, xy * dx + yy * dy
            offsets[index] = np.sqrt(u * u + v * v) - radius
        return
    cos, sin = np.float32(math.cos(outline.turn) / APOTHEM), np.float32(math.sin(outline.turn) / APOTHEM)
    for index in range(x.size):
        dx, dy = x[index] - x0, y[index] - y0
        u, v = xx * dx + xy * dy, xy * dx + yy * dy
        along, across = abs(u * cos + v * sin), abs(v * cos - u * sin)
        offsets[index] = max(along, np.float32(0.5) * along + np.float32(APOTHEM) * across) - radius


@kernel
def linearise(outline: Outline, x: Floats, y: Floats, distances: Floats, jacobian: Floats) -> None:
    """Fill in each point's distance from the outline, and how fast each parameter moves the outline there."""
    cos, sin = math.cos(outline.turn), math.sin(outline.turn)
    level = APOTHEM if outline.hexagonal else 1.0
    at_origin = Outline(0.0, 0.0, outline.radius, outline.stretch, outline.shear, 0.0, False)
    for index in range(x.size):
        u, v = to_unit(outline, x[index], y[index])
        if outline.hexagonal:
            side_u, side_v = nearest_side(u, v, cos, sin)
        else:
            inverse = 1 / math.sqrt(u * u + v * v + 1e-30)
            side_u, side_v = u * inverse, v * inverse
        gauge = u * side_u + v * side_v + 1e-30
        normal_x, normal_y = to_unit(at_origin, side_u, side_v)
        length = 1 / math.sqrt(normal_x**2 + normal_y**2 + 1e-60)
        normal_x, normal_y = normal_x * length, normal_y * length
        u, v = u * level / gauge, v * level / gauge
        swing_x, swing_y = from_unit(outline, -v, u)
        distances[index] = (gauge - level) * length
        jacobian[0, index] = normal_x
        jacobian[1, index] = normal_y
        jacobian[2, index] = normal_x * u + normal_y * v
        jacobian[3, index] = normal_x * u - normal_y * v
        jacobian[4, index] = normal_x * v + normal_y * u
        jacobian[5, index] = normal_x * swing_x + normal_y * swing_y


@kernel
def solve(system: Floats, size: int) -> bool:
    """Gauss-Jordan on the first `size` rows and columns. The last column ends as the solution, if any."""
    last = system.shape[1] - 1
    for column in range(size):
        pivot = column
        for row in range(column + 1, size):
            if abs(system[row, column]) > abs(system[pivot, column]):
                pivot = row
        if abs(system[pivot, column]) < 1e-12:
            return False
        scale = 1 / system[pivot, column]
        for other in range(last + 1):
            value = system[pivot, other] * scale
            system[pivot, other] = system[column, other]
            system[column, other] = value
        for row in range(size):
            factor = system[row, column] if row != column else 0.0
            for other in range(last + 1):
                system[row, other] -= factor * system[column, other]
    return True
