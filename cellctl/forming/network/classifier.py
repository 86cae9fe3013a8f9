"""SqueezeNet's opinion of a part, and where it comes from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellctl.errors import CellctlError
from cellctl.forming.aligning.pose import transformed
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.filters import Doubles, floats, warped
from cellctl.forming.height_map import Floats
from cellctl.forming.network.inputs import VIEW_PX, Pixels, views_of
from cellctl.inference import SHIPPED_MODELS, LiteModel

SHIPPED_MODEL = SHIPPED_MODELS / "forming.tflite"
PROBABILITIES, EVIDENCE = "probabilities", "evidence"
DEFECTIVE_FROM = 0.5
FIRST_CELL_PX, CELL_PX = 13, 16
"""Where the cells of the evidence map lie in a view."""

_CELL_TO_VIEW = np.array([[CELL_PX, 0, FIRST_CELL_PX], [0, CELL_PX, FIRST_CELL_PX], [0, 0, 1]], np.float64)


@dataclass(frozen=True)
class Classification:
    score: float
    """The probability of "defective", in the view where it is highest."""
    heat: Floats
    """From 0 to 1, on the cells of the comparison."""
    x_mm: float
    y_mm: float
    """Where the evidence is strongest, in the scan's frame."""

    @property
    def defective(self) -> bool:
        return self.score >= DEFECTIVE_FROM


class Classifier:
    """Not thread-safe."""

    def __init__(self, model: Path | None = None) -> None:
        self._model = LiteModel(model or SHIPPED_MODEL, (PROBABILITIES, EVIDENCE))
        if self._model.input_shape != (VIEW_PX, VIEW_PX, 3):
            raise CellctlError(f"{model}: a model for another job; its input is {self._model.input_shape}")
        self.version = self._model.version

    def look_at(self, pixels: Pixels) -> tuple[float, Floats]:
        """One view's probability of "defective", and the log-odds for each of its cells."""
        outputs = self._model.run(pixels)
        return float(outputs[PROBABILITIES][1]), outputs[EVIDENCE][..., 0]

    def classify(self, comparison: Comparison) -> Classification:
        heat = np.zeros(comparison.judged.shape, np.float32)
        peaks = []
        for view in views_of(comparison):
            score, evidence = self.look_at(view.pixels)
            to_part = view.to_part @ _CELL_TO_VIEW
            row, column = np.unravel_index(evidence.argmax(), evidence.shape)
            x_mm, y_mm = transformed(to_part, column, row)
            peaks.append((float(evidence[row, column]), score, x_mm, y_mm))
            to_evidence = np.linalg.inv(to_part) @ comparison.part.grid.to_mm
            np.maximum(heat, _heat_on(heat.shape, evidence, to_evidence), out=heat)
        _, score, x_mm, y_mm = max(peaks)
        x_mm, y_mm = comparison.pose.to_scan(x_mm, y_mm)
        return Classification(score, heat, float(x_mm), float(y_mm))


def _heat_on(shape: tuple[int, ...], evidence: Floats, to_evidence: Doubles) -> Floats:
    return warped(floats(0.5 + 0.5 * np.tanh(evidence / 2)), to_evidence, shape, beyond=0)
