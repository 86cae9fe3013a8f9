import cv2
import numpy as np
import pytest

from cellctl.referencing.detector.detection import Detector
from simulators.scenes.panels.render import Element, render_panel


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture
def photographs(tmp_path):
    """Four images of 400 x 300 with a hole at (99.5, 149.5) and a screw at (279.5, 119.5)."""
    folder = tmp_path / "photographs"
    folder.mkdir()
    elements = [Element("D", 99.5, 149.5, 90), Element("S", 279.5, 119.5, 120)]
    for seed in range(4):
        image = render_panel(np.random.default_rng(seed), 300, 400, elements, surface="brushed", light="dome")
        cv2.imwrite(str(folder / f"{seed}.png"), image)
    return folder


@pytest.fixture
def labelled_photographs(photographs):
    for image in photographs.glob("*.png"):
        image.with_suffix(".txt").write_text("0 0.25 0.5 0.225 0.3\n7 0.7 0.4 0.3 0.4\n")
    return photographs
