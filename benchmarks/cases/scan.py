"""The sensor's 4.2 M heights in memory to a verdict, beside Open3D."""

import statistics
from collections.abc import Iterator

import numpy as np

from benchmarks.baselines.forming import CloudComparison
from benchmarks.inputs import part_scan
from benchmarks.report import Row, against
from benchmarks.suite import Run
from benchmarks.timing import cpu_ms
from cellctl.examples import EXAMPLES
from cellctl.forming.inspect import PartJudge
from cellctl.forming.network.classifier import Classifier
from cellctl.forming.reference import load_reference
from cellctl.settings.forming import Judging
from cellctl.verdicts import Reason

ROUNDS = 2
PARTS = {"good parts": (None, None), "defective parts": ("crack", "wrinkle")}


def warm_judge() -> PartJudge:
    judge = PartJudge(load_reference(EXAMPLES / "example_part.reference"), Judging(), Classifier())
    judge.warm_up()
    return judge


def measure(run: Run) -> Iterator[Row]:
    judge = warm_judge()
    clouds = CloudComparison(judge.reference.nominal_on_part())
    medians_mm: list[float] = []
    rivals = {
        "ours": lambda scan: judge.judge(scan.heights()),
        "open3d": lambda scan: medians_mm.append(np.median(clouds.distances_mm(scan.heights())[::100])),
    }
    for parts, defects in PARTS.items():
        scans = [part_scan(number, defect) for number, defect in enumerate(defects[: run.repeats(2)])]
        times_ms = cpu_ms(rivals, scans, run.repeats(ROUNDS))
        passed = sum(judge.judge(scan.heights()).reason is Reason.OK for scan in scans)
        what = f"4.2 M points, {len(scans)} {parts}, {passed} passed"
        baseline = f"Open3D, aligned to a median of {statistics.fmean(medians_mm):.2f} mm"
        yield against(what, times_ms["ours"], baseline, times_ms["open3d"], wanted=10)
        medians_mm.clear()
