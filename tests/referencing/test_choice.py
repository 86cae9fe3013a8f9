"""The detector's part is played by the test, so that each rule is met exactly. Spoke is the real one."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from cellctl.referencing.detector.detection import Detector
from cellctl.verdicts import Reason
from tests.referencing.helpers import CENTRE, detection, disc, picture, recipe, referencer

LEFT, RIGHT = (119.5, 219.5), (289.5, 199.5)
ONE = picture(140, (disc(96, LEFT), 20))
TWO = picture(140, (disc(96, LEFT), 20), (disc(96, RIGHT), 20))
UNEQUAL = picture(140, (disc(96, LEFT), 20), (disc(130, RIGHT), 20))
AT_LEFT, AT_RIGHT = detection("D", *LEFT, 100), detection("D", *RIGHT, 100)
RIVET_OR_HOLE = replace(detection("R", *LEFT, 100), possible_classes={"R", "D"})
HOLE_AND_SPOT = picture(140, (disc(150, LEFT), 10), (disc(60, RIGHT, sides=7), 20))
LARGE, SPOT = detection("D", *LEFT, 150, 1.0), detection("D", *RIGHT, 58, 0.8)
HOLE = {"element_class": "D", "diameter_mm": 4.8}


@pytest.fixture
def ask(monkeypatch):
    def ask(image, found, **fields):
        monkeypatch.setattr(
            Detector,
            "candidates",
            lambda _, image, wanted: [d for d in found if not wanted or wanted(d.circle)],
        )
        return referencer(mm_per_px=0.05).inspect(image, recipe(**fields), "any")

    return ask


def test_the_offset_is_from_the_images_centre_with_y_down(ask):
    outcome = ask(ONE, [AT_LEFT], **HOLE)
    assert (outcome.reason, outcome.element_class, outcome.score) == (Reason.OK, "D", 0.9)
    assert (outcome.offset_x_mm, outcome.offset_y_mm, outcome.diameter_mm) == pytest.approx(
        (-4, 1, 4.8), abs=0.004
    )
    assert 0 < outcome.uncertainty_mm < 0.002


@pytest.mark.parametrize(
    ("image", "found", "fields", "offset_x_mm"),
    [
        (TWO, [AT_LEFT, AT_RIGHT], {"search_x_mm": 3}, 4.5),
        (TWO, [detection("R", *LEFT, 100), AT_RIGHT], HOLE, 4.5),
        (UNEQUAL, [AT_LEFT, detection("D", *RIGHT, 130)], HOLE, -4),
        (ONE, [AT_LEFT, detection("D", *RIGHT, 100, 0.5)], HOLE, -4),
        (ONE, [AT_LEFT, detection("Cs", *LEFT, 160, 0.6)], HOLE, -4),
    ],
    ids=["by window", "by class", "by diameter", "weak rival without edges", "weak rival round it"],
)
def test_one_of_two_is_chosen(ask, image, found, fields, offset_x_mm):
    outcome = ask(image, found, **fields)
    assert (outcome.reason, outcome.offset_x_mm) == (Reason.OK, pytest.approx(offset_x_mm, abs=0.004))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"element_class": "Cs"}, Reason.WRONG_CLASS), ({"diameter_mm": 5.2}, Reason.WRONG_DIAMETER)],
)
def test_a_measured_element_that_does_not_match_fails_with_its_figures(ask, fields, reason):
    outcome = ask(ONE, [AT_LEFT], **fields)
    assert (outcome.reason, outcome.diameter_mm) == (reason, pytest.approx(4.8, abs=0.004))


def blurred(image, sigma_px):
    return cv2.GaussianBlur(image, (0, 0), sigma_px)


INVALID = {
    "nothing": (ONE, [], {}, Reason.NO_ELEMENT),
    "outside the window": (ONE, [AT_LEFT], {"search_radius_mm": 4}, Reason.NO_ELEMENT),
    "low score": (ONE, [detection("D", *LEFT, 100, 0.6)], {}, Reason.NO_ELEMENT),
    "two and no match": (TWO, [AT_LEFT, AT_RIGHT], {"element_class": "R"}, Reason.NO_ELEMENT),
    "two": (TWO, [AT_LEFT, AT_RIGHT], HOLE, Reason.TWO_ELEMENTS),
    "weak rival with edges": (TWO, [AT_LEFT, detection("D", *RIGHT, 100, 0.5)], HOLE, Reason.TWO_ELEMENTS),
    "rival of doubtful class": (TWO, [RIVET_OR_HOLE, AT_RIGHT], HOLE, Reason.TWO_ELEMENTS),
    "rival that may be dirt": (HOLE_AND_SPOT, [LARGE, SPOT], {}, Reason.TWO_ELEMENTS),
    "match that may be dirt": (HOLE_AND_SPOT, [LARGE, SPOT], {"diameter_mm": 2.9}, Reason.NO_ELEMENT),
    "socket of a doubtful screw": (
        picture(140, (disc(200, LEFT), 220), (disc(50, LEFT), 20)),
        [detection("D", *LEFT, 50), detection("S", *LEFT, 200, 0.6)],
        {"element_class": "D"},
        Reason.NO_ELEMENT,
    ),
    "unmeasured rival": (ONE, [AT_LEFT, AT_RIGHT], HOLE, Reason.TWO_ELEMENTS),
    "no edge": (ONE, [AT_RIGHT], HOLE, Reason.UNCONVERGED),
    "no edge and wrong class": (ONE, [AT_RIGHT], {"element_class": "R"}, Reason.UNCONVERGED),
    "uncertain": (ONE, [AT_LEFT], {"max_uncertainty_mm": 1e-5}, Reason.UNCONVERGED),
    "oval": (picture(140, (disc(96, LEFT, 0.9), 20)), [AT_LEFT], {}, Reason.UNCONVERGED),
    "clipped": (ONE[:260], [AT_LEFT], {"search_radius_mm": 9}, Reason.CLIPPED),
    "dark": (ONE // 12, [AT_LEFT], {}, Reason.FRAME_DARK),
    "dark and empty": (ONE // 12, [], {}, Reason.FRAME_DARK),
    "dark but for a glint": (picture(4, (blurred(disc(60), 9), 40)), [], {}, Reason.FRAME_DARK),
    "white, so hole or rivet": (
        picture(140, (disc(96, LEFT), 400)),
        [detection("R", *LEFT, 100)],
        {"element_class": "D"},
        Reason.FRAME_SATURATED,
    ),
    "saturated": (cv2.multiply(ONE, 3), [AT_LEFT], {}, Reason.FRAME_SATURATED),
    "saturated and empty": (np.full((400, 400), 65520, np.uint16), [], {}, Reason.FRAME_SATURATED),
    "blurred": (blurred(ONE, 5), [AT_LEFT], {}, Reason.FRAME_BLURRED),
    "shaken": (cv2.blur(ONE, (21, 1)), [AT_LEFT], {}, Reason.FRAME_BLURRED),
    "blurred and empty": (blurred(ONE, 12), [], {}, Reason.FRAME_BLURRED),
    "soft shading beside a sharp hole": (
        picture(60, (blurred(disc(80, RIGHT), 14), 240), (disc(96, LEFT), 35)),
        [AT_LEFT],
        {"search_radius_mm": 1},
        Reason.NO_ELEMENT,
    ),
    "bare and smooth": (picture(140, (disc(0), 140)), [], {}, Reason.NO_ELEMENT),
}


@pytest.mark.parametrize("case", INVALID)
def test_doubt_has_its_own_reason_and_no_figures(ask, case):
    image, found, fields, reason = INVALID[case]
    outcome = ask(image, found, **fields)
    assert outcome.reason is reason
    assert outcome.detail
    assert math.isnan(outcome.offset_x_mm)
    assert outcome.element_class is None


@pytest.mark.parametrize(
    ("panel_grey", "hole_grey", "diameter_px"),
    [(2, 300, 20), (2, 300, 380), (24, 3, 96)],
    ids=["small backlit", "large backlit", "carbon"],
)
def test_frames_that_only_look_dark_or_bright_pass(ask, panel_grey, hole_grey, diameter_px):
    image = picture(panel_grey, (disc(diameter_px, (200, 200)), hole_grey))
    assert ask(image, [detection("D", 200, 200, diameter_px)]).reason is Reason.OK


@pytest.mark.parametrize("overexposure", [1.5, 4, 12])
@pytest.mark.parametrize("error_mm", [-0.8, -0.33, -0.28, 0.0, 0.28, 0.33, 0.8])
def test_an_overexposed_backlight_never_turns_a_verdict_round(ask, overexposure, error_mm):
    image = picture(10, (disc(96, LEFT), 255 * overexposure))
    outcome = ask(image, [AT_LEFT], diameter_mm=4.8 - error_mm)
    right = Reason.OK if abs(error_mm) < 0.3 else Reason.WRONG_DIAMETER
    assert outcome.reason in ((right,) if error_mm in (-0.8, 0.0, 0.8) else (right, Reason.FRAME_SATURATED))
    assert outcome.detail


@pytest.mark.parametrize(("tolerance_mm", "reason"), [(0.3, Reason.UNCONVERGED), (2.5, Reason.OK)])
def test_a_vague_rim_passes_only_a_wide_tolerance(ask, tolerance_mm, reason):
    image = picture(150, (blurred(disc(200), 16), 100), (disc(90), 10))
    fields = {"diameter_mm": 10, "diameter_tolerance_mm": tolerance_mm, "max_uncertainty_mm": 0.2}
    assert ask(image, [detection("Cs", *CENTRE, 200)], **fields).reason is reason


def test_without_millimetres_every_request_is_invalid():
    assert referencer().inspect(ONE, recipe(), "any").reason is Reason.NO_CALIBRATION
