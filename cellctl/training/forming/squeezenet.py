"""SqueezeNet 1.1, slimmed, with the bypasses of its own paper; and its loss."""

from typing import Any

import keras
from keras import layers, ops

from cellctl.forming.network.classifier import EVIDENCE, PROBABILITIES
from cellctl.forming.network.inputs import VIEW_PX

Tensor = Any

_STEM_FILTERS = 32
_STAGES = (((8, 16), (8, 16)), ((16, 32), (16, 32)), ((24, 48), (24, 48), (24, 48), (24, 48)))
"""For each fire module, the filters that squeeze and those of each half that expands."""
_FALSE_ALARM_WEIGHT = 2.0
_DENSE_WEIGHT = 0.15
_NEVER = -30.0


def build_network() -> keras.Model:
    """From a view of any size to the log-odds of a defect in each of its cells."""
    view = keras.Input((None, None, 3))
    # One convolution stands in for SqueezeNet's first and its pooling, which took half of the time.
    features = layers.Conv2D(_STEM_FILTERS, 4, strides=4, activation="relu", kernel_initializer="he_normal")(
        view
    )
    for number, stage in enumerate(_STAGES):
        if number > 0:
            features = layers.MaxPooling2D(3, strides=2)(features)
        for squeeze, expand in stage:
            fired = _fire(features, squeeze, expand)
            features = layers.add([features, fired]) if fired.shape == features.shape else fired
    features = layers.Dropout(0.1)(features)
    evidence = layers.Conv2D(1, 1, kernel_initializer=keras.initializers.RandomNormal(stddev=0.01))(features)
    return keras.Model(view, evidence)


def with_softmax(network: keras.Model) -> keras.Model:
    """The model that ships."""
    view = keras.Input((VIEW_PX, VIEW_PX, 3))
    evidence = network(view)
    # The paper averages over the cells, which would drown a small crack.
    strongest = layers.GlobalMaxPooling2D()(evidence)
    good_and_defective = layers.Dense(2, use_bias=False)
    probabilities = layers.Softmax()(good_and_defective(strongest))
    good_and_defective.kernel.assign([[-0.5, 0.5]])
    return keras.Model(view, {EVIDENCE: evidence, PROBABILITIES: probabilities})


def loss(evidence: Tensor, targets: Tensor) -> Tensor:
    """No clean cell may fire, and at least one cell on a defect must.

    A target marks the cells that are clean, those where a defect may be reported, and those right on it.
    """
    logit, clean, near, on = evidence[..., 0], targets[..., 0], targets[..., 1], targets[..., 2]
    false_alarm = ops.softplus(ops.logsumexp(ops.where(clean > 0, logit, _NEVER), axis=(1, 2)))
    miss = ops.softplus(-ops.max(ops.where(near > 0, logit, _NEVER), axis=(1, 2))) * ops.max(
        near, axis=(1, 2)
    )
    faint = ops.sum(on * ops.softplus(-logit), axis=(1, 2)) / ops.maximum(ops.sum(on, axis=(1, 2)), 1)
    return ops.mean(_FALSE_ALARM_WEIGHT * false_alarm + miss + _DENSE_WEIGHT * faint)


def _fire(features: Tensor, squeeze: int, expand: int) -> Tensor:
    squeezed = layers.Conv2D(squeeze, 1, use_bias=False)(features)
    squeezed = layers.ReLU()(layers.BatchNormalization(momentum=0.98)(squeezed))
    return layers.concatenate(
        [layers.Conv2D(expand, kernel, padding="same", activation="relu")(squeezed) for kernel in (1, 3)]
    )
