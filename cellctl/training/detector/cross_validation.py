"""What training on the user's images is worth, judged on images that each model did not see."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cellctl.referencing.detector.detection import Detector
from cellctl.training.detector.dataset import read_example
from cellctl.training.detector.evaluation import Evaluation
from cellctl.training.detector.plan import Plan
from cellctl.training.detector.training import train


def cross_validate(files: Sequence[Path], folds: int, plan: Plan, evaluation: Evaluation) -> None:
    """Each fold is a run of neighbours, not a random draw: neighbours often show the same spot."""
    examples = [read_example(file).reduced() for file in files]
    for fold in range(folds):
        print(f"Fold {fold + 1} of {folds}", file=sys.stderr)
        first, end = len(files) * fold // folds, len(files) * (fold + 1) // folds
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "fold.tflite"
            train(plan, examples[:first] + examples[end:], model, Path(folder))
            detector = Detector(model)
        for file in files[first:end]:
            evaluation.add(read_example(file), detector)
