"""Where a scan lacks more points than its walls and its sensor explain."""

from typing import NamedTuple

import numpy as np

from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import blurred, floats, grown, local_max, local_mean, opened
from cellctl.forming.height_map import Flags, Floats


class UnusuallyMissing(NamedTuple):
    sigmas: Floats
    """How many more points are missing than expected, in standard deviations."""
    on_wall: Flags
    """The walls that lose points anyway."""
    clumping: float
    """How many of their points go missing together."""


def empty_cells(comparison: Comparison) -> Flags:
    return (comparison.missing_share > 0.75) & (local_max(comparison.expected_missing_share) < 0.3)


def _clumping(surprise_on_walls: Floats) -> float:
    """How many of a wall's points go missing together: 1 if each does so by itself."""
    if len(surprise_on_walls) < 200:
        return 1.0
    squares = surprise_on_walls[:: len(surprise_on_walls) // 3000 + 1] ** 2
    return max(1.15 * float(np.minimum(squares, np.percentile(squares, 97)).mean()), 1.0)


def unusually_missing(comparison: Comparison) -> UnusuallyMissing:
    glare = grown(opened(empty_cells(comparison), 0.75 / comparison.part.cell_mm), 1.5)
    cell_mm, expected = comparison.part.cell_mm, comparison.expected_missing_share
    points = (comparison.seen + comparison.missed) * ~glare
    chance = np.clip(expected, 0.04, 0.8)
    sigma = 0.4 / cell_mm
    unexpected = blurred(points * (comparison.missing_share - expected), sigma)
    variance = blurred(points * chance * (1 - chance), sigma) / (4 * np.pi * sigma**2) + 1e-3
    surprise = floats(unexpected / np.sqrt(variance))
    on_wall = (local_max(expected) > comparison.scattered_share + 0.025) & (comparison.part.to_normal < 0.87)
    mixed = on_wall & (expected > comparison.scattered_share + 0.025) & (expected < 0.8)
    surprise -= np.minimum(local_mean(surprise, floats(mixed), 2.5 / cell_mm), 0) * mixed
    # A crack looks like a clump itself, so the good scans set a bound.
    clumping = min(_clumping(surprise[mixed]), comparison.part.reference.most_clumping)
    surprise[on_wall] /= np.float32(np.sqrt(clumping))
    # Along a line the neighbours are missing too, which lifts it above a speck of glare.
    sigmas = blurred(floats(np.clip(surprise, -1, 6)), 0.9 / cell_mm) * 2.4
    return UnusuallyMissing(sigmas, on_wall, clumping)
