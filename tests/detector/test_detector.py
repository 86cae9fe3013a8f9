from dataclasses import replace

import cv2
import numpy as np
import pytest

from cellctl.errors import CellctlError
from cellctl.inference import SHIPPED_MODELS
from cellctl.referencing.detector.detection import SHIPPED_DETECTOR, Detection, Detector, select
from cellctl.referencing.detector.inputs import Pyramid, crop, rounding_axes
from cellctl.referencing.detector.proposals import Circle
from cellctl.referencing.elements import measure_elements
from cellctl.settings.element_class import ElementClass
from cellctl.training.detector.evaluation import match
from simulators.scenes.panels.render import LABELS, Element, render_panel


def count_right(detector, image, elements):
    found = measure_elements(image, detector)
    circles = [Circle(each.x_px, each.y_px, each.diameter_px) for each in found]
    truths = [Circle(element.x_px, element.y_px, element.diameter_px) for element in elements]
    return sum(
        index is not None
        and detection.element_class == elements[index].label
        and detection.diameter_px == pytest.approx(elements[index].diameter_px, rel=0.12)
        for detection, index in zip(found, match(circles, truths), strict=True)
    )


@pytest.mark.parametrize("label", LABELS)
def test_each_class_is_found_among_dirt(detector, label):
    rng = np.random.default_rng(11)
    elements = [Element(label, 110.2, 140.6, 120), Element(label, 290.7, 170.1, 80)]
    images = (render_panel(rng, 320, 400, elements, dirt_count=4) for _ in range(15))
    assert sum(count_right(detector, image, elements) for image in images) >= 25


@pytest.mark.parametrize("share", [0.03, 0.06, 0.12, 0.25, 0.5, 0.75, 0.96])
@pytest.mark.parametrize("shape", [(700, 701), (603, 1900)])
def test_elements_from_3_to_96_percent_of_the_height(detector, shape, share):
    rng = np.random.default_rng(12)
    elements = [Element("D", shape[1] * 0.5, shape[0] * 0.5, shape[0] * share)]
    images = (render_panel(rng, *shape, elements, surface="painted") for _ in range(4))
    assert sum(count_right(detector, image, elements) for image in images) >= 3


def test_dozens_in_a_tall_frame(detector):
    elements = [
        Element("D", 50 + 100 * column, 60 + 110 * row, 56) for column in range(6) for row in range(10)
    ]
    image = render_panel(np.random.default_rng(13), 1120, 600, elements, surface="brushed")
    assert count_right(detector, image, elements) >= 54


def test_few_of_300_spots_of_dirt_are_found(detector):
    rng = np.random.default_rng(14)
    images = (render_panel(rng, 400, 480, [], dirt_count=10) for _ in range(30))
    assert sum(len(detector.detect(image)) for image in images) <= 0.04 * 300


def test_sixteen_bits_and_strided_views_give_the_same(detector):
    image = render_panel(
        np.random.default_rng(15), 600, 800, [Element("Cs", 300, 310, 200)], surface="brushed"
    )
    (expected,) = detector.detect(image)
    for variant in (image.astype(np.uint16) * 257, np.asfortranarray(image)):
        (found,) = detector.detect(variant)
        assert found.element_class == expected.element_class
        assert found.circle == pytest.approx(expected.circle, abs=2)


@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (16, 5000), (5000, 16), (3000, 1), (289, 37)])
@pytest.mark.parametrize("grey", [0, 255])
def test_blank_images_of_any_shape_hold_nothing(detector, shape, grey):
    assert detector.detect(np.full(shape, grey, np.uint8)) == []


@pytest.mark.parametrize(
    "image", [np.zeros((9, 9, 3), np.uint8), np.zeros((9, 9)), np.zeros((0, 9), np.uint8)]
)
def test_other_arrays_are_refused(detector, image):
    with pytest.raises(ValueError, match="2-D uint8 or uint16"):
        detector.detect(image)


@pytest.mark.parametrize("diameter_px", [20, 150, 600])
def test_a_crop_is_centred_at_every_level(diameter_px):
    y, x = np.indices((1001, 1203))
    spot = 250 * np.exp(-((x - 611.3) ** 2 + (y - 480.6) ** 2) / (diameter_px / 4) ** 2)
    seen = crop(Pyramid(spot.round().astype(np.uint8)), 611.3, 480.6, np.eye(2) * diameter_px)
    assert [np.average(axis, weights=seen) for axis in np.indices(seen.shape)] == pytest.approx(
        [23.5] * 2, abs=0.03
    )


def test_a_bore_is_dropped_only_for_a_countersink_that_is_kept():
    bore = Detection(ElementClass.DRILL, 0.99, 100, 100, 50)
    countersink = Detection(ElementClass.COUNTERSINK, 0.8, 101, 100, 100)
    neighbour = Detection(ElementClass.DRILL, 0.95, 180, 100, 50)
    assert select([bore, countersink, neighbour], 0.7) == [neighbour, replace(countersink, hole=bore.circle)]
    assert select([bore, countersink, neighbour], 0.9) == [bore, neighbour]


def test_a_file_that_is_no_detector_is_named(tmp_path):
    (tmp_path / "notes.tflite").write_text("not a model at all")
    with pytest.raises(CellctlError, match=r"notes\.tflite: not a usable"):
        Detector(tmp_path / "notes.tflite")
    other = next(model for model in SHIPPED_MODELS.glob("*.tflite") if model != SHIPPED_DETECTOR)
    with pytest.raises(CellctlError, match="a model for another job"):
        Detector(other)


def test_the_card_is_the_shipped_models(detector):
    card = SHIPPED_DETECTOR.with_suffix(".md").read_text()
    assert detector.version in card
    assert "CC BY 4.0" in card


def test_unwanted_proposals_are_not_verified(detector):
    elements = [Element("D", 100, 150, 90), Element("D", 300, 150, 90)]
    image = render_panel(np.random.default_rng(16), 300, 400, elements, surface="painted")
    assert len(detector.detect(image)) == 2
    (found,) = detector.detect(image, wanted=lambda circle: circle.x_px > 200)
    assert found.x_px == pytest.approx(300, abs=5)


@pytest.mark.parametrize(("axes_px", "degrees"), [((16, 16), 0), ((20, 10), 0), ((20, 12), 35)])
def test_an_oval_is_rounder_along_its_rounding_axes(axes_px, degrees):
    oval = cv2.ellipse(np.full((48, 48), 150, np.uint8), (24, 24), axes_px, degrees, 0, 360, 20, cv2.FILLED)
    axes = rounding_axes(oval)
    places = np.linalg.inv(axes) @ np.array(np.nonzero(oval == 20)[::-1])
    narrow, wide = np.sqrt(np.linalg.eigvalsh(np.cov(places)))
    assert np.linalg.det(axes) == pytest.approx(1)
    assert wide / narrow == pytest.approx(1, abs=0.2)
