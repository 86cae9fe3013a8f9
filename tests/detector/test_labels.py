import json
import re
import shutil
from pathlib import Path

import pytest

from cellctl.errors import CellctlError
from cellctl.referencing.detector.proposals import Circle
from cellctl.settings.element_class import ElementClass
from cellctl.training.detector.labels import label_file, read_labels, write_labels

SHAPE = (300, 400)


@pytest.mark.parametrize(
    "content",
    [
        b"1 0.25 0.5 0.225 0.3",
        b"\xef\xbb\xbf1 0.25 0.5 0.225 0.3\r\n\r\n",
        b"\n 1.0\t2.5e-1  .5 0.225 0.3 0.93 \r",
    ],
)
def test_a_box_is_read_as_its_circle(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    assert read_labels(tmp_path / "a.txt", SHAPE) == [("Cs", pytest.approx((99.5, 149.5, 90)))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels/classes.txt", "screw\r\nCS\r\n"),
        ("data.yaml", "nc: 2\nnames: ['S', 'Cs']"),
        ("data.yaml", "names:\n  1: countersink\n  0: s\n"),
    ],
)
def test_a_tools_own_order_of_classes_is_followed(tmp_path, name, content):
    (tmp_path / "labels").mkdir()
    (tmp_path / name).write_text(content)
    file = label_file(tmp_path / "images" / "a.b.jpg")
    assert file == tmp_path / "labels" / "a.b.txt"
    write_labels(file, [(ElementClass.SCREW, Circle(99.5, 149.5, 90))], SHAPE)
    assert file.read_text() == "0 0.250000 0.500000 0.225000 0.300000\n"
    assert read_labels(file, SHAPE)[0][0] is ElementClass.SCREW


@pytest.mark.parametrize("circle", [(10, 150, 80), (390, 150, 80), (200, 5, 80), (200, 280, 80)])
def test_a_circle_cut_by_the_frame_survives(tmp_path, circle):
    write_labels(tmp_path / "a.txt", [(ElementClass.DRILL, Circle(*circle))], SHAPE)
    assert read_labels(tmp_path / "a.txt", SHAPE) == [("D", pytest.approx(circle, abs=0.01))]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0,25 0,5 0,2 0,3", "five numbers"),
        ("0 0.1 0.1 0.2 0.1 0.2 0.2 0.1 0.2", "five numbers"),
        ("8 0.5 0.5 0.1 0.1", "class 8 is not among 0 to 7"),
        ("0 100 150 90 90", "fractions of the image"),
        ("0 nan 0.5 0.1 0.1", "fractions of the image"),
        ("0 0.5 0.5 0 0.1", "fractions of the image"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.txt").write_text(f"0 0.5 0.5 0.1 0.1\n{line}\n")
    with pytest.raises(CellctlError, match=rf"a\.txt:2: .*{re.escape(cause)}"):
        read_labels(tmp_path / "a.txt", SHAPE)


def test_label_proposes_measured_circles_and_keeps_corrections(cellctl, photographs):
    (photographs / "0.txt").write_text("corrected")
    (photographs / "broken.png").write_text("no image")
    status, _, errors = cellctl("label", photographs)
    assert status == 1
    assert "broken.png" in errors
    assert (photographs / "0.txt").read_text() == "corrected"
    assert (photographs / "classes.txt").read_text().split() == ["D", "Cs", "R", "PR", "F1", "F2", "Hx", "S"]
    labels = dict(read_labels(photographs / "1.txt", SHAPE))
    assert labels.keys() == {"D", "S"}
    assert labels["D"] == pytest.approx((99.5, 149.5, 90), abs=0.3)


def test_corrections_exported_elsewhere_are_not_passed_over(tmp_path):
    for folder in "images", "labels":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text("0 0.5 0.5 0.1 0.1")
    assert label_file(tmp_path / "images" / "a.png") == tmp_path / "images" / "a.txt"
    (tmp_path / "labels" / "a.txt").write_text("1 0.5 0.5 0.1 0.1")
    with pytest.raises(CellctlError, match=r"two label files that differ, .*images/a.txt and .*labels/a.txt"):
        label_file(tmp_path / "images" / "a.png")


@pytest.mark.parametrize("other", ["names: [drill, CS, R]", "names: [cat, dog]", "for: another program"])
def test_lists_of_classes_must_agree(tmp_path, other):
    (tmp_path / "classes.txt").write_text("D\nCs\n")
    (tmp_path / "a.txt").write_text("1 0.5 0.5 0.1 0.1")
    (tmp_path / "data.yaml").write_text(other)
    assert read_labels(tmp_path / "a.txt", SHAPE)[0][0] == "Cs"
    (tmp_path / "data.yaml").write_text("names: [Cs, D]")
    with pytest.raises(CellctlError, match=r"classes.txt and .*data.yaml number the classes differently"):
        read_labels(tmp_path / "a.txt", SHAPE)


def test_two_images_cannot_be_scored_against_one_label_file(cellctl, labelled_photographs):
    shutil.copy(labelled_photographs / "0.png", labelled_photographs / "1.jpg")
    status, output, errors = cellctl("evaluate", "detector", labelled_photographs)
    assert (status, output) == (1, "")
    assert "would share" in errors


def test_a_damaged_image_is_named_and_the_rest_are_scored(cellctl, labelled_photographs):
    (labelled_photographs / "1.png").write_text("no image")
    status, output, errors = cellctl("evaluate", "detector", labelled_photographs, "--json")
    assert (status, json.loads(output)["images"]) == (1, 3)
    assert "1.png" in errors


def test_label_writes_nothing_if_two_images_would_share_a_file(cellctl, photographs):
    shutil.copy(photographs / "0.png", photographs / "1.bmp")
    status, _, errors = cellctl("label", photographs)
    assert (status, list(photographs.glob("*.txt"))) == (1, [])
    assert "would share" in errors


def test_a_path_that_leads_out_of_a_folder_leaves_its_classes_behind(tmp_path, monkeypatch):
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
    (tmp_path / "one/classes.txt").write_text("S\nD")
    (tmp_path / "two/a.txt").write_text("0 0.5 0.5 0.1 0.1")
    monkeypatch.chdir(tmp_path / "one")
    assert read_labels(Path("../two/a.txt"), SHAPE)[0][0] == "D"


def test_an_image_that_is_named_twice_counts_once(cellctl, labelled_photographs, monkeypatch):
    monkeypatch.chdir(labelled_photographs)
    _, output, _ = cellctl("evaluate", "detector", labelled_photographs, "0.png", "--json")
    assert json.loads(output)["images"] == 4
