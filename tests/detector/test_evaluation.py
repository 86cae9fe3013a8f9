import json
import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from cellctl.referencing.detector.detection import Detection
from cellctl.referencing.quality_factor import centre_quality, diameter_quality
from cellctl.settings.element_class import ElementClass
from cellctl.training.detector.evaluation import Evaluation
from cellctl.training.detector.examples import Example, as_marks

# The paper's Table 2: for each error in mm, qc and then qd in percent, at 4, 6, 8, 10 and 12 mm.
TABLE_2 = {
    0.01: [99, 100, 100, 100, 100, 100, 100, 100, 100, 100],
    0.02: [99, 99, 99, 99, 100, 99, 99, 100, 100, 100],
    0.05: [96, 98, 98, 99, 99, 98, 98, 99, 99, 99],
    0.1: [93, 95, 96, 97, 98, 95, 97, 98, 98, 98],
    0.2: [86, 90, 93, 94, 95, 90, 94, 95, 96, 97],
    0.5: [69, 78, 83, 86, 88, 78, 85, 88, 90, 92],
    1: [47, 61, 69, 74, 78, 61, 72, 78, 82, 85],
    2: [22, 37, 47, 55, 61, 37, 51, 61, 67, 72],
    5: [2, 8, 15, 22, 29, 8, 19, 29, 37, 43],
}


@pytest.mark.parametrize(("error_mm", "percents"), TABLE_2.items())
def test_the_quality_factor_reproduces_the_papers_table(error_mm, percents):
    qualities = [
        q(error_mm, diameter) for q in (centre_quality, diameter_quality) for diameter in range(4, 13, 2)
    ]
    assert [round(100 * quality) for quality in qualities] == percents


def test_false_missed_and_confused_elements_are_counted():
    marks = as_marks([(0, 50, 50, 40), (1, 150, 50, 40), (7, 250, 50, 40)])
    candidates = [
        Detection(ElementClass.DRILL, 0.99, 54, 50, 40),
        Detection(ElementClass.DRILL, 0.9, 150, 50, 42),
        Detection(ElementClass.SCREW, 0.5, 250, 50, 40),
        Detection(ElementClass.RIVET, 0.8, 350, 50, 40),
    ]
    evaluation = Evaluation(0.7)
    evaluation.add(
        Example(np.zeros((100, 400), np.uint8), marks), SimpleNamespace(candidates=lambda _: candidates)
    )
    figures = evaluation.figures()
    counted = {
        (row, column) for row, counts in figures["confusion"].items() for column in counts if counts[column]
    }
    assert counted == {("D", "D"), ("Cs", "D"), ("S", "missed"), ("false", "R")}
    assert [figures[key] for key in ("false_rate", "missed_rate", "wrong_class_rate")] == [
        1 / 3,
        1 / 3,
        1 / 2,
    ]
    by_threshold = {row["threshold"]: row for row in figures["by_threshold"]}
    assert (by_threshold[0.4]["missed_rate"], by_threshold[0.85]["false_rate"]) == (0, 0)
    assert figures["quality"]["detector"]["q"] == pytest.approx((math.exp(-0.3) + math.exp(-0.1)) / 2)
    assert figures["quality"]["spoke"] == {"count": 0, "qc": None, "qd": None, "q": None}


def test_evaluate_gives_tables_and_plots(cellctl, labelled_photographs, tmp_path):
    (labelled_photographs / "3.txt").unlink()
    status, output, errors = cellctl(
        "evaluate", "detector", labelled_photographs, "--json", "--out", tmp_path / "r"
    )
    figures = json.loads(output)
    assert (status, figures["elements"], figures["missed_rate"], figures["false_rate"]) == (0, 6, 0, 0)
    assert "Leaving out 1 " in errors
    assert figures["quality"]["spoke"]["qc"] > max(0.99, figures["quality"]["detector"]["qc"])
    assert "6 elements in 3 images" in (tmp_path / "r" / "tables.md").read_text()
    for plot in ("confusion", "thresholds", "quality"):
        assert cv2.imread(str(tmp_path / "r" / f"{plot}.png")).std() > 5


def test_images_without_labels_are_refused(cellctl, photographs):
    status, _, errors = cellctl("evaluate", "detector", photographs)
    assert status == 1
    assert "cellctl label" in errors
