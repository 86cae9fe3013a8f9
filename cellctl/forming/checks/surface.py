"""Dents, bumps and wrinkles: local deviations, told apart by how many hills and valleys they have."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from cellctl.forming.checks.defects import NOTED_FROM, CrackLook, Defect, DefectKind, crack_at
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import Window, blurred, floats, grown, regions
from cellctl.forming.height_map import Flags, Floats
from cellctl.forming.part_maps import PartMaps
from cellctl.forming.reference import TaughtLimits

_DENT_SIGMA_MM = 0.6
_RIPPLE_SIGMA_MM = 0.3
_WRINKLE_WINDOW_MM = 2.0
_SPREADS = 5.0
_MOST_REGIONS = 12


class Relief:
    """The local deviation, averaged at the scale of a dent and at that of a wrinkle."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison
        self.dent_mm, self.dent_noise_mm = self._averaged(_DENT_SIGMA_MM)
        self.ripple_mm, self.ripple_noise_mm = self._averaged(_RIPPLE_SIGMA_MM)

    def _averaged(self, sigma_mm: float) -> tuple[Floats, Floats]:
        comparison = self.comparison
        sigma = sigma_mm / comparison.part.cell_mm
        density = blurred(comparison.seen, sigma) + np.float32(1e-3)
        mean = blurred(comparison.local_mm * comparison.seen, sigma) / density * comparison.judged
        return mean, floats(comparison.noise_mm / np.sqrt(density * np.float32(max(4 * np.pi * sigma**2, 1))))

    @cached_property
    def amplitude_mm(self) -> Floats:
        """Of a sine wave with the same power, noise taken out."""
        part = self.comparison.part
        weights = floats(self.comparison.has_points)
        power = (self.ripple_mm**2 - self.ripple_noise_mm**2) * weights
        sigma = _WRINKLE_WINDOW_MM / part.cell_mm
        return floats(
            np.sqrt(2 * np.maximum(blurred(power, sigma), 0) / np.maximum(blurred(weights, sigma), 0.5))
        )


@dataclass(frozen=True)
class Patch:
    """A finding, and the cells that it covers."""

    finding: Defect
    window: Window
    cells: Flags


def shape_of(part: PartMaps, window: Window, weights: Floats) -> tuple[float, float, float, float]:
    """The centre's x and y, and the length and width of a rectangle with the same moments."""
    moments = cv2.moments(floats(weights))
    total = moments["m00"]
    variances = (
        np.linalg.eigvalsh([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / total
    )
    width, length = np.sqrt(12 * np.maximum(variances, 0) + 1) * part.cell_mm
    x_mm = part.grid.x0_mm + (window[1].start + moments["m10"] / total) * part.cell_mm
    y_mm = part.grid.y0_mm + (window[0].start + moments["m01"] / total) * part.cell_mm
    return x_mm, y_mm, float(length), float(width)


def _count_lobes(ripple_mm: Floats, from_mm: float, least_cells: float) -> tuple[int, int]:
    counts = []
    for sign in 1, -1:
        _, _, stats, _ = cv2.connectedComponentsWithStats((sign * ripple_mm > from_mm).view(np.uint8))
        areas = stats[1:, cv2.CC_STAT_AREA]
        large = np.median(np.sort(areas)[-3:]) if len(areas) else 0
        counts.append(int(np.count_nonzero(areas >= max(least_cells, 0.1 * large))))
    return counts[0], counts[1]


def _as_crack(part: PartMaps, window: Window, ripple_mm: Floats, severity: float) -> Defect | None:
    """If the hollow is long and narrow."""
    floor = ripple_mm <= 0.35 * ripple_mm.min()
    x_mm, y_mm, length_mm, _ = shape_of(part, window, floats(floor))
    width_mm = np.count_nonzero(floor) * part.cell_mm**2 / length_mm
    if length_mm < max(3.2 * width_mm, 4) or width_mm > 3:
        return None
    return crack_at(x_mm, y_mm, length_mm, severity, CrackLook.GROOVE)


def _middle_of(strength: Floats, cell_mm: float) -> tuple[int, int]:
    """Of the strong cells, the one nearest their centre, which a curved stretch does not itself cover."""
    steady = blurred(strength, 3 / cell_mm) * (strength > 0)
    strong = np.argwhere(steady >= 0.7 * steady.max())
    row, column = strong[np.square(strong - strong.mean(axis=0)).sum(axis=1).argmin()]
    return row, column


def _name_region(
    relief: Relief, window: Window, cells: Flags, dent_ratio: Floats, wave_ratio: Floats
) -> Defect:
    part = relief.comparison.part
    ripple_mm, dent_mm = relief.ripple_mm[window] * cells, relief.dent_mm[window] * cells
    amplitude_mm = relief.amplitude_mm[window] * cells
    dent_ratio, wave_ratio = dent_ratio[window] * cells, wave_ratio[window] * cells
    to_normal = part.allowance[window] * part.to_normal[window]
    from_mm = max(0.35 * float(np.abs(ripple_mm).max()), 0.02)
    hills, valleys = _count_lobes(ripple_mm, from_mm, 1.5 / part.cell_mm**2)
    if (hills and valleys and hills + valleys >= 3) or hills >= 4:
        row, column = _middle_of(wave_ratio, part.cell_mm)
        size_mm = float((amplitude_mm * to_normal).max())
        place = float(part.x_mm[0, window[1]][column]), float(part.y_mm[window[0], 0][row])
        severity = float(max(wave_ratio.max(), dent_ratio.max()))
        words = f"wrinkles of {size_mm:.2f} mm amplitude"
        return Defect(DefectKind.WRINKLE, *place, size_mm, max(cells.shape) * part.cell_mm, severity, words)
    peak = np.unravel_index(dent_ratio.argmax(), cells.shape)
    sign = 1 if dent_mm[peak] > 0 else -1
    core = (sign * dent_mm >= 0.5 * abs(dent_mm[peak])) & cells
    x_mm, y_mm, length_mm, _ = shape_of(part, window, floats(core))
    severity = float(dent_ratio[peak])
    if sign < 0 and (crack := _as_crack(part, window, ripple_mm, severity)):
        return crack
    if length_mm > 20:
        x_mm, y_mm = float(part.x_mm[0, window[1]][peak[1]]), float(part.y_mm[window[0], 0][peak[0]])
    size_mm = float((sign * ripple_mm * to_normal)[core].max())
    words = f"a bump {size_mm:.2f} mm high" if sign > 0 else f"a dent {size_mm:.2f} mm deep"
    return Defect(DefectKind.ANOMALY, x_mm, y_mm, size_mm, length_mm, severity, words)


def dent_limit_mm(part: PartMaps, limits: TaughtLimits) -> Floats:
    return floats(np.maximum(_SPREADS * part.spread_mm, part.local_limit_mm(limits.surface_mm)))


def surface_findings(relief: Relief, limits: TaughtLimits, slack_mm: float) -> list[Patch]:
    """Everything that comes near a limit. `slack_mm` widens the limits."""
    comparison = relief.comparison
    part = comparison.part
    dent_limit = np.maximum(dent_limit_mm(part, limits), 1.3 * _SPREADS * relief.dent_noise_mm)
    wave_limit = np.maximum(
        3 * part.reference.ripple_mm + relief.ripple_noise_mm, part.local_limit_mm(limits.wrinkle_mm)
    )
    dent_ratio = floats(np.abs(relief.dent_mm) / (dent_limit + slack_mm))
    wave_ratio = floats(relief.amplitude_mm / (wave_limit + slack_mm) * comparison.has_points)
    noted = grown(np.maximum(dent_ratio, wave_ratio) > NOTED_FROM, 1.5 / part.cell_mm)
    found = regions(noted, 200)
    found.sort(key=lambda region: -np.maximum(dent_ratio[region[0]], wave_ratio[region[0]])[region[1]].max())
    return [
        Patch(_name_region(relief, window, cells, dent_ratio, wave_ratio), window, cells)
        for window, cells in found[:_MOST_REGIONS]
    ]
