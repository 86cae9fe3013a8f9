"""How much, and in what ways, good parts differ from their mean."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cellctl.forming.checks.surface import Relief
from cellctl.forming.checks.whole_part import measure_whole_part
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import blurred, floats, local_max, local_mean
from cellctl.forming.height_map import Floats
from cellctl.forming.part_maps import PartMaps
from cellctl.forming.reference import Reference, TaughtLimits

FEW_SCAN_LIMITS = TaughtLimits(
    surface_mm=0.08, wrinkle_mm=0.045, depth_mm=0.5, distortion_mm=0.42, off_centre_mm=2.3, outline_mm=3.2
)
_MOST_VARIATIONS = 4


def with_default_spread(reference: Reference) -> Reference:
    """With too few scans to learn from, doubt the surface where it bends sharply or had few points."""
    part = PartMaps(reference)
    dropout = local_max(part.dropout)
    spread_mm = reference.spread_mm + blurred(floats(part.crease_mm * (0.1 + 0.5 * dropout)), 1)
    return replace(reference, spread_mm=spread_mm, ripple_mm=spread_mm, limits=FEW_SCAN_LIMITS)


def principal_variations(comparisons: Sequence[Comparison]) -> Floats:
    """The principal components of what the built-in smooth shapes leave, as far as they stand out."""
    part = comparisons[0].part
    left = [
        local_mean(
            (each.residual_mm - each.fitted_mm) / part.allowance, floats(each.has_points), 1.5 / part.cell_mm
        )
        for each in comparisons
    ]
    stack = np.stack(left).reshape(len(left), -1)
    on_sheet = stack[:, part.sheet.reshape(-1)]
    powers, mixes = np.linalg.eigh((on_sheet @ on_sheet.T).astype(np.float64) / on_sheet.shape[1])
    stands_out = (powers > 4 * np.median(powers)) & (powers / len(left) > 0.003**2)
    most = min(_MOST_VARIATIONS, len(left) // 4)
    shapes = (floats(mixes[:, stands_out][:, ::-1][:, :most].T) @ stack).reshape(
        -1, *part.shape
    ) * part.allowance
    peaks = np.abs(shapes * part.sheet).max(axis=(1, 2), keepdims=True)
    return floats(np.clip(shapes / peaks, -2, 2))


def _spread(
    deviations: Sequence[Floats], comparisons: Sequence[Comparison], sigma_mm: float, trimmed: int
) -> Floats:
    part = comparisons[0].part
    count, fitted = len(comparisons), 1 + len(part.reference.variations)
    has_points = np.stack([each.has_points for each in comparisons])
    stack: Floats = np.stack(deviations)
    if trimmed:
        # About the median, because a faulty scan pulls the mean away from all the others.
        powers = floats(np.sort((stack - np.median(stack, axis=0)) ** 2 * has_points, axis=0)[:-trimmed] * 2)
    else:
        powers = floats(stack**2 * has_points)
    seen = floats(has_points.sum(axis=0))
    variance = local_mean(floats(powers.sum(axis=0) / np.maximum(seen, 1)), seen, sigma_mm / part.cell_mm)
    # A new part fits less well than those that the surface and its variations were fitted to.
    return floats(
        np.sqrt(
            variance * (count + fitted) / (count - fitted) + (part.spread_mm + 0.05 * part.crease_mm) ** 2
        )
    )


def _widened(default_mm: float, seen_mm: Sequence[float], trimmed: int) -> float:
    sizes = np.sort(np.abs(seen_mm))[: len(seen_mm) - trimmed]
    return round(float(max(default_mm, 1.4 * sizes.max(), sizes.mean() + 3.5 * sizes.std())), 3)


def with_learnt_spread(comparisons: Sequence[Comparison], trimmed: int = 0) -> Reference:
    """Leaving out the `trimmed` largest of everything keeps a faulty scan from excusing itself."""
    reliefs = [Relief(each) for each in comparisons]
    wholes = [measure_whole_part(each) for each in comparisons]
    defaults = TaughtLimits()
    limits = replace(
        defaults,
        depth_mm=_widened(defaults.depth_mm, [whole.too_deep_mm for whole in wholes], trimmed),
        distortion_mm=_widened(defaults.distortion_mm, [whole.distortion_mm for whole in wholes], trimmed),
        off_centre_mm=_widened(defaults.off_centre_mm, [whole.off_centre_mm for whole in wholes], trimmed),
        outline_mm=_widened(defaults.outline_mm, [whole.outline_mm for whole in wholes], trimmed),
    )
    return replace(
        comparisons[0].part.reference,
        spread_mm=_spread([relief.dent_mm for relief in reliefs], comparisons, 0.8, trimmed),
        ripple_mm=_spread([relief.ripple_mm for relief in reliefs], comparisons, 1.5, trimmed),
        limits=limits,
    )
