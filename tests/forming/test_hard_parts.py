"""Shapes and faults that are awkward for the judge, on scans from the second generator."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from cellctl.forming.height_map import HeightMap
from cellctl.forming.teaching.learning import teach
from cellctl.verdicts import Reason
from tests.forming.analytic_scenes import scan_of

CUP = {
    "a": 40,
    "b": 40,
    "power": 2,
    "depth": 20,
    "wall": 12,
    "flange": 10,
    "square_blank": False,
    "pip": 0,
    "rib": 0.3,
    "pitch": 0.3,
    "noise": 0.02,
    "most_lost": 0.5,
    "spike": 3,
    "rounded_edge": 0.01,
}


def taught(judge_with, scans):
    teaching = teach(scans)
    assert not [warning for warning in teaching.warnings if "belong" in warning]
    return judge_with(teaching.reference)


@pytest.fixture(scope="module")
def cup_judge(judge_with):
    rng = np.random.default_rng(0)
    return taught(judge_with, [scan_of(rng, CUP)[0] for _ in range(6)])


def cup(judge, seed):
    """A good scan, and each point's offset from the cup's axis."""
    scan, _ = scan_of(np.random.default_rng(seed), CUP)
    x_mm, y_mm = judge.judge(scan).evidence.geometry.relief.comparison.pose.to_scan(0, 0)
    return scan, *np.meshgrid(scan.x_mm - x_mm, scan.y_mm - y_mm), (x_mm, y_mm)


@pytest.mark.parametrize("changes", [{"pip": 0.25}, {"pip": 0.25, "power": 4}, {"b": 40.4}])
def test_a_slight_feature_fixes_the_angle_of_a_large_part(judge_with, changes):
    rng = np.random.default_rng(1)
    scans = [scan_of(rng, CUP | changes)[0] for _ in range(11)]
    judge = taught(judge_with, scans[:5])
    assert [judge.judge(scan).detail for scan in scans[5:]] == [""] * 6


@pytest.mark.parametrize(("tilt", "jitter_mm"), [((0.008, -0.006, 0), 0), ((0, 0, 0), 0.015)])
def test_points_that_drift_against_the_grid_make_no_cracks_and_hide_none(cup_judge, tilt, jitter_mm):
    for seed, reason in (1, Reason.OK), (2, Reason.OK), (3, Reason.CRACK), (4, Reason.CRACK):
        scan, dx, dy, _ = cup(cup_judge, seed)
        scan.z_mm[(abs(dx) < 3) & (abs(dy - 0.3 * dx) < 0.21) & (reason is Reason.CRACK)] = np.nan
        points = (
            np.stack([dx, dy, scan.z_mm], axis=-1).reshape(-1, 3) @ cv2.Rodrigues(np.array(tilt, float))[0]
        )
        points[:, :2] += np.random.default_rng(seed).normal(0, jitter_mm, (len(points), 2))
        assert cup_judge.judge(HeightMap.from_points(points)).reason is reason


def test_a_groove_is_found_on_a_wall_that_loses_half_its_points(cup_judge):
    for seed in range(4):
        scan, dx, dy, (x_mm, y_mm) = cup(cup_judge, seed)
        scan.z_mm[(abs(dx - 33.5 - 0.1 * dy) < 0.2) & (abs(dy) < 3)] -= 0.4
        found = cup_judge.judge(scan).defects[0]
        assert found.kind == "crack"
        assert (found.x_mm, found.y_mm) == pytest.approx((x_mm + 33.5, y_mm), abs=2)


def test_a_twist_of_the_flange_alone_is_distortion(cup_judge):
    scan, dx, dy, _ = cup(cup_judge, 5)
    radius_mm = np.hypot(dx, dy)
    scan.z_mm[:] += 1.2 * dx * dy / radius_mm**2 * np.clip((radius_mm - 40) / 10, 0, 1) ** 2
    assert cup_judge.judge(scan).defects[0].kind == "distortion"


@pytest.mark.parametrize("radius_mm", [1.6, 2.1])
def test_a_deep_narrow_dent_is_no_crack(cup_judge, radius_mm):
    scan, dx, dy, _ = cup(cup_judge, 6)
    scan.z_mm[:] -= 0.6 + 0.6 * np.cos(np.pi * np.minimum(np.hypot(dx, dy) / radius_mm, 1))
    assert [found.kind for found in cup_judge.judge(scan).defects] == ["anomaly"]


def test_a_stretch_of_wrinkles_is_placed_at_its_middle(cup_judge):
    scan, dx, dy, (x_mm, y_mm) = cup(cup_judge, 7)
    angle = np.arctan2(dy, dx)
    scan.z_mm[:] += (
        0.1 * np.sin(50 * angle) * (1 + angle / 4) * ((abs(angle) < 0.7) & (np.hypot(dx, dy) > 40))
    )
    found = cup_judge.judge(scan).defects[0]
    assert found.kind == "wrinkle"
    assert (found.x_mm, found.y_mm) == pytest.approx((x_mm + 45, y_mm), abs=6)


def test_a_band_without_points_across_the_part_is_invalid(cup_judge):
    scan, _, dy, _ = cup(cup_judge, 9)
    judgement = cup_judge.judge(replace(scan, z_mm=np.where(abs(dy) < 6, np.nan, scan.z_mm)))
    assert judgement.reason is Reason.TOO_FEW_POINTS


@pytest.mark.parametrize("changes", [{"rib": 0.75}, {"rounded_edge": 0.9}])
def test_high_ribs_and_a_rounded_edge_are_no_fault(judge_with, changes):
    rng = np.random.default_rng(2)
    scans = [scan_of(rng, CUP | changes)[0] for _ in range(6)]
    judge = taught(judge_with, scans[:1])
    assert [judge.judge(scan).detail for scan in scans[1:]] == [""] * 5
