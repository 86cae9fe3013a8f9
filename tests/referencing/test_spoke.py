import math
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellctl.referencing.elements import Status, measure_detection, measure_detections, measure_near
from cellctl.referencing.spoke.edges import _strongest_peaks
from simulators.scenes.panels.render import LABELS, Element, render_panel
from tests.referencing.helpers import CENTRE, detection, disc, picture


def measure(image, label, diameter_px, centre=CENTRE):
    """From a start that is 8 % of the diameter off in place, and 10 % in size."""
    x, y = np.add(centre, np.multiply(diameter_px, (0.064, -0.048)))
    return measure_detection(image, detection(label, x, y, 1.1 * diameter_px))


def assert_measured(element, diameter_px, centre_error_px=0.05, diameter_error_px=0.2):
    assert element.status is Status.MEASURED
    assert math.dist((element.x_px, element.y_px), CENTRE) < centre_error_px
    assert element.diameter_px == pytest.approx(diameter_px, abs=diameter_error_px)


@settings(max_examples=40)
@given(shift=st.floats(0, 0.1), direction=st.floats(0, 7), size=st.floats(0.85, 1.15), backlit=st.booleans())
def test_any_rough_start_gives_the_same_hole(shift, direction, size, backlit):
    image = picture(10, (disc(200), 250)) if backlit else picture(140, (disc(200), 20))
    x, y = CENTRE[0] + 200 * shift * math.cos(direction), CENTRE[1] + 200 * shift * math.sin(direction)
    assert_measured(measure_detection(image, detection("D", x, y, 200 * size)), 200, 0.02, 0.05)


@pytest.mark.parametrize("diameter_px", [14, 40, 300])
def test_small_and_large_holes(diameter_px):
    assert_measured(measure(picture(140, (disc(diameter_px), 20)), "D", diameter_px), diameter_px, 0.05, 0.3)


def test_six_chips_on_the_rim_do_not_move_the_centre():
    errors = []
    for seed in range(100, 112):
        hole = Element("D", 330.3, 329.6, 450.0)
        image = render_panel(
            np.random.default_rng(seed),
            660,
            660,
            [hole],
            surface="brushed",
            rim_chips=6,
            blur_px=1.3,
            noise_grey=3,
        )
        element = measure(image, "D", 450, (330.3, 329.6))
        errors.append(math.dist((element.x_px, element.y_px), (330.3, 329.6)))
    assert np.mean(errors) < 0.02


def test_a_clean_hole_of_any_form_is_always_measured():
    for seed in range(2000, 2060):
        image = render_panel(np.random.default_rng(seed), 400, 400, [Element("D", *CENTRE, 260.0)])
        assert_measured(measure(image, "D", 260), 260, 0.25, 5)


@pytest.mark.parametrize("label", LABELS)
def test_every_class_on_rendered_panels(label):
    images = (
        render_panel(np.random.default_rng(seed), 400, 400, [Element(label, *CENTRE, 200.0)])
        for seed in range(1000, 1012)
    )
    measured = [element for image in images if (element := measure(image, label, 200)).rim]
    assert len(measured) >= 9
    assert np.median([math.dist((e.x_px, e.y_px), CENTRE) for e in measured]) < 0.15
    assert np.median([abs(e.diameter_px - 200) for e in measured]) < 2


def test_a_countersink_gives_its_rim_its_bore_and_their_offset():
    image = picture(140, (disc(240), 115), (disc(130, (CENTRE[0] + 3, CENTRE[1])), 10))
    element = measure(image, "Cs", 240)
    assert_measured(element, 240, 0.1)
    figures = element.figures()
    assert (figures["bore_diameter_px"], figures["bore_offset_px"]) == pytest.approx((130, 3), abs=0.1)


def test_a_rim_that_is_bright_on_one_side_and_dark_on_the_other():
    cone = 130 + 90 * np.cos(np.arctan2(*(np.indices((400, 400)) - 195.0)))
    assert_measured(measure(picture(130, (disc(240), cone), (disc(130), 10)), "Cs", 240), 240, 0.1)


def test_a_knurled_barrel_is_measured_over_its_teeth():
    teeth = 130 + 70 * np.sin(
        22 * np.arctan2(*(np.indices((400, 400)) - np.array(CENTRE[::-1])[:, None, None]))
    )
    image = picture(130, (disc(260), teeth), (disc(215), 60), (disc(90), 200))
    assert_measured(measure_detection(image, detection("F1", *CENTRE, 235)), 260, 0.1, 1)


@pytest.mark.parametrize("shadow_px", [4, 8, 14])
def test_a_head_as_dark_as_its_shadow_shows_the_doubt(shadow_px):
    shadow = disc(220, (CENTRE[0] + shadow_px, CENTRE[1]))
    element = measure(picture(160, (shadow, 15), (disc(220), 15)), "PR", 220)
    assert math.dist((element.x_px, element.y_px), CENTRE) < 2 * element.rim.uncertainty_px


def test_a_rivets_diameter_is_the_outer_side_of_its_gap():
    assert_measured(measure(picture(90, (disc(240), 40), (disc(228), 220)), "R", 240), 240)


def test_a_gap_as_dark_as_a_woven_panel_ends_where_the_weave_begins():
    rows, columns = np.indices((400, 400)) // 37
    weave = 35 + 30 * ((rows + columns) % 2)
    assert_measured(measure(picture(weave, (disc(240), 50), (disc(230), 200)), "R", 240), 240, 0.05, 2)


def test_a_faint_mark_round_a_hole_is_not_its_edge():
    image = picture(140, (disc(225), 130), (disc(200), 20))
    assert_measured(measure_detection(image, detection("D", *CENTRE, 204)), 200)


def test_a_cast_shadow_is_not_part_of_the_head():
    shadow = disc(220, (CENTRE[0] + 7, CENTRE[1] + 4))
    assert_measured(measure(picture(190, (shadow, 20), (disc(220), 80)), "PR", 220), 220, 0.3, 0.6)


@pytest.mark.parametrize("chamfered", [False, True])
@pytest.mark.parametrize("angle", [0.0, 0.4, 0.9])
def test_a_hexagon_is_measured_across_its_corners(chamfered, angle):
    image = picture(120, (disc(260, sides=6, angle=angle), 90), (disc(215) * chamfered, 220))
    assert_measured(measure(image, "Hx", 260), 260, 0.1, 0.5)


def test_a_disc_is_no_hexagon():
    assert measure(picture(120, (disc(240), 220)), "Hx", 260).status is Status.UNCONVERGED


@pytest.mark.parametrize("tilt_deg", [10, 30, 50])
def test_an_oblique_view_gives_the_major_axis_and_the_tilt(tilt_deg):
    ratio = math.cos(math.radians(tilt_deg))
    element = measure(picture(140, (disc(240, axis_ratio=ratio, angle=0.5), 20)), "D", 240 * math.sqrt(ratio))
    assert_measured(element, 240)
    assert element.outline.tilt_deg == pytest.approx(tilt_deg, abs=0.3)


@pytest.mark.parametrize("sigma_px", [2, 5])
def test_blur_is_measured(sigma_px):
    image = picture(140, (cv2.GaussianBlur(disc(200), (0, 0), sigma_px), 20))
    assert measure(image, "D", 200).rim.blur_px == pytest.approx(math.hypot(sigma_px, 1), rel=0.15)


@pytest.mark.parametrize("surface", ["brushed", "painted", "carbon", "rough"])
def test_bare_texture_confirms_no_detection(surface):
    image = render_panel(np.random.default_rng(500), 400, 400, [], surface=surface)
    assert [(label, size) for label in LABELS for size in (30, 200) if measure(image, label, size).rim] == []


@pytest.mark.parametrize(
    "coverage",
    [disc(220, sides=4), disc(200) * (np.arange(400) < 170), np.zeros((400, 400))],
    ids=["square", "arc", "nothing"],
)
def test_other_shapes_are_not_holes(coverage):
    assert measure(picture(140, (coverage, 20)), "D", 200).status is Status.UNCONVERGED


@pytest.mark.parametrize(
    ("x_px", "status"), [(104, Status.MEASURED), (95, Status.CLIPPED), (10, Status.CLIPPED)]
)
def test_an_element_across_the_border_is_clipped(x_px, status):
    assert measure(picture(140, (disc(200, (x_px, 200)), 20)), "D", 200, (x_px, 200)).status is status


@pytest.mark.parametrize(("near_px", "diameter_px"), [(195, 200), (208, 200), (216, 224), (235, 224)])
def test_near_takes_the_nearest_of_two_edges(near_px, diameter_px):
    image = picture(240, (disc(224), 10), (disc(200), 150))
    assert_measured(measure_near(image, 205, 185, near_px), diameter_px)


def test_two_detections_of_one_hole_give_one_element():
    found = [detection("D", 195, 190, 190, 0.8), detection("D", 210, 195, 210, 0.95)]
    assert [e.score for e in measure_detections(picture(140, (disc(200), 20)), found)] == [0.95]


@given(
    label=st.sampled_from(LABELS),
    side=st.sampled_from([2, 17, 90]),
    x=st.floats(-300, 300),
    diameter=st.floats(2, 3000),
)
def test_no_start_reads_outside_the_image_or_gives_nan(label, side, x, diameter):
    image = np.random.default_rng(side).integers(0, 256, (side, 70), np.uint8)
    element = measure_detection(image, detection(label, x, 30, diameter))
    assert np.isfinite(element.outline[:5]).all()


def test_nothing_is_left_to_compile_after_loading(pytestconfig):
    command = [sys.executable, "-m", "tests.referencing.late_kernels"]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True) == ""


@pytest.mark.parametrize(("corners_grey", "label", "diameter_px"), [(120, "Hx", 240), (140, "R", 196)])
def test_faint_corners_make_a_hexagon_of_a_round_head(corners_grey, label, diameter_px):
    image = picture(140, (disc(240, sides=6), corners_grey), (disc(196), 220))
    element = measure_detection(image, replace(detection("R", *CENTRE, 205), possible_classes={"Hx"}))
    assert element.element_class == label
    assert element.diameter_px == pytest.approx(diameter_px, abs=1)


@pytest.mark.parametrize(("lobes", "score", "count"), [(7, 0.8, 1), (7, 0.99, 2), (0, 0.8, 2)])
def test_a_doubtful_ragged_spot_beside_an_exact_hole_is_dirt(lobes, score, count):
    image = picture(140, (disc(200), 10), (disc(60, (60, 330), sides=lobes), 20))
    found = measure_detections(image, [detection("D", *CENTRE, 200, 1.0), detection("D", 60, 330, 58, score)])
    assert sum(not element.may_be_dirt for element in found) == count


@pytest.mark.parametrize("diameter_px", [20, 30, 50])
def test_a_small_round_head_is_never_made_a_hexagon(diameter_px):
    doubtful = replace(detection("R", *CENTRE, diameter_px), possible_classes={"Hx"})
    assert measure_detection(picture(140, (disc(diameter_px), 220)), doubtful).element_class == "R"


@pytest.mark.parametrize("dtype", [">u2", "int16", "float32"])
def test_pixels_of_another_type_are_refused(dtype):
    with pytest.raises(ValueError, match="uint8 or uint16"):
        measure_near(np.zeros((64, 64), dtype), 32, 32, 20)


def test_a_peak_that_is_flat_to_the_last_bit_stays_at_its_sample():
    slopes = np.zeros((16, 64), np.float32)
    slopes[7:10] = np.random.default_rng(0).uniform(0.01, 2, 64)
    slopes[7] = np.nextafter(slopes[7], np.float32(0))
    places = _strongest_peaks(slopes, 0.1, 0.0, 0.0, np.ones((2, 64)), 0.0, 1)[0, 0, 0]
    assert np.abs(places - 8).max() <= 0.5
