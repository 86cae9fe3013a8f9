import json
import shutil

import cv2
import numpy as np
import pytest

from cellctl.errors import CellctlError, UsageError
from cellctl.referencing.detector.detection import CORRECTION_UNIT, SHIPPED_DETECTOR, Detector
from cellctl.referencing.detector.inputs import CROP_DIAMETERS, CROP_PX
from cellctl.referencing.detector.proposals import Circle
from cellctl.training import extras
from cellctl.training.checkpoints import load_variables
from cellctl.training.detector import batches, public_photographs
from cellctl.training.detector.batches import Source, with_false_proposals
from cellctl.training.detector.examples import OTHER, Example, as_marks
from cellctl.training.detector.plan import make_plan
from cellctl.training.detector.resuming import checkpoint_folder


def test_fine_tuning_writes_a_working_model_and_its_card(cellctl, labelled_photographs, tmp_path, detector):
    model = tmp_path / "new" / "line.tflite"
    status, _, progress = cellctl("train", "detector", labelled_photographs, "--out", model, "--steps", 3)
    assert status == 0
    assert "Training the verifier: 3 of 3" in progress
    assert sorted(file.name for file in model.parent.iterdir()) == [
        "line.md",
        "line.tflite",
        "line.weights.npz",
    ]
    own, earlier = model.with_suffix(".md").read_text().split("### Before that", 1)
    assert "4 of the user's images, with 4 D, 4 S" in own
    assert "CC BY 4.0" in earlier
    tuned = Detector(model)
    assert tuned.version != detector.version
    image = cv2.imread(str(labelled_photographs / "1.png"), cv2.IMREAD_GRAYSCALE)
    assert sorted(found.element_class for found in tuned.detect(image)) == ["D", "S"]


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    import keras

    from cellctl.training import fitting
    from cellctl.training.muon import Muon

    monkeypatch.setattr(fitting, "_CHECKPOINT_EVERY_S", -1)

    def run(name, stop_at=None):
        keras.utils.set_random_seed(0)
        network, losses = keras.Sequential([keras.Input((1, 1, 8)), keras.layers.Conv2D(8, 1)]), []

        def report(step, loss):
            losses.append(loss)
            if step == stop_at:
                raise KeyboardInterrupt

        fitting.fit(
            network,
            lambda output, target: keras.ops.mean((output - target) ** 2),
            lambda rng: (rng.standard_normal((32, 1, 1, 8), np.float32),) * 2,
            input_step=1,
            steps=30,
            learning_rate=0.2,
            seed=0,
            checkpoint=tmp_path / name,
            report=report,
            method=Muon,
        )
        return losses

    unbroken = run("unbroken.npz")
    with pytest.raises(KeyboardInterrupt):
        run("broken.npz", stop_at=12)
    assert run("broken.npz") == unbroken[12:]
    assert unbroken[-1] < unbroken[0] / 5


def test_only_the_same_run_resumes_a_checkpoint(tmp_path):
    model, plan = tmp_path / "a.tflite", make_plan(None, 10, own_images=False)
    with pytest.raises(KeyboardInterrupt), checkpoint_folder(model, plan, []):
        raise KeyboardInterrupt
    other_images = [Example(np.zeros((20, 20), np.uint8), as_marks([]))]
    with pytest.raises(UsageError, match="other images"), checkpoint_folder(model, plan, other_images):
        pass
    with checkpoint_folder(model, plan, []) as folder:
        assert folder.is_dir()
    assert not folder.exists()


def test_each_fold_is_trained_without_its_own_images(cellctl, labelled_photographs, monkeypatch):
    from cellctl.training.detector import cross_validation

    images = [cv2.imread(str(file), 0).tobytes() for file in sorted(labelled_photographs.glob("*.png"))]
    trained_on = []

    def train(_plan, examples, model, _checkpoints):
        trained_on.append([images.index(example.image.tobytes()) for example in examples])
        shutil.copy(SHIPPED_DETECTOR, model)

    monkeypatch.setattr(cross_validation, "train", train)
    _, output, _ = cellctl("evaluate", "detector", labelled_photographs, "--folds", 2, "--json")
    assert trained_on == [[2, 3], [0, 1]]
    assert json.loads(output)["images"] == 4


def test_a_crops_correction_leads_to_the_element():
    y, x = np.indices((1200, 1300))
    disc = (np.hypot(x - 640.5, y - 601.5) < 100).astype(np.uint8) * 255
    example = Example(disc, as_marks([(0, 640.5, 601.5, 200)])).reduced()
    assert example.image.shape == (300, 325)
    crops, rng, errors_px = Source([example]), np.random.default_rng(0), []
    for seen, (label, *correction) in (crops.crop(rng) for _ in range(40)):
        if label != OTHER:
            right, down, log_size = np.array(correction) * CORRECTION_UNIT
            y_px, x_px = (np.average(axis, weights=seen) - 23.5 for axis in np.indices(seen.shape))
            found = np.array([x_px, y_px, 2 * np.sqrt(seen.sum() / 255 / np.pi)])
            errors_px.append(found - np.array([right, down, np.exp(log_size)]) * CROP_PX / CROP_DIAMETERS)
    assert np.median(np.abs(errors_px), axis=0).max() < 0.1


def test_an_oversized_circle_round_an_element_is_not_learnt_as_nothing(monkeypatch):
    beside, oversized, whole_panel = Circle(120, 50, 20), Circle(54, 50, 44), Circle(50, 50, 90)
    monkeypatch.setattr(batches, "propose", lambda *_, **__: [beside, oversized, whole_panel])
    example = Example(np.zeros((200, 200), np.uint8), as_marks([(0, 50, 50, 20)]))
    marks = with_false_proposals(example, None).marks
    assert [Circle(*mark[1:]) for mark in marks if mark[0] == OTHER] == [beside, whole_panel]


def test_larger_batches_bring_more_scenes():
    usual, large = (make_plan(None, None, own_images=False, crops=crops) for crops in (64, 256))
    assert (large.steps, large.scenes, large.windows) == (usual.steps, 2 * usual.scenes, 2 * usual.windows)


def test_newer_weights_are_refused(tmp_path):
    np.savez(tmp_path / "next.npz", format_version=2)
    with pytest.raises(CellctlError, match="format version 2 needs a newer cellctl"):
        load_variables(tmp_path / "next.npz", {})


def test_a_missing_extra_is_named():
    with pytest.raises(UsageError, match=r"needs no_such_module, from the `train` extra"):
        extras.require_train_extra("numpy", "no_such_module")


def test_no_held_out_photograph_is_trained_on(outside_data, monkeypatch):
    read = []
    monkeypatch.setattr(public_photographs, "read_image", lambda file: read.append(file) or np.zeros((9, 9)))
    public_photographs.training_examples(outside_data)
    assert all(file.is_file() for file in read)
    assert {file.parent.name for file in read} == {"aircraft_skin", "screws"}
    assert not any(
        "20230512" in file.name or file.name in public_photographs.held_out_screws() for file in read
    )
