"""Prints each kernel that measuring compiles after `load_kernels`. It needs a process of its own."""

import sys

import numpy as np

from cellctl.referencing.detector.detection import Detection
from cellctl.referencing.elements import measure_detection, measure_near
from cellctl.referencing.spoke.outermost import load_kernels
from cellctl.settings.element_class import ElementClass
from simulators.scenes.panels.render import Element, render_panel


def compiled():
    modules = [module for name, module in sys.modules.items() if name.startswith("cellctl.referencing")]
    return {(k.__name__, s) for m in modules for k in vars(m).values() for s in getattr(k, "signatures", ())}


if __name__ == "__main__":
    load_kernels()
    before = compiled()
    for seed, label in enumerate([*ElementClass] * 3):
        image = render_panel(np.random.default_rng(seed), 200, 200, [Element(label, 99.3, 100.6, 100.0)])
        frozen = np.frombuffer(image.tobytes(), np.uint8).reshape(image.shape)
        for pixels in (frozen, image.astype(np.uint16) * 257, image[:, :-1]):
            measure_detection(pixels, Detection(label, 0.9, 100, 100, 100))
            measure_near(pixels, 100, 100, 100)
    print(*compiled() - before, end="")
