import numpy as np
import pytest

from cellctl.forming.network.classifier import CELL_PX, FIRST_CELL_PX
from cellctl.forming.network.inputs import tile_pixels
from cellctl.training.forming.batches import Pool, next_batch
from cellctl.training.forming.evaluation import median_bounds, wilson_bounds
from cellctl.training.forming.examples import CLEAN, DOUBTFUL, Example


def blank_example(kind):
    zeros = np.zeros((227, 227), np.float32)
    marks = np.full((3, 57, 57), CLEAN if kind == "good" else DOUBTFUL, np.uint8)
    return Example(kind, np.stack([tile_pixels(zeros, zeros)] * 3), marks)


def cells_on_defects(pools, shares):
    """The pixels round each cell that a batch says is on a defect."""
    rng = np.random.default_rng(0)
    for _ in range(6):
        for pixels, targets in zip(*next_batch(rng, pools, shares), strict=True):
            for row, column in np.argwhere(targets[..., 2]) * CELL_PX + FIRST_CELL_PX:
                yield pixels[max(row - 14, 0) : row + 15, max(column - 14, 0) : column + 15]


def test_targets_follow_a_painted_defect_through_crops_and_turns():
    windows = list(cells_on_defects([Pool([blank_example("good")], painted=True)], [1.0]))
    assert len(windows) > 100
    assert np.mean([np.abs(window[..., :2]).max() > 20 for window in windows]) > 0.98


def test_an_unknown_defect_is_taken_to_be_where_the_evidence_is_strongest():
    example = blank_example("defective")
    example.views[2, 167:180, 39:52, 0] = 100
    pool = Pool([blank_example("good"), example], painted=False)
    pool.review(
        lambda views: views[:, FIRST_CELL_PX:-8:CELL_PX, FIRST_CELL_PX:-8:CELL_PX, 0].astype(np.float32)
    )
    windows = list(cells_on_defects([pool], [1.0]))
    assert len(windows) > 30
    assert all(window[..., 0].max() == 100 for window in windows)


def test_each_source_gets_its_share_of_a_batch():
    marked = blank_example("good")
    marked.views[:] = 1
    pools = [Pool([marked], painted=False), Pool([blank_example("good")], painted=False)]
    rng = np.random.default_rng(0)
    corners = np.concatenate([next_batch(rng, pools, [0.2, 0.8])[0][:, 0, 0, 0] for _ in range(40)])
    assert corners.mean() == pytest.approx(0.2, abs=0.03)


def test_bounds_agree_with_the_textbooks():
    assert wilson_bounds(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_bounds(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert median_bounds(np.arange(1, 101) / 100) == (0.40, 0.61)
    assert median_bounds(np.array([0.3, 0.4])) == (0, 1)
