import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from cellctl.cli.app import app
from cellctl.cli.commands import evaluate_forming, train_forming  # noqa: F401
from cellctl.errors import UsageError
from cellctl.forming.network.classifier import Classifier
from cellctl.forming.reference import reference_bytes
from cellctl.forming.scan_files.native import write_scan
from tests.forming_net.plain_scans import Cup

pytest.importorskip("matplotlib")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, reference):
    folder = tmp_path_factory.mktemp("sorted")
    (folder / "cup.reference").write_bytes(reference_bytes(reference))
    rng = np.random.default_rng(4)
    for name, defects in ("Good", [None] * 3), ("defective", ["groove", "slanted"]):
        (folder / name).mkdir()
        for number, defect in enumerate(defects):
            write_scan(folder / name / f"{number}.scan", Cup().scan(rng, defect)[0])
    (folder / "Good" / "broken.ply").write_text("ply\n")
    return folder


def invoke(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)


def test_a_hybrid_model_is_trained_and_compared_with_the_shipped_one(folder, tmp_path):
    pytest.importorskip("keras")
    model, part = tmp_path / "models" / "hybrid.tflite", [folder, "--reference", folder / "cup.reference"]
    command = [sys.executable, "-m", "cellctl", "train", "forming", *part, "--out", model]
    run = subprocess.run([*command, "--steps", "4", "--lines", "1"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Set aside from the simulation" in run.stdout
    assert Classifier(model).version != Classifier().version

    result = invoke("evaluate", "forming", *part, "--model", model, "--json", "--plots", tmp_path)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(row["model"], row["parts"], row["count"], row["wrong"]) for row in rows] == [
        (name, parts, count, 0)
        for name in ("shipped", "hybrid")
        for parts, count in [("good", 3), ("defective", 2)]
    ]
    assert "broken.ply" in result.stderr
    assert all(cv2.imread(str(tmp_path / name)).std() > 10 for name in ("scores.png", "errors.png"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train forming {0} --out {1}/a.tflite", "needs the part's --reference"),
        ("train forming --reference {0}/cup.reference --way scans --out {1}/a.tflite", "needs a folder"),
        ("train forming {1} --reference {0}/cup.reference --out {1}/a.tflite", "neither a good/"),
        ("train forming {0} --way shapes --out {1}/a.tflite", "takes no folder"),
        ("train forming {0} --start {1}/b.tflite --out {1}/a.tflite", "b.weights.npz"),
        ("evaluate forming {0}", "either a folder and its --reference, or --shapes"),
    ],
)
def test_wrong_usage_says_what_is_needed(folder, tmp_path, words, cause):
    with pytest.raises(UsageError, match=cause):
        invoke(*words.format(folder, tmp_path).split())
