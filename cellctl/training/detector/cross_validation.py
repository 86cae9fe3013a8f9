"""What training on the user's images is worth, judged on images that each model did not see."""

import sys
import tempfile
from pathlib import Path

from cellctl.errors import UsageError
from cellctl.referencing.detector.detection import Detector
from cellctl.training.detector.dataset import Dataset
from cellctl.training.detector.evaluation import Evaluation
from cellctl.training.detector.plan import Plan
from cellctl.training.detector.training import train


def cross_validate(dataset: Dataset, folds: int, plan: Plan, evaluation: Evaluation) -> None:
    """Each fold is a run of neighbours, not a random draw: neighbours often show the same spot."""
    examples = [example.reduced() for example in dataset.examples()]
    if len(examples) < folds:
        raise UsageError(
            f"{folds} folds need at least {folds} labelled images, and there are {len(examples)}"
        )
    for fold in range(folds):
        print(f"Fold {fold + 1} of {folds}", file=sys.stderr)
        first, end = len(examples) * fold // folds, len(examples) * (fold + 1) // folds
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / "fold.tflite"
            train(plan, examples[:first] + examples[end:], model, Path(folder))
            detector = Detector(model)
        for example in dataset.examples(slice(first, end)):
            evaluation.add(example, detector)
