from dataclasses import dataclass
from enum import IntEnum


class Decision(IntEnum):
    """The larger is the worse."""

    APPROVED = 0
    CONDITIONAL = 1
    NOT_APPROVED = 2

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Criterion:
    name: str
    found: str
    wanted: str
    decision: Decision
    advice: str
    """What to do if it is not met."""


def unless(is_met: bool, otherwise: Decision) -> Decision:
    return Decision.APPROVED if is_met else otherwise


IDENTICAL_READINGS = Criterion(
    "Repeatability",
    "0",
    "above 0",
    Decision.NOT_APPROVED,
    "Repeated readings never differ: they are copies, or rounded too coarsely.",
)
"""They would give a perfect score, and prove nothing."""
