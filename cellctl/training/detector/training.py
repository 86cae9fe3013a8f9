"""A whole training run: render, fit the proposer, collect its mistakes, fit the verifier, export."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
from numpy.random import Generator

from cellctl.atomic import write_atomically
from cellctl.referencing.detector.inputs import INPUT_STEP
from cellctl.referencing.detector.model import PROPOSER, VERIFIER, DetectorModel
from cellctl.training.checkpoints import load_variables, save_variables, weights_beside
from cellctl.training.detector import networks
from cellctl.training.detector.batches import (
    Batch,
    Source,
    proposer_batch,
    verifier_batch,
    with_false_proposals,
)
from cellctl.training.detector.examples import Example, rendered_examples
from cellctl.training.detector.plan import Plan
from cellctl.training.export import signatures_to_int8_tflite
from cellctl.training.fitting import fit
from cellctl.training.muon import Muon
from cellctl.training.progress import Progress

_CALIBRATION_WINDOWS, _CALIBRATION_CROPS = 96, 256
_PHOTOGRAPH_STRETCH = 0.26


def train(plan: Plan, photographs: Sequence[Example], model: Path, checkpoints: Path) -> None:
    """Writes the model, and beside it the weights that a later run can start from."""
    run = _Run(plan, photographs, checkpoints)
    run.fit_proposer()
    run.learn_from_false_proposals()
    run.fit_verifier()
    write_atomically(model, run.export())
    save_variables(weights_beside(model), run.weights)


class _Run:
    def __init__(self, plan: Plan, photographs: Sequence[Example], checkpoints: Path) -> None:
        self._plan, self._checkpoints = plan, checkpoints
        keras.utils.set_random_seed(plan.seed)
        self._proposer, self._verifier = networks.build_proposer(), networks.build_verifier()
        self.weights = {"proposer": self._proposer.variables, "verifier": self._verifier.variables}
        if plan.start:
            load_variables(plan.start, self.weights)
        scenes = rendered_examples(plan.scenes, plan.seed, checkpoints)
        self._use(list(Progress("Rendering scenes", plan.scenes).track(scenes)), photographs)

    def fit_proposer(self) -> None:
        self._fit(
            "proposer", self._proposer, networks.proposer_loss, self._windows, self._plan.proposer_steps
        )

    def fit_verifier(self) -> None:
        self._fit("verifier", self._verifier, networks.verifier_loss, self._crops, self._plan.steps)

    def learn_from_false_proposals(self) -> None:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(self.export())
            proposer = DetectorModel(Path(file.name)).propose
        examples = [*self._scenes, *self._photographs]
        progress = Progress("Collecting false proposals", len(examples))
        examples = [with_false_proposals(example, proposer) for example in progress.track(examples)]
        self._use(examples[: len(self._scenes)], examples[len(self._scenes) :])

    def export(self) -> bytes:
        rng = np.random.default_rng(self._plan.seed)

        def samples(batch: Batch) -> list[np.ndarray]:
            drawn, _ = batch
            # With both ends of int8 present, the converter keeps the inputs' own scale.
            drawn[0, 0, 0, :2] = -128, 127
            return list(drawn * INPUT_STEP)

        windows = proposer_batch(rng, self._sources(_CALIBRATION_WINDOWS))
        crops = verifier_batch(rng, self._sources(_CALIBRATION_CROPS))
        return signatures_to_int8_tflite(
            {PROPOSER: (self._proposer, samples(windows)), VERIFIER: (self._verifier, samples(crops))}
        )

    def _use(self, scenes: Sequence[Example], photographs: Sequence[Example]) -> None:
        self._scenes, self._photographs = scenes, photographs
        self._rendered = Source(scenes)
        marked = any(len(example.marks) for example in photographs)
        self._real = Source(photographs, stretch=_PHOTOGRAPH_STRETCH) if marked else self._rendered

    def _windows(self, rng: Generator) -> Batch:
        return proposer_batch(rng, self._sources(self._plan.windows))

    def _crops(self, rng: Generator) -> Batch:
        return verifier_batch(rng, self._sources(self._plan.crops))

    def _sources(self, count: int) -> list[Source]:
        real = round(count * self._plan.photograph_share)
        return [self._real] * real + [self._rendered] * (count - real)

    def _fit(
        self,
        name: str,
        network: keras.Model,
        loss: Callable[..., networks.Tensor],
        next_batch: Callable[[Generator], Batch],
        steps: int,
    ) -> None:
        fit(
            network,
            loss,
            next_batch,
            input_step=INPUT_STEP,
            steps=steps,
            method=Muon,
            learning_rate=self._plan.learning_rate,
            seed=self._plan.seed,
            checkpoint=self._checkpoints / f"{name}.npz",
            report=Progress(f"Training the {name}", steps).update,
        )
