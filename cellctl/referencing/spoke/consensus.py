"""Among all the edges on the spokes, find those that lie on one outline."""

import math

import numpy as np

from cellctl.referencing.spoke.edges import Edges
from cellctl.referencing.spoke.fit import gauss_newton_step
from cellctl.referencing.spoke.kernels import kernel
from cellctl.referencing.spoke.outline import (
    APOTHEM,
    MOVED,
    PARAMETERS,
    SLANTED,
    Floats,
    Outline,
    Samples,
    from_unit,
    linearise,
    nearest_side,
    radial_offsets,
    solve,
    to_unit,
)

LUCK = np.random.default_rng(0).random((3, 200, 12))
"""Draws for three searches. Fixed, so that an image always gives the same result."""
LUCK.setflags(write=False)


@kernel
def _closeness(offsets: Samples, weights: Samples, beyond: float, tolerance: float, best: Samples) -> None:
    """Fill in the best weight [polarity, spoke], lessened by how far the edge's offset is from `beyond`."""
    _, ranks, spokes = weights.shape
    scale, middle = np.float32(1 / tolerance**2), np.float32(beyond)
    for polarity in range(2):
        for spoke in range(spokes):
            best[polarity, spoke] = 0
        for rank in range(ranks):
            for spoke in range(spokes):
                nearness = np.float32(1) - (offsets[polarity, rank, spoke] - middle) ** 2 * scale
                best[polarity, spoke] = max(best[polarity, spoke], weights[polarity, rank, spoke] * nearness)


@kernel
def _support(best: Samples) -> float:
    """From 0 to 1. Texture seldom gives neighbouring spokes the same edge, so only such pairs count.

    Side light flips a rim's polarity part of the way round, but an unflipped one is likelier.
    """
    rising, falling, either = np.float32(0), np.float32(0), np.float32(0)
    for spoke in range(best.shape[1] - 1):
        up, down = min(best[0, spoke], best[0, spoke + 1]), min(best[1, spoke], best[1, spoke + 1])
        rising, falling, either = rising + up, falling + down, either + max(up, down)
    return float((0.7 * either + 0.3 * max(rising, falling)) / (best.shape[1] - 1))


@kernel
def _side_through(
    guide: Outline, edges: Edges, polarity: int, spoke: int, u: float, v: float
) -> tuple[float, float]:
    """The normal of the line from (u, v) to the nearest like edge a few spokes on."""
    _, ranks, spokes = edges.x.shape
    other = (spoke + spokes // 20) % spokes
    along_u, along_v = 9.0, 9.0
    for rank in range(ranks):
        next_u, next_v = to_unit(
            guide, float(edges.x[polarity, rank, other]), float(edges.y[polarity, rank, other])
        )
        length = (next_u - u) ** 2 + (next_v - v) ** 2
        if (
            length < along_u**2 + along_v**2
            and edges.weight[polarity, rank, other] > 0.6 * edges.weight[polarity, 0, other]
        ):
            along_u, along_v = next_u - u, next_v - v
    length = math.sqrt(along_u**2 + along_v**2) + 1e-12
    return along_v / length, -along_u / length


@kernel
def _propose(guide: Outline, edges: Edges, freedom: int, luck: Floats, system: Floats) -> Outline:
    """The outline through a few edges drawn from round the rim. Its radius is 0 where there is none."""
    _, ranks, spokes = edges.x.shape
    cos, sin = 1.0, 0.0
    for point in range(freedom):
        spoke = int(spokes * (luck[0] + (point + 0.7 * luck[point]) / freedom)) % spokes
        draw = luck[5 + point]
        rank = int(ranks * draw ** (1 + freedom // 2))
        side_lit = 0.28 < luck[10] < 0.72
        polarity = int((spoke / spokes + luck[11]) % 1 < 0.5 if side_lit else luck[10] < 0.5)
        u, v = to_unit(guide, float(edges.x[polarity, rank, spoke]), float(edges.y[polarity, rank, spoke]))
        system[point, 0], system[point, 3], system[point, 4] = 1.0, u * u - v * v, 2 * u * v
        if guide.hexagonal:
            if point == 0:
                cos, sin = _side_through(guide, edges, polarity, spoke, u, v)
            side_u, side_v = nearest_side(u, v, cos, sin)
            system[point, 1], system[point, 2], system[point, 5] = side_u, side_v, u * side_u + v * side_v
        else:
            system[point, 1], system[point, 2], system[point, 5] = 2 * u, 2 * v, u * u + v * v
    nothing = Outline(guide.x, guide.y, 0.0, 0.0, 0.0, 0.0, False)
    if not solve(system, freedom):
        return nothing
    u, v = (system[1, 5], system[2, 5]) if freedom >= MOVED else (0.0, 0.0)
    a, b = (system[3, 5], system[4, 5]) if freedom == SLANTED else (0.0, 0.0)
    flatness = 1 - a * a - b * b
    if flatness < 0.3:
        return nothing
    centre_u, centre_v = ((1 + a) * u + b * v) / flatness, ((1 - a) * v + b * u) / flatness
    level = max(system[0, 5] + u * centre_u + v * centre_v, 0.0)
    root = math.sqrt(flatness)
    size = system[0, 5] / APOTHEM if guide.hexagonal else math.sqrt(level * (1 + root) / (2 * flatness))
    turn = math.atan2(sin, cos) if guide.hexagonal else 0.0
    dx, dy = from_unit(guide, centre_u, centre_v)
    stretch, shear = (
        guide.stretch + guide.radius * a / (1 + root),
        guide.shear + guide.radius * b / (1 + root),
    )
    return Outline(
        guide.x + dx, guide.y + dy, guide.radius * size, stretch * size, shear * size, turn, guide.hexagonal
    )


@kernel
def best_proposal(
    guide: Outline,
    edges: Edges,
    freedom: int,
    luck: Floats,
    radii: tuple[float, float],
    shift: float,
    tolerance: float,
) -> Outline:
    """The best supported outline of a radius within `radii`, at most `shift` from the guide's centre."""
    offsets, best = np.empty_like(edges.x), np.empty((2, edges.x.shape[2]), np.float32)
    x, y, flat_offsets = edges.x.reshape(-1), edges.y.reshape(-1), offsets.reshape(-1)
    system = np.zeros((SLANTED, SLANTED + 1))
    winner, most = guide, 0.0
    for trial in range(luck.shape[0]):
        outline = _propose(guide, edges, freedom, luck[trial], system)
        moved = (outline.x - guide.x) ** 2 + (outline.y - guide.y) ** 2
        if radii[0] <= outline.radius <= radii[1] and moved <= shift**2:
            radial_offsets(outline, x, y, flat_offsets)
            _closeness(offsets, edges.weight, 0.0, tolerance, best)
            support = _support(best)
            if support > most:
                winner, most = outline, support
        # The better the winner, the fewer trials it takes to be sure that none is better still.
        if trial > 16 + luck.shape[0] * 10 * (1 - most) ** 3:
            break
    return winner


@kernel
def concentric_radii(
    outline: Outline, edges: Edges, first: float, last: float, tolerance: float, least: float
) -> Floats:
    """The radii, rising, at which the resized outline has a peak of support above `least`."""
    offsets, best = np.empty_like(edges.x), np.empty((2, edges.x.shape[2]), np.float32)
    radial_offsets(outline, edges.x.reshape(-1), edges.y.reshape(-1), offsets.reshape(-1))
    step = 0.7 * tolerance
    radii, found = np.empty(max(int((last - first) / step) + 3, 0)), 0
    before, peak = 1.0, 1.0
    for index in range(radii.size):
        radius = first + (index - 1) * step
        _closeness(offsets, edges.weight, radius - outline.radius, tolerance, best)
        after = _support(best)
        if peak > max(before, least) and peak >= after:
            radii[found] = radius - step + 0.5 * step * (before - after) / (before + after - 2 * peak)
            found += 1
        before, peak = peak, after
    return radii[:found]


@kernel
def _pick(edges: Edges, offsets: Samples, best: Samples, tolerance: float, picked: Floats) -> None:
    """Fill in x, y, signed slope and score of each spoke's edge, with the polarity of its neighbourhood."""
    _, ranks, spokes = edges.x.shape
    reach = spokes // 16
    overall, local = 0.0, 0.0
    for spoke in range(spokes):
        overall += best[0, spoke] - best[1, spoke]
    for spoke in range(-reach - 1, reach):
        local += best[0, spoke] - best[1, spoke]
    for spoke in range(spokes):
        ahead, behind = spoke + reach - spokes, spoke - reach - 1
        local += best[0, ahead] - best[1, ahead] - best[0, behind] + best[1, behind]
        polarity = int(local / (2 * reach + 1) + 0.4 * overall / spokes < 0)
        rank = 0
        while rank < ranks - 1 and (
            edges.weight[polarity, rank, spoke] * (1 - (offsets[polarity, rank, spoke] / tolerance) ** 2)
            < best[polarity, spoke] - 1e-5
        ):
            rank += 1
        picked[0, spoke], picked[1, spoke] = edges.x[polarity, rank, spoke], edges.y[polarity, rank, spoke]
        picked[2, spoke] = edges.slope[polarity, rank, spoke] * (1 - 2 * polarity)
        picked[3, spoke] = best[polarity, spoke]


@kernel
def settle(
    outline: Outline, edges: Edges, tolerance: float, freedom: int, rounds: int
) -> tuple[Outline, float, float, Floats]:
    """Pull an outline onto the edges near it. Gives the first four fields of a `Ring`."""
    spokes = edges.x.shape[2]
    offsets, best = np.empty_like(edges.x), np.empty((2, spokes), np.float32)
    picked, distances, jacobian = np.empty((5, spokes)), np.empty(spokes), np.empty((PARAMETERS, spokes))
    moved = tolerance
    for remaining in range(rounds, -1, -1):
        radial_offsets(outline, edges.x.reshape(-1), edges.y.reshape(-1), offsets.reshape(-1))
        _closeness(offsets, edges.weight, 0.0, tolerance, best)
        _pick(edges, offsets, best, tolerance, picked)
        if remaining == 0 or moved < 0.03 * tolerance:
            break
        linearise(outline, picked[0], picked[1], distances, jacobian)
        for spoke in range(spokes):
            picked[4, spoke] = picked[3, spoke] ** 2
        outline, moved = gauss_newton_step(outline, jacobian, picked[4], distances, freedom)
    slopes, scores = 1e-9, 1e-9
    for spoke in range(spokes):
        slopes, scores = slopes + abs(picked[2, spoke]) * picked[3, spoke], scores + picked[3, spoke]
    for spoke in range(spokes):
        # A weak edge is placed less exactly; one stronger than the rest is more likely dirt than better.
        picked[4, spoke] = min(abs(picked[2, spoke]) * scores / slopes, 1.0) ** 2 * (picked[3, spoke] > 0)
    return outline, _support(best), slopes / scores, picked
