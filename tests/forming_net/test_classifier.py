import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from cellctl.errors import CellctlError
from cellctl.forming.comparing.comparator import Comparator
from cellctl.forming.network.classifier import SHIPPED_MODEL, Classifier
from cellctl.forming.network.inputs import INPUT_STEP, tile_maps, tile_pixels
from cellctl.settings.forming import Mask
from tests.forming_net.plain_scans import KINDS, Cup


@pytest.fixture(scope="module")
def classifier():
    return Classifier()


def test_good_parts_with_glare_and_spikes_score_low(classifier, comparator):
    rng = np.random.default_rng(1)
    for _ in range(8):
        opinion = classifier.classify(comparator.compare(Cup().scan(rng)[0]))
        assert not opinion.defective
        assert opinion.heat.max() < 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_the_smallest_defects_are_found_on_a_part_from_another_generator(classifier, comparator, kind):
    scan, place = Cup().scan(np.random.default_rng(2), kind)
    comparison = comparator.compare(scan)
    opinion = classifier.classify(comparison)
    assert opinion.score > 0.9
    if kind in ("groove", "gap", "dent", "wrinkle"):
        assert abs(complex(opinion.x_mm, opinion.y_mm) - place) < (15 if kind == "wrinkle" else 7)
        x_mm, y_mm = comparison.pose.to_part(place.real, place.imag)
        distance_mm = np.hypot(comparison.part.x_mm - x_mm, comparison.part.y_mm - y_mm)
        assert opinion.heat[distance_mm < 3].max() > 0.9
        assert opinion.heat[distance_mm > 40].max() < 0.5


def test_a_masked_defect_is_not_seen(classifier, reference, comparator):
    scan, place = Cup().scan(np.random.default_rng(3), "gap")
    x_mm, y_mm = comparator.compare(scan).pose.to_part(place.real, place.imag)
    masked = Comparator(reference, [Mask(x_mm=x_mm, y_mm=y_mm, radius_mm=5)])
    assert not classifier.classify(masked.compare(scan)).defective


def test_the_shipped_model_is_an_int8_squeezenet():
    interpreter = Interpreter(str(SHIPPED_MODEL))
    (view,) = interpreter.get_input_details()
    assert (list(view["shape"]), view["quantization"]) == ([1, 227, 227, 3], (INPUT_STEP, 0))
    assert {tensor["dtype"] for tensor in interpreter.get_tensor_details()} <= {np.int8, np.int32}
    operations = [operation["op_name"] for operation in interpreter._get_ops_details()]
    assert (operations.count("CONCATENATION"), operations.count("SOFTMAX")) == (8, 1)


def test_a_file_that_is_no_model_is_named(tmp_path):
    (tmp_path / "a.tflite").write_text("not a model")
    with pytest.raises(CellctlError, match=r"a\.tflite"):
        Classifier(tmp_path / "a.tflite")


def test_a_tile_keeps_a_ripple_a_tear_and_a_missing_point_apart():
    deviation_mm = np.array([[0.01, -0.08, 1.0, np.nan, 0]], np.float32)
    usually_missing = np.array([[0, 0.25, 0.5, 0.75, 1]], np.float32)
    back_mm, back_missing = tile_maps(tile_pixels(deviation_mm, usually_missing))
    np.testing.assert_allclose(back_mm, deviation_mm, rtol=0.05)
    np.testing.assert_allclose(back_missing, usually_missing)
