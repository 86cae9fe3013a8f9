import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from simulators.scenes.parts.__main__ import write_ply
from simulators.scenes.parts.scans import scan_empty_belt, scan_part
from simulators.scenes.parts.shapes import Emboss, Plan
from tests.forming.test_teaching import ROUND, SETUP

HANDED = replace(ROUND, embosses=(Emboss(9, 0, Plan(5, 5), 1, 4), Emboss(0, 10, Plan(4, 4), -1, 4)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("scans"), np.random.default_rng(0)
    for name in "teach/1", "teach/2", "judge/good":
        write_ply(folder / f"{name}.ply", scan_part(rng, HANDED.nominal(), SETUP))
    write_ply(folder / "judge/shallow.ply", scan_part(rng, HANDED.nominal(), SETUP, "incomplete", 2))
    write_ply(folder / "judge/empty.ply", scan_empty_belt(rng, SETUP))
    return folder


def test_teach_then_judge(cellctl, folder, tmp_path):
    reference, picture, heat = tmp_path / "new" / "cup.reference", tmp_path / "cup.png", tmp_path / "heat"
    status, out, err = cellctl("teach", folder / "teach", "--out", reference, "--picture", picture)
    assert (status, "2 of 2 scans" in out, "tolerances are defaults" in err) == (0, True, True)
    broken = tmp_path / "broken.ply"
    broken.write_text("ply")
    status, out, err = cellctl(
        "judge", broken, folder / "judge", "--reference", reference, "--heatmap", heat, "--json"
    )
    assert (status, "broken.ply" in err) == (1, True)
    empty, good, shallow = (json.loads(line, parse_constant=pytest.fail) for line in out.splitlines())
    assert [row["verdict"] for row in (empty, good, shallow)] == ["invalid", "pass", "fail"]
    assert (empty["score"], good["defects"], shallow["defects"][0]["kind"]) == (None, [], "incomplete")
    assert {"file", "ms", "score"} <= good.keys()
    assert {"x_mm", "y_mm"} <= shallow["defects"][0].keys()
    assert good["depth_mm"] - shallow["depth_mm"] == pytest.approx(1.6, abs=0.25)
    for drawn in picture, heat / "empty.png", heat / "good.png", heat / "shallow.png":
        assert cv2.imread(drawn).shape[0] > 600


def test_a_mesh_teaches_its_own_hand_only(cellctl, folder, tmp_path):
    nominal = HANDED.nominal()
    z_mm = nominal.on_part()[::4, ::4]
    rows, columns = np.indices(z_mm.shape) * 4 * nominal.pitch_mm
    grid = np.stack([columns, rows, z_mm], axis=-1)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2).reshape(-1, 4, 3)
    corners = quads[np.isfinite(quads).all(axis=(1, 2))].reshape(-1, 3)
    faces = "".join(f"f {n} {n + 1} {n + 2} {n + 3}\n" for n in range(1, len(corners), 4))
    mesh, reference = tmp_path / "cup.obj", tmp_path / "cup.reference"
    mesh.write_text("".join(f"v {x} {y} {z}\n" for x, y, z in corners) + faces)
    for options, verdict in ([], "pass"), (["--mirror"], "fail"):
        assert cellctl("teach", mesh, "--out", reference, *options)[0] == 0
        assert f": {verdict} in" in cellctl("judge", folder / "judge/good.ply", "--reference", reference)[1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--limit", "deep=1"], "depth_mm"),
        (["--limit", "depth_mm=-1"], "--limit depth_mm"),
        (["--mask", "1,2"], "X,Y,RADIUS"),
        (["--mask", "1,2,x"], "--mask radius_mm"),
    ],
)
def test_wrong_options_are_usage_errors(cellctl, folder, example_reference_path, options, words):
    status, _, err = cellctl("judge", folder / "judge", "--reference", example_reference_path, *options)
    assert (status, words in err) == (2, True)


def test_teach_never_writes_over_a_scan(cellctl, folder):
    assert cellctl("teach", folder / "teach", "--out", folder / "teach/1.ply")[0] == 2
