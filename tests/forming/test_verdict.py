"""How geometry, the network and the sensor's measurements make one verdict."""

import numpy as np
import pytest

from cellctl.forming.inspect import FormingJudge, PartJudge
from cellctl.forming.network.classifier import Classification
from cellctl.settings.forming import FormingInspection, Judging
from cellctl.verdicts import Reason
from drivers.gocator.scan import Measurement


class FixedOpinion:
    def __init__(self, score):
        self.score = score

    def classify(self, comparison):
        return Classification(self.score, np.zeros(comparison.judged.shape, np.float32), -15, 0)


@pytest.mark.parametrize(
    ("crack_mm", "score", "judging", "reason"),
    [
        (6, 0.0, {}, Reason.CRACK),
        (3, 0.0, {}, Reason.OK),
        (3, 1.0, {}, Reason.CRACK),
        (3, 1.0, {"network": "report"}, Reason.OK),
        (3, 1.0, {"limits": {"crack_length_mm": 3.8}}, Reason.OK),
        (0, 1.0, {}, Reason.OK),
        (0, 1.0, {"network": "decide"}, Reason.ANOMALY),
        (0, 0.2, {"network": "decide"}, Reason.OK),
    ],
)
def test_the_network_tips_a_near_miss_but_clears_nothing(
    example_judge, example_scan, crack_mm, score, judging, reason
):
    scan, _ = example_scan(0)
    scan.z_mm[(np.abs(scan.x_mm + 15) < 0.2) & (np.abs(scan.y_mm[:, None]) < crack_mm / 2)] = np.nan
    judgement = PartJudge(example_judge.reference, Judging(**judging), FixedOpinion(score)).judge(scan)
    assert (judgement.reason, judgement.score) == (reason, score)


def test_the_sensors_measurements_count(example_reference_path, example_scan):
    recipe = {"reference": example_reference_path, "measurements": [{"id": 1}, {"id": 2, "min": 5, "max": 6}]}
    inspection = FormingInspection(kind="forming", gocator={"host": "127.0.0.1"}, recipes={"cup": recipe})
    judge, recipe = FormingJudge(inspection), inspection.recipes["cup"]
    judge.warm_up()
    good, cracked = example_scan(0)[0], example_scan(0, "crack", 2)[0]
    fine, failed, invalid = Measurement(5.5, True), Measurement(5.5, False), Measurement(None, False)
    for scan, measurements, reason in [
        (good, {1: fine, 2: failed, 3: failed}, Reason.OK),
        (good, {1: failed, 2: fine}, Reason.SENSOR_MEASUREMENT),
        (good, {2: Measurement(6.1, True)}, Reason.SENSOR_MEASUREMENT),
        (good, {1: invalid, 2: fine}, Reason.NO_MEASUREMENT),
        (good, {1: fine}, Reason.NO_MEASUREMENT),
        (cracked, {}, Reason.CRACK),
    ]:
        assert judge.judge(scan, recipe, measurements).reason is reason
    assert {name: len(version) for name, version in judge.versions(recipe).items()} == {
        "model": 12,
        "reference": 12,
    }
