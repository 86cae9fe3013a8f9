"""From examples to a model file."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from cellctl.atomic import write_atomically
from cellctl.forming.height_map import Floats
from cellctl.forming.network.inputs import INPUT_STEP, VIEW_PX, Pixels
from cellctl.training.checkpoints import load_variables, save_variables, weights_beside
from cellctl.training.export import to_int8_tflite
from cellctl.training.fitting import fit
from cellctl.training.forming import squeezenet
from cellctl.training.forming.batches import Pool, next_batch
from cellctl.training.forming.plan import Plan
from cellctl.training.forming.ways import Source
from cellctl.training.progress import Progress

_REVIEWS = 5
_CALIBRATION_VIEWS = 48


def train(plan: Plan, sources: Sequence[Source], model: Path, checkpoints: Path) -> None:
    """Writes the model, and beside it the weights that a later run can start from."""
    pools, shares = [source.pool for source in sources], [source.share for source in sources]
    keras.utils.set_random_seed(plan.seed)
    network = squeezenet.build_network()
    weights = {"network": network.variables}
    if plan.start:
        load_variables(weights_beside(plan.start), weights)
    infer = tf.function(
        network, input_signature=[tf.TensorSpec((None, VIEW_PX, VIEW_PX, 3))], autograph=False
    )
    progress = Progress(f"Training {model.name}", plan.steps)

    def evidence_of(views: Pixels) -> Floats:
        return np.asarray(infer(views * np.float32(INPUT_STEP)))[..., 0]

    def review() -> None:
        for pool in pools:
            pool.review(evidence_of)

    def after_step(step: int, loss: float) -> None:
        progress.update(step, loss)
        if step < plan.steps and step % (plan.steps // _REVIEWS + 1) == 0:
            review()

    if plan.start:
        review()
    fit(
        network,
        squeezenet.loss,
        lambda rng: next_batch(rng, pools, shares),
        input_step=INPUT_STEP,
        steps=plan.steps,
        learning_rate=plan.learning_rate,
        seed=plan.seed,
        checkpoint=checkpoints / f"{plan.way}-{plan.lines}-{plan.steps}-{plan.seed}.npz",
        report=after_step,
    )
    write_atomically(model, export(network, pools))
    save_variables(weights_beside(model), weights)


def export(network: keras.Model, pools: Sequence[Pool]) -> bytes:
    rng = np.random.default_rng(0)
    views = np.stack([pools[index % len(pools)].draw(rng, VIEW_PX)[0] for index in range(_CALIBRATION_VIEWS)])
    # With both ends of int8 present, the converter keeps the input's own scale.
    views[0, 0, 0, :2] = -128, 127
    return to_int8_tflite(squeezenet.with_softmax(network), views * np.float32(INPUT_STEP))
