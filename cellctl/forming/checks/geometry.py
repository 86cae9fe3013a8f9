"""All that a comparison says about a part, without the network."""

from dataclasses import dataclass, replace

import numpy as np

from cellctl.forming.checks.cracks import BlindSpot, search_cracks
from cellctl.forming.checks.defects import CrackLook, Defect, DefectKind
from cellctl.forming.checks.surface import Patch, Relief, surface_findings
from cellctl.forming.checks.whole_part import WholePart, measure_whole_part, whole_part_findings
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import floats
from cellctl.forming.height_map import Floats
from cellctl.forming.reference import TaughtLimits

# A part that is out of form as a whole fits its reference less well locally too, by about this share.
_LOCAL_ECHO = 0.5
# The tip of a dent that is this far out of tolerance looks like a short groove.
_DEEP_DENT_SEVERITY = 3.0


@dataclass(frozen=True)
class Geometry:
    findings: tuple[Defect, ...]
    """In the part's frame and in the order of `_gravity`, with those that only come near a limit."""
    whole: WholePart
    relief: Relief
    blind_spot: BlindSpot | None

    @property
    def severity(self) -> float:
        return self.findings[0].severity


def _covers(patch: Patch, comparison: Comparison, defect: Defect) -> bool:
    grid = comparison.part.grid
    row = round((defect.y_mm - grid.y0_mm) / grid.pitch_y_mm) - patch.window[0].start
    column = round((defect.x_mm - grid.x0_mm) / grid.pitch_x_mm) - patch.window[1].start
    return bool(
        0 <= row < patch.cells.shape[0] and 0 <= column < patch.cells.shape[1] and patch.cells[row, column]
    )


def _one_name_each(
    comparison: Comparison, patches: list[Patch], cracks: list[Defect], limits: TaughtLimits
) -> list[Defect]:
    """A wrinkle's valleys look like grooves, and a groove like a dent."""
    findings = []
    for patch in patches:
        found = patch.finding
        inside = [crack for crack in cracks if _covers(patch, comparison, crack)]
        longest_mm = max((crack.extent_mm for crack in inside), default=0.0)
        is_line = longest_mm >= limits.crack_length_mm or found.severity < _DEEP_DENT_SEVERITY
        if found.kind is DefectKind.WRINKLE and found.severity > 1:
            valleys = [crack for crack in inside if crack.description.endswith(CrackLook.GROOVE)]
            cracks = [crack for crack in cracks if crack not in valleys]
        elif inside and is_line and found.extent_mm < 2 * longest_mm + 5:
            worst = max(inside, key=lambda crack: crack.size_mm)
            cracks = [crack for crack in cracks if crack not in inside]
            length_mm = max(worst.size_mm, found.size_mm if found.kind is DefectKind.CRACK else 0)
            found = found if length_mm > worst.size_mm * 1.3 else worst
            found = replace(found, severity=max(worst.severity, patch.finding.severity))
        findings.append(found)
    return findings + cracks


def _gravity(found: Defect) -> tuple[bool, float]:
    """A defect with a name goes before an anomaly, which is often its consequence."""
    return found.severity > 1 and found.kind is not DefectKind.ANOMALY, found.severity


def examine(comparison: Comparison, limits: TaughtLimits) -> Geometry:
    whole = measure_whole_part(comparison)
    findings = whole_part_findings(comparison, whole, limits)
    is_out_of_form = any(found.severity > 1 and found.extent_mm > 20 for found in findings)
    slack_mm = _LOCAL_ECHO * max(abs(whole.too_deep_mm), whole.distortion_mm) if is_out_of_form else 0.0
    relief = Relief(comparison)
    cracks = search_cracks(relief, limits, slack_mm)
    findings += _one_name_each(
        comparison, surface_findings(relief, limits, slack_mm), cracks.findings, limits
    )
    findings.sort(key=_gravity, reverse=True)
    return Geometry(tuple(findings), whole, relief, cracks.blind_spot)


def steady_deviation_mm(geometry: Geometry) -> Floats:
    """Along the normal, with the noise averaged out over about half a millimetre."""
    relief = geometry.relief
    comparison = relief.comparison
    part = comparison.part
    believed = np.copysign(
        np.maximum(np.abs(relief.ripple_mm) - 2 * relief.ripple_noise_mm, 0), relief.ripple_mm
    )
    deviation = comparison.whole_mm + (believed - comparison.local_mm) * part.allowance * part.to_normal
    return floats(deviation * comparison.has_points)
