"""Where the detector confuses D and Cs, the edges decide."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cellctl.referencing.detector.proposals import Circle
from cellctl.referencing.elements import measure_detection
from simulators.scenes.panels.render import Element, render_panel
from tests.referencing.helpers import CENTRE, detection, disc, picture

ROWS, COLUMNS = np.indices((400, 400))
WEAVE = 100 + 60 * ((ROWS // 23 + COLUMNS // 23) % 2)
GRAIN = 130 + 45 * cv2.blur(np.random.default_rng(1).normal(size=(400, 400)), (25, 3))
BORE = disc(130), 10
PEN_RING = disc(246) - disc(238), 60
DRILL_MARK = disc(84) - disc(78), 45

CASES = {
    "cone": (picture(140, (disc(240), 115), BORE), "D", 130, "Cs", 240),
    "cone as bright as the weave": (picture(WEAVE, (disc(240), 130), BORE), "D", 130, "Cs", 240),
    "smooth cone in a brushed panel": (picture(GRAIN, (disc(200), 130), BORE), "D", 130, "Cs", 200),
    "ring within a cone": (picture(140, (disc(280), 115), (disc(190), 90), BORE), "Cs", 190, "Cs", 280),
    "faint cone, half seen": (picture(140, (disc(220), 138), BORE), "D", 155, "Cs", 220),
    "narrow cone, half seen": (picture(140, (disc(175), 120), BORE), "D", 160, "Cs", 175),
    "dark cone": (picture(140, (disc(240), 22), BORE), "Cs", 240, "Cs", 240),
    "no cone": (picture(140, BORE), "Cs", 240, "D", 130),
    "no bore": (picture(140, BORE), "Cs", 130, "D", 130),
    "marks in a blind hole": (picture(140, (disc(130), 25), DRILL_MARK), "Cs", 130, "D", 130),
    "ring drawn with a pen": (picture(140, PEN_RING, BORE), "D", 130, "D", 130),
    "burr": (picture(140, (disc(145), 170), BORE), "D", 130, "D", 130),
}


@pytest.mark.parametrize("case", CASES)
def test_class_and_diameter_follow_the_edges(case):
    image, detected, detected_px, label, diameter_px = CASES[case]
    element = measure_detection(image, detection(detected, *CENTRE, detected_px))
    assert (element.status, element.element_class) == ("measured", label)
    assert element.diameter_px == pytest.approx(diameter_px, abs=1.5 if "smooth" in case else 1)
    assert math.dist((element.x_px, element.y_px), CENTRE) < 0.15
    assert (element.bore is not None) == (label == "Cs")


def test_no_panel_makes_a_countersink_of_a_drilled_hole():
    for seed in range(3000, 3040):
        image = render_panel(
            np.random.default_rng(seed), 400, 400, [Element("D", *CENTRE, 120.0)], dirt_count=3
        )
        assert measure_detection(image, detection("D", *CENTRE, 120)).element_class == "D"


def test_a_soft_dimple_is_measured_and_says_how_vaguely():
    image = picture(150, (cv2.GaussianBlur(disc(200), (0, 0), 16), 100), (disc(90), 10))
    element = measure_detection(image, detection("Cs", *CENTRE, 210))
    assert element.element_class == "Cs"
    assert math.dist((element.x_px, element.y_px), CENTRE) < 2 * element.rim.uncertainty_px + 0.05
    assert abs(element.diameter_px - 200) < 2 * element.rim.diameter_uncertainty_px < 60


@pytest.mark.parametrize(("cone_grey", "label", "diameter_px"), [(140, "D", 130), (132, "Cs", 240)])
def test_a_cone_that_is_only_suspected_round_a_certain_hole(cone_grey, label, diameter_px):
    suspected = replace(detection("Cs", *CENTRE, 235, 0.8), hole=Circle(*CENTRE, 132))
    element = measure_detection(picture(140, (disc(240), cone_grey), BORE), suspected)
    assert element.element_class == label
    assert element.diameter_px == pytest.approx(diameter_px, abs=1)
