"""The gradient steps for one network, resumable from a checkpoint."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator
from numpy.typing import NDArray

from cellctl.training.checkpoints import load_variables, save_variables

Batch = tuple[NDArray[Any], NDArray[Any]]
"""Samples, and their targets."""

_CHECKPOINT_EVERY_S = 60


def fit(
    network: keras.Model,
    loss: Callable[[Any, Any], Any],
    next_batch: Callable[[Generator], Batch],
    *,
    input_step: float,
    steps: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path,
    report: Callable[[int, float], None],
    method: Any = keras.optimizers.AdamW,
) -> None:
    """Each batch depends only on the seed and the step, so a resumed run ends as an unbroken one would.

    `input_step` is the real value of one unit in a sample.
    """
    warm_up = min(200, steps // 10)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0 if warm_up else learning_rate,
        steps - warm_up,
        0.005,
        warmup_target=learning_rate,
        warmup_steps=warm_up,
    )
    optimiser = method(schedule, weight_decay=0.04, beta_2=0.99)
    optimiser.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    optimiser.build(network.trainable_variables)
    state = {"network": network.variables, "optimiser": optimiser.variables}
    if checkpoint.exists():
        load_variables(checkpoint, state)

    def take_step(samples: Any, targets: Any) -> Any:
        with tf.GradientTape() as tape:
            value = loss(network(tf.cast(samples, tf.float32) * input_step, training=True), targets)
        optimiser.apply(tape.gradient(value, network.trainable_variables), network.trainable_variables)
        return value

    compiled_step = tf.function(take_step, autograph=False)
    saved_at = time.monotonic()
    first = int(optimiser.iterations.numpy())
    batch = next_batch(np.random.default_rng([seed, first]))
    with ThreadPoolExecutor(1) as beside:
        for step in range(first, steps):
            drawing = beside.submit(next_batch, np.random.default_rng([seed, step + 1]))
            value = compiled_step(*batch)
            batch = drawing.result()  # Before `report`, which may change what is drawn.
            if step + 1 == steps or time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
                save_variables(checkpoint, state)
                saved_at = time.monotonic()
            report(step + 1, float(value))
