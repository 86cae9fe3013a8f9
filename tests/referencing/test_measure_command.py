import json

import cv2
import numpy as np
import pytest

from cellctl.errors import UsageError
from cellctl.referencing.images import write_png
from tests.referencing.helpers import CENTRE, cellctl, disc, picture

HOLE = picture(140, (disc(200), 10))


@pytest.fixture
def hole(tmp_path):
    write_png(tmp_path / "hole.png", HOLE)
    return tmp_path / "hole.png"


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_json_gives_pixels_and_millimetres(hole):
    (line,) = lines(cellctl("measure", hole, "--mm-per-px", 0.02, "--json"))
    (element,) = line["elements"]
    assert (line["file"], element["class"], element["status"]) == (str(hole), "D", "measured")
    assert line["ms"] > 0
    assert element["score"] >= 0.7
    assert [element[key] for key in ("x_px", "y_px", "diameter_px")] == pytest.approx(
        [*CENTRE, 200], abs=0.05
    )
    assert [element[key] for key in ("x_mm", "y_mm", "diameter_mm")] == pytest.approx(
        [0.016, -0.178, 4], abs=0.001
    )


def test_near_needs_no_detector(hole):
    result = cellctl(
        "measure", hole, "--near", "190,200,210", "--model", "absent.tflite", "--mm-per-px", 0.02
    )
    assert "4.000 mm  measured" in result.stdout


def test_a_bad_file_is_reported_and_the_rest_are_measured(tmp_path, hole):
    (tmp_path / "broken.png").write_text("no image")
    result = cellctl("measure", tmp_path, tmp_path / "absent.png", "--near", "190,200,210", "--json")
    assert result.exit_code == 1
    assert [line["file"] for line in lines(result)] == [str(hole)]
    assert "broken.png" in result.stderr
    assert "absent.png" in result.stderr


def test_overlays_overwrite_neither_the_images_nor_each_other(tmp_path, hole):
    cv2.imwrite(str(tmp_path / "hole.bmp"), HOLE)
    assert cellctl("measure", tmp_path, "--near", "190,200,210", "--overlay", tmp_path).exit_code == 0
    assert np.array_equal(cv2.imread(str(hole), cv2.IMREAD_UNCHANGED), HOLE)
    for name in ("hole-2.png", "hole-3.png"):
        blue, green, _ = cv2.imread(str(tmp_path / name))[191, 300].astype(int)
        assert green > blue + 50


@pytest.mark.parametrize(
    "options",
    [
        ("--near", "1,2"),
        ("--near", "1,2,nan"),
        ("--near", "1,2,0"),
        ("--mm-per-px", "0"),
        ("--threshold", "70"),
    ],
)
def test_wrong_options_are_named(hole, options):
    error = cellctl("measure", hole, *options).exception
    assert isinstance(error, UsageError)
    assert options[0] in str(error)


def test_an_overlay_spares_an_original_that_was_not_named(tmp_path, hole):
    cv2.imwrite(str(tmp_path / "hole.tif"), HOLE)
    cellctl("measure", tmp_path / "hole.tif", "--near", "190,200,210", "--overlay", tmp_path)
    assert np.array_equal(cv2.imread(str(hole), cv2.IMREAD_UNCHANGED), HOLE)
    assert (tmp_path / "hole-2.png").exists()


def test_a_folder_is_read_in_order_of_number_and_without_its_overlays(tmp_path):
    names = ["hole2.png", "hole10.png"]
    for name in names:
        write_png(tmp_path / name, HOLE)
    for _ in range(2):
        result = cellctl(
            "measure", tmp_path, "--near", "190,200,210", "--json", "--overlay", tmp_path / "out"
        )
        assert [line["file"] for line in lines(result)] == [str(tmp_path / name) for name in names]
