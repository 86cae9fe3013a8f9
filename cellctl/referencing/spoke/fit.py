"""Gauss-Newton fits of an outline to points: the paper's plain one, and one that rejects outliers."""

import math
from typing import NamedTuple

import numpy as np

from cellctl.referencing.spoke.kernels import kernel
from cellctl.referencing.spoke.outline import MOVED, PARAMETERS, SLANTED, Floats, Outline, linearise, solve

TUKEY_SIGMAS = 4.0
SECTORS = 16


class Fit(NamedTuple):
    outline: Outline
    rms: float
    """Of the points within the cut-off."""
    share: float
    """The share of all points that lie within the cut-off."""
    uncertainty: float
    """Standard uncertainty of the centre, both axes together."""
    converged: bool


@kernel
def _normal_equations(
    outline: Outline, jacobian: Floats, weights: Floats, targets: Floats, freedom: int
) -> Floats:
    system = np.zeros((PARAMETERS, PARAMETERS + 1))
    moved, slanted = freedom >= MOVED, freedom == SLANTED
    free = (moved, moved, True, slanted, slanted, outline.hexagonal)
    for row in range(PARAMETERS):
        if not free[row]:
            system[row, row] = 1.0
            continue
        for column in range(row + 1):
            if free[column]:
                total = 0.0
                for index in range(weights.size):
                    total += weights[index] * jacobian[row, index] * jacobian[column, index]
                system[row, column] = system[column, row] = total
        total = 0.0
        for index in range(weights.size):
            total += weights[index] * jacobian[row, index] * targets[index]
        system[row, PARAMETERS] = total
    return system


@kernel
def _unknowns(outline: Outline, freedom: int) -> int:
    """How many of the parameters have to be solved for. The rest are fixed, and come out as 0."""
    return PARAMETERS if outline.hexagonal else max(freedom, MOVED)


@kernel
def gauss_newton_step(
    outline: Outline, jacobian: Floats, weights: Floats, distances: Floats, freedom: int
) -> tuple[Outline, float]:
    """The next outline and how far it moved; -1 where the points do not fix one."""
    system = _normal_equations(outline, jacobian, weights, distances, freedom)
    if not solve(system, _unknowns(outline, freedom)):
        return outline, -1.0
    dx, dy, radius = system[0, PARAMETERS], system[1, PARAMETERS], system[2, PARAMETERS]
    stretch, shear, turn = system[3, PARAMETERS], system[4, PARAMETERS], system[5, PARAMETERS]
    moved = Outline(
        outline.x + dx,
        outline.y + dy,
        outline.radius + radius,
        outline.stretch + stretch,
        outline.shear + shear,
        outline.turn + turn,
        outline.hexagonal,
    )
    if math.hypot(moved.stretch, moved.shear) >= 0.7 * moved.radius:
        return outline, -1.0
    return moved, math.sqrt(dx**2 + dy**2 + radius**2 + stretch**2 + shear**2 + (turn * outline.radius) ** 2)


@kernel
def _noise(distances: Floats, trust: Floats, limit: float) -> float:
    """The inliers' standard deviation, from the median of the distances under `limit`."""
    bins = 64
    counts = np.zeros(bins)
    total = 0.0
    for index in range(distances.size):
        if abs(distances[index]) < limit:
            counts[int(min(math.sqrt(abs(distances[index]) / limit) * bins, bins - 1))] += trust[index]
            total += trust[index]
    below = 0.0
    for index in range(bins):
        if below + counts[index] > total / 2:
            return float(1.4826 * limit * ((index + (total / 2 - below) / counts[index]) / bins) ** 2)
        below += counts[index]
    return limit


@kernel
def _centre_uncertainty(
    outline: Outline, jacobian: Floats, weights: Floats, distances: Floats, freedom: int
) -> float:
    """A jackknife over sectors of the rim, because the errors of neighbouring points are not independent."""
    variance = 0.0
    whole = _normal_equations(outline, jacobian, weights, distances, freedom)
    for sector in range(SECTORS):
        first, last = sector * weights.size // SECTORS, (sector + 1) * weights.size // SECTORS
        part = jacobian[:, first:last].copy()
        system = _normal_equations(outline, part, weights[first:last], distances[first:last], freedom)
        for row in range(PARAMETERS):
            for column in range(PARAMETERS + 1):
                system[row, column] = whole[row, column] - system[row, column]
            system[row, row] += 1e-9
        solve(system, _unknowns(outline, freedom))
        variance += system[0, PARAMETERS] ** 2 + system[1, PARAMETERS] ** 2
    return math.sqrt(variance * (SECTORS - 1) / SECTORS)


@kernel
def fit_robustly(outline: Outline, points: Floats, trust: Floats, limit: float, freedom: int) -> Fit:
    """Tukey-weighted fit to points in order round the rim. None further off than `limit` has a say.

    `trust` is each point's own weight, and 0 where a spoke found no edge.
    """
    x, y = points[0], points[1]
    distances, weights, jacobian = np.empty(x.size), np.empty(x.size), np.empty((PARAMETERS, x.size))
    # Least absolute distances first: unlike Tukey's weights, a long run of outliers cannot trap them halfway.
    for _ in range(20):
        linearise(outline, x, y, distances, jacobian)
        noise = max(_noise(distances, trust, limit), 1e-3 * limit)
        for index in range(x.size):
            distance = abs(distances[index])
            weights[index] = trust[index] * (distance < limit) / (distance / noise + 0.2)
        outline, moved = gauss_newton_step(outline, jacobian, weights, distances, freedom)
        if moved < 0.05 * noise:
            break
    cutoff, converged = min(limit, TUKEY_SIGMAS * noise), False
    for _ in range(30):
        linearise(outline, x, y, distances, jacobian)
        for index in range(x.size):
            weights[index] = trust[index] * max(0.0, 1 - (distances[index] / cutoff) ** 2) ** 2
        outline, moved = gauss_newton_step(outline, jacobian, weights, distances, freedom)
        converged = 0 <= moved < 0.005 * cutoff
        if moved < 0 or converged:
            break
    inliers, squares, pull, stiffness = 0, 0.0, 0.0, 0.0
    for index in range(x.size):
        if weights[index] > 0:
            part = (distances[index] / cutoff) ** 2
            inliers, squares = inliers + 1, squares + distances[index] ** 2
            pull, stiffness = pull + weights[index], stiffness + trust[index] * (1 - part) * (1 - 5 * part)
    # Weights that depend on the fit let it yield more than fixed ones would.
    yielding = pull / max(stiffness, pull / 2, 1e-12)
    uncertainty = yielding * _centre_uncertainty(outline, jacobian, weights, distances, freedom)
    return Fit(outline, math.sqrt(squares / max(inliers, 1)), inliers / x.size, uncertainty, converged)


def fit_circle(x: Floats, y: Floats) -> Outline:
    """The least-squares circle of the paper: every point counts alike. Any arc will do."""
    dx, dy = x - x.mean(), y - y.mean()
    (u, v, _), *_ = np.linalg.lstsq(np.column_stack([2 * dx, 2 * dy, np.ones_like(dx)]), dx**2 + dy**2)
    outline = Outline(float(u), float(v), float(np.hypot(dx - u, dy - v).mean()))
    distances, jacobian = np.empty(x.size), np.empty((PARAMETERS, x.size))
    for _ in range(100):
        linearise(outline, dx, dy, distances, jacobian)
        outline, moved = gauss_newton_step(outline, jacobian, np.ones(x.size), distances, MOVED)
        if moved < 1e-13 * outline.radius:
            break
    return Outline(outline.x + float(x.mean()), outline.y + float(y.mean()), outline.radius)
