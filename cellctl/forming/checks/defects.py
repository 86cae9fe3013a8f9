"""A defect, as it is reported."""

from dataclasses import dataclass
from enum import StrEnum

from cellctl.verdicts import Reason

NOTED_FROM = 0.6
"""The severity from which a place is worth a second opinion."""


class DefectKind(StrEnum):
    CRACK = "crack"
    WRINKLE = "wrinkle"
    SLANTED = "slanted"
    INCOMPLETE = "incomplete"
    DISTORTION = "distortion"
    ANOMALY = "anomaly"

    @property
    def reason(self) -> Reason:
        return Reason[self.name]

    @property
    def is_of_whole_part(self) -> bool:
        return self in (DefectKind.SLANTED, DefectKind.INCOMPLETE, DefectKind.DISTORTION)


class CrackLook(StrEnum):
    GAP = "missing points"
    GROOVE = "a groove"


@dataclass(frozen=True)
class Defect:
    kind: DefectKind
    x_mm: float
    y_mm: float
    size_mm: float
    """A crack's length, a wrinkle's amplitude, a dent's depth, or the offset, shortfall or twist."""
    extent_mm: float
    """The length of the area that it covers."""
    severity: float
    """How many times its limit; above 1 is out of tolerance."""
    description: str


def crack_at(x_mm: float, y_mm: float, length_mm: float, severity: float, look: CrackLook) -> Defect:
    words = f"a crack {length_mm:.1f} mm long, seen as {look}"
    return Defect(DefectKind.CRACK, x_mm, y_mm, length_mm, length_mm, severity, words)
