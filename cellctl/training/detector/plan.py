"""How long, and on what, a run trains."""

import math
from dataclasses import dataclass
from pathlib import Path

from cellctl.errors import UsageError
from cellctl.referencing.detector.detection import SHIPPED_DETECTOR
from cellctl.training.checkpoints import weights_beside

FINE_TUNING_STEPS, FROM_NOTHING_STEPS = 2_000, 54_000
_USUAL_CROPS, _USUAL_WINDOWS = 64, 24


@dataclass(frozen=True)
class Plan:
    steps: int
    scenes: int
    learning_rate: float
    photograph_share: float
    """Of each batch. Rendered scenes fill the rest, so that no class is forgotten."""
    start: Path | None = None
    """Weights to begin with."""
    seed: int = 0
    crops: int = _USUAL_CROPS
    """In each of the verifier's steps."""

    @property
    def windows(self) -> int:
        """In each of the proposer's steps."""
        return round(_USUAL_WINDOWS * _growth(self.crops))

    @property
    def proposer_steps(self) -> int:
        return max(1, self.steps * 3 // 5)


def starting_weights(model: Path | None) -> Path:
    weights = weights_beside(model or SHIPPED_DETECTOR)
    if not weights.is_file():
        raise UsageError(
            f"{weights}: not found. Training writes it beside the model, and fine-tuning needs it"
        )
    return weights


def make_plan(
    start: Path | None, steps: int | None, *, own_images: bool, seed: int = 0, crops: int | None = None
) -> Plan:
    steps = steps or (FINE_TUNING_STEPS if start else FROM_NOTHING_STEPS)
    crops = crops or _USUAL_CROPS
    return Plan(
        steps=steps,
        scenes=round(min(max(steps, 20), FROM_NOTHING_STEPS) * _growth(crops)),
        learning_rate=1e-3 if start else 5e-3,
        photograph_share=0.5 if own_images else 0.17,
        start=start,
        seed=seed,
        crops=crops,
    )


def _growth(crops: int) -> float:
    """Scenes and windows cost far more than crops, so their number grows more slowly."""
    return math.sqrt(crops / _USUAL_CROPS)
