import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from cellctl.errors import CellctlError
from cellctl.forming.comparing.comparator import Comparator
from cellctl.forming.height_map import HeightMap
from cellctl.forming.reference import load_reference, reference_bytes
from cellctl.forming.teaching.learning import teach, teach_from_cad
from cellctl.verdicts import Reason, Verdict
from simulators.scenes.parts.defects import DEFECT_KINDS
from simulators.scenes.parts.scans import scan_empty_belt, scan_part
from simulators.scenes.parts.setups import Belt, Setup
from simulators.scenes.parts.shapes import Emboss, PartShape, Plan
from tests.forming import analytic_scenes

SETUP = Setup(pitch_mm=(0.3, 0.3), field_mm=(115, 115), any_angle=True)
ROUND = PartShape(Plan(26, 26), Plan(36, 36), depth_mm=14, wall_mm=7)
PIPPED = replace(ROUND, embosses=(Emboss(8, 3, Plan(3, 3), 0.4, 2),))
PIERCED = replace(ROUND, embosses=(Emboss(8, 3, Plan(3.5, 3.5), 0, 1),))


def scan_of(shape, seed, defect=None, setup=SETUP):
    return HeightMap(*scan_part(np.random.default_rng(seed), shape.nominal(), setup, defect, 1.5).grid)


def assert_tells_good_from_bad(judge, shape, setup=SETUP):
    kinds = [None, None, None, *DEFECT_KINDS]
    reasons = [judge.judge(scan_of(shape, 100 + seed, kind, setup)).reason for seed, kind in enumerate(kinds)]
    assert reasons == [Reason[(kind or "ok").upper()] for kind in kinds]


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        (ROUND, 1),
        (PIPPED, 6),
        (replace(ROUND, cup=Plan(26, 26.5), open_side_up=True), 3),
        (replace(ROUND, blank=Plan(35, 35, corner_mm=8)), 6),
    ],
)
def test_round_and_nearly_symmetric_parts_at_any_angle(judge_with, shape, count):
    reference = teach([scan_of(shape, seed) for seed in range(count)]).reference
    assert reference.scan_count == count
    assert_tells_good_from_bad(judge_with(reference), shape)


def test_a_round_cup_takes_its_angle_from_a_square_blank():
    shape = replace(ROUND, blank=Plan(35, 35, corner_mm=4))
    comparator = Comparator(teach([scan_of(shape, 0)]).reference)
    assert max(np.abs(comparator.compare(scan_of(shape, seed)).outline_mm).max() for seed in range(1, 9)) < 3


@pytest.mark.parametrize("seed", [1, 2])
def test_scans_from_another_generator(judge_with, seed):
    rng = np.random.default_rng(seed)
    design = analytic_scenes.random_design(rng) | {"pitch": 0.3, "wall": 7}
    judge = judge_with(teach([analytic_scenes.scan_of(rng, design)[0] for _ in range(7)]).reference)
    for kind in None, None, *DEFECT_KINDS:
        scan, place = analytic_scenes.scan_of(rng, design, kind)
        judgement = judge.judge(scan)
        assert judgement.reason is Reason[(kind or "ok").upper()]
        if kind in {"crack", "anomaly"}:
            assert (judgement.defects[0].x_mm, judgement.defects[0].y_mm) == pytest.approx(place, abs=2)


def test_a_cad_model_is_enough(judge_with):
    nominal = PIERCED.nominal()
    model = HeightMap(nominal.on_part() + 300, 1000, -40, nominal.pitch_mm, nominal.pitch_mm)
    judge = judge_with(teach_from_cad(model).reference)
    assert_tells_good_from_bad(judge, PIERCED)
    assert judge.judge(scan_of(ROUND, 0)).detail == "a hole is not pierced"


@pytest.mark.parametrize("belt", [Belt("square", 1.0), Belt(visible=False)])
def test_the_belt_seen_through_a_hole_is_not_judged_but_the_hole_is(judge_with, belt):
    setup = replace(SETUP, belt=belt)
    judge = judge_with(teach([scan_of(PIERCED, seed, setup=setup) for seed in range(5)]).reference)
    assert [judge.judge(scan_of(PIERCED, seed, setup=setup)).reason for seed in (10, 11, 12)] == [
        Reason.OK
    ] * 3
    assert judge.judge(scan_of(ROUND, 0, setup=setup)).reason.verdict is Verdict.FAIL


def test_scans_that_do_not_belong_are_named_and_left_out(judge_with):
    scans = {
        "other": scan_of(replace(ROUND, cup=Plan(20, 30)), 0),
        "dented": scan_of(ROUND, 1, "anomaly"),
        "shallow": scan_of(ROUND, 2, "incomplete"),
        "cracked": scan_of(ROUND, 3, "crack"),
        "empty": HeightMap(*scan_empty_belt(np.random.default_rng(0), SETUP).grid),
    }
    odd = set(scans)
    scans |= {f"good{seed}": scan_of(ROUND, seed) for seed in range(10, 22)}
    teaching = teach(list(scans.values()), list(scans))
    assert {warning.split()[0] for warning in teaching.warnings} == odd
    assert teaching.reference.scan_count == 12
    assert_tells_good_from_bad(judge_with(teaching.reference), ROUND)


@pytest.mark.parametrize(
    ("count", "dent_mm", "depth_mm"), [(4, 2, 13.35), (5, 0.3, 14), (6, 2, 13.35), (7, 2, 14), (15, 2, 13.35)]
)
def test_only_the_dented_scan_is_left_out_even_if_it_is_also_just_too_shallow(count, dent_mm, depth_mm):
    dented = replace(ROUND, depth_mm=depth_mm, embosses=(Emboss(8, 3, Plan(3, 3), -dent_mm, 2),))
    teaching = teach([*(scan_of(ROUND, seed) for seed in range(1, count)), scan_of(dented, 0)])
    assert teaching.reference.scan_count == count - 1
    assert teaching.warnings[0].startswith(f"scan {count} does not belong and was left out: a dent")


def test_nothing_is_taught_from_an_empty_belt_or_two_different_parts():
    empty = HeightMap(*scan_empty_belt(np.random.default_rng(0), SETUP).grid)
    for scans in [empty], [scan_of(ROUND, 0), scan_of(replace(ROUND, open_side_up=True), 0)]:
        with pytest.raises(CellctlError, match="one and the same part"):
            teach(scans)


def test_a_reference_comes_back_from_its_file(tmp_path):
    taught = teach([scan_of(PIERCED, 0)]).reference
    path = tmp_path / "part.reference"
    path.write_bytes(reference_bytes(taught))
    loaded = load_reference(path)
    np.testing.assert_allclose(loaded.nominal.z_mm, taught.nominal.z_mm, atol=0.0011)
    np.testing.assert_allclose(loaded.edge_mm, taught.edge_mm, atol=0.011)
    np.testing.assert_array_equal(loaded.openings, taught.openings)
    assert (loaded.limits, loaded.scan_count) == (taught.limits, 1)
    assert reference_bytes(loaded) == path.read_bytes()


def test_newer_damaged_and_foreign_files_are_refused_by_name(tmp_path, example_reference_path):
    newer = io.BytesIO()
    with zipfile.ZipFile(newer, "w") as archive:
        archive.writestr("reference.json", json.dumps({"format": "cellctl part reference", "version": 2}))
    whole = example_reference_path.read_bytes()
    path = tmp_path / "bad.reference"
    for content, words in [
        (newer.getvalue(), "format 2 is newer"),
        (whole[:5000], "damaged"),
        (whole[:5000] + bytes(100) + whole[5100:], "damaged"),
        (b"", "not a reference"),
    ]:
        path.write_bytes(content)
        with pytest.raises(CellctlError, match=f"bad.reference: .*{words}"):
            load_reference(path)
