import shutil

import numpy as np
import pytest

from cellctl.errors import CellctlError
from cellctl.forming.network.classifier import Classifier
from cellctl.training.forming import evaluation, sources
from cellctl.training.forming.ls_dyna import find_runs, read_formed_sheet
from tests.forming_net.lsdyna_runs import THICKNESS_MM, write_run

pytest.importorskip("lasso")


def height_at(sheet, x_mm, y_mm):
    return sheet.z_mm[np.abs(sheet.y_mm - y_mm).argmin(), np.abs(sheet.x_mm - x_mm).argmin()]


def test_the_blanks_last_state_is_seen_from_above_with_its_crack(tmp_path):
    sheet = read_formed_sheet(write_run(tmp_path / "run", cracked=True), None, 0.2)
    assert height_at(sheet, 0, -8) == pytest.approx(12 + THICKNESS_MM / 2, abs=0.01)
    assert height_at(sheet, 32, 0) == pytest.approx(THICKNESS_MM / 2, abs=0.01)
    floor = sheet.z_mm[np.ix_(np.abs(sheet.y_mm) < 15, np.abs(sheet.x_mm) < 10)]
    assert np.isnan(floor).sum() * 0.2**2 == pytest.approx(10, rel=0.15)
    assert np.isnan(height_at(sheet, 0, 5.5))


def test_a_simulated_crack_looks_defective_whichever_way_it_was_drawn(tmp_path, reference):
    write_run(tmp_path / "good" / "1", downwards=True)
    write_run(tmp_path / "defective" / "1", cracked=True, downwards=True)
    examples = sources.simulated_examples(sources.SortedFolder(tmp_path), reference, lines=1, seed=0)
    scores = {each.parts: each for each in evaluation.score({"shipped": Classifier()}, examples[-2:])}
    assert {parts: each.wrong for parts, each in scores.items()} == {"good": 0, "defective": 0}


def test_a_real_plate_that_faces_along_y(outside_data):
    sheet = read_formed_sheet(outside_data / "ls_dyna_plate" / "d3plot", None, 0.25)
    heights_mm = sheet.z_mm[np.isfinite(sheet.z_mm)]
    np.testing.assert_allclose(heights_mm, 2.93 / 2, atol=1e-3)
    assert len(heights_mm) * 0.25**2 == pytest.approx(1156.9, rel=0.01)


def test_a_run_without_its_states_is_refused(tmp_path, outside_data):
    shutil.copy(outside_data / "ls_dyna_plate" / "d3plot", tmp_path)
    with pytest.raises(CellctlError, match="d3plot01"):
        read_formed_sheet(tmp_path / "d3plot", None, 0.25)


def test_another_file_is_refused(tmp_path):
    (tmp_path / "d3plot").write_text("*KEYWORD\n" * 100)
    with pytest.raises(CellctlError, match="not a d3plot"):
        read_formed_sheet(tmp_path / "d3plot", None, 0.25)


def test_a_remeshed_run_is_read_from_its_last_mesh(tmp_path):
    for name in "d3plot", "d3plot01", "d3plotaa", "d3plotab", "d3plotab01", "b.d3plot", "b.d3plot01":
        (tmp_path / name).touch()
    assert [run.name for run in find_runs(tmp_path)] == ["b.d3plot", "d3plotab"]
