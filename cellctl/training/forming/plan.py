"""What a training run learns from, and for how long. Light enough for the command line to import."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Way(StrEnum):
    """The paper's three ways to train for one part, and the way in which the shipped model is made."""

    SCANS = "scans"
    SIMULATION = "simulation"
    HYBRID = "hybrid"
    SHAPES = "shapes"


@dataclass(frozen=True)
class Plan:
    way: Way
    steps: int
    lines: int
    """Simulated production lines, each with a sensor of its own."""
    learning_rate: float
    start: Path | None
    """The model whose weights to begin with."""
    seed: int

    @property
    def scan_share(self) -> float:
        return {Way.SCANS: 1.0, Way.HYBRID: 0.2}.get(self.way, 0.0)


def plan_for(way: Way, steps: int | None, lines: int | None, start: Path | None, seed: int) -> Plan:
    from cellctl.forming.network.classifier import SHIPPED_MODEL

    if way is Way.SHAPES:
        return Plan(way, steps or 11_500, lines or 130, 1e-3 if start else 3e-3, start, seed)
    return Plan(way, steps or 600, lines or 10, 1e-4, start or SHIPPED_MODEL, seed)
