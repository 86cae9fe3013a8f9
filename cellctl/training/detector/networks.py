"""The two networks and their losses."""

from typing import Any

import keras
from keras import layers, ops

from cellctl.referencing.detector.detection import CLASSES
from cellctl.referencing.detector.inputs import CROP_PX

Tensor = Any


def build_proposer() -> keras.Model:
    """For each cell of 8 x 8 pixels: whether an element is centred near it, and its circle."""
    blocks = keras.Input((None, None, 16))
    features = _convolve(blocks, 16, kernel=2)
    features = _convolve(features, 24, stride=2)
    features = _convolve(features, 24)
    features = _convolve(features, 24)
    features = _convolve(features, 32, kernel=1)
    presence = layers.Conv2D(1, 1, bias_initializer=keras.initializers.Constant(-3))(features)
    return keras.Model(blocks, {"presence": presence, "circle": layers.Conv2D(3, 1)(features)})


def build_verifier() -> keras.Model:
    blocks = keras.Input((CROP_PX // 2, CROP_PX // 2, 8))
    features = _convolve(blocks, 24)
    for filters in (40, 64):
        features = _convolve(features, filters, stride=2)
        features = layers.add([features, _convolve(features, filters)])
    features = _convolve(features, 96, stride=2)
    features = _convolve(features, 128, padding="valid")
    features = layers.Reshape((128,))(features)
    outputs = {"classes": layers.Dense(len(CLASSES) + 1)(features), "correction": layers.Dense(3)(features)}
    return keras.Model(blocks, outputs)


def proposer_loss(outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
    """Focal loss (gamma 2). A target holds presence, its weight, and the circle."""
    present, weight, circle = targets[..., 0], targets[..., 1], targets[..., 2:]
    logit = outputs["presence"][..., 0]
    focal = ops.binary_crossentropy(present, logit, from_logits=True) * (present - ops.sigmoid(logit)) ** 2
    error = ops.abs(outputs["circle"] - circle)
    # The verifier's crop scales with the circle, so a pixel's error weighs more on a small one.
    misplaced = 0.5 * ops.sum(error[..., :2], axis=-1) / ops.exp(circle[..., 2]) + 1.5 * error[..., 2]
    return ops.sum(weight * (focal + present * misplaced)) / ops.cast(ops.shape(targets)[0], "float32")


def verifier_loss(outputs: dict[str, Tensor], targets: Tensor) -> Tensor:
    """Plain cross-entropy, so that a score reads as a probability. A target holds class and correction."""
    label = ops.cast(targets[:, 0], "int32")
    wanted = ops.one_hot(label, len(CLASSES) + 1) * 0.991 + 0.001
    misclassified = ops.categorical_crossentropy(wanted, outputs["classes"], from_logits=True)
    misplaced = ops.sum(ops.abs(outputs["correction"] - targets[:, 1:]), axis=-1)
    return ops.mean(misclassified + 0.2 * misplaced * ops.cast(label < len(CLASSES), "float32"))


def _convolve(
    features: Tensor, filters: int, kernel: int = 3, stride: int = 1, padding: str = "same"
) -> Tensor:
    features = layers.Conv2D(filters, kernel, stride, padding, use_bias=False)(features)
    return layers.ReLU(6.0)(layers.BatchNormalization(momentum=0.97)(features))
