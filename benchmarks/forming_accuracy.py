"""Misses and false rejects on parts unseen in training and tuning: `python -m benchmarks.forming_accuracy`.

Each part shape gets its own random line (pitch, noise, belt, dropouts) and is taught from good scans alone.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cellctl.forming.checks.defects import Defect
from cellctl.forming.height_map import HeightMap
from cellctl.forming.inspect import Judgement, PartJudge
from cellctl.forming.network.classifier import Classifier
from cellctl.forming.reference import Reference
from cellctl.forming.teaching.learning import teach, teach_from_cad
from cellctl.settings.forming import Judging
from cellctl.training.forming.evaluation import wilson_bounds
from cellctl.verdicts import Reason
from simulators.scenes.parts.defects import DEFECT_KINDS, TrueDefect
from simulators.scenes.parts.nominal import Nominal
from simulators.scenes.parts.scans import scan_part
from simulators.scenes.parts.setups import Setup, random_setup
from simulators.scenes.parts.shapes import random_shape

FIRST_SEED = 1_000_000
"""The network is trained, and the limits were tuned, on lower seeds only."""
LOCATED_WITHIN_MM = 5.0
EACH_PER_SHAPE = 18


class Trial(NamedTuple):
    kind: str | None
    by_geometry: bool
    by_network: bool
    by_both: bool
    named_and_located: bool


def is_right(found: Defect, true: TrueDefect) -> bool:
    places = np.vstack([true.path_mm, [true.x_mm, true.y_mm]])
    is_local = true.kind in {"crack", "wrinkle", "anomaly"}
    is_near = np.hypot(*(places - (found.x_mm, found.y_mm)).T).min() <= LOCATED_WITHIN_MM
    return found.kind == true.kind and bool(is_near or not is_local)


def trial_of(judgement: Judgement, true: TrueDefect | None) -> Trial:
    """Anything but a pass counts as a reject."""
    evidence = judgement.evidence
    return Trial(
        true.kind if true else None,
        by_geometry=not evidence or evidence.geometry.severity > 1 or bool(evidence.geometry.blind_spot),
        by_network=not evidence or evidence.classification.defective,
        by_both=judgement.reason is not Reason.OK,
        named_and_located=bool(true and judgement.defects and is_right(judgement.defects[0], true)),
    )


def taught(seed: int, nominal: Nominal, setup: Setup, scan_count: int) -> Reference:
    if not scan_count:
        return teach_from_cad(
            HeightMap(nominal.on_part(), 0, 0, nominal.pitch_mm, nominal.pitch_mm)
        ).reference
    rng = np.random.default_rng([seed, 1])
    return teach([HeightMap(*scan_part(rng, nominal, setup).grid) for _ in range(scan_count)]).reference


def trials_on_one_shape(seed: int, scan_count: int, classifier: Classifier) -> Iterator[Trial]:
    rng = np.random.default_rng(seed)
    nominal = random_shape(rng).nominal()
    setup = random_setup(rng, nominal, cropped=True)
    judge = PartJudge(taught(seed, nominal, setup, scan_count), Judging(), classifier)
    for number in range(EACH_PER_SHAPE):
        for kind in None, DEFECT_KINDS[number % len(DEFECT_KINDS)]:
            scan = scan_part(rng, nominal, setup, kind)
            judgement = judge.judge(HeightMap(*scan.grid))
            trial = trial_of(judgement, scan.defects[0] if kind else None)
            if trial.by_both != bool(kind):
                what = f"{kind} ({scan.defects[0].manner}) passed" if kind else judgement.detail
                print(f"seed {seed}, pitch {setup.pitch_mm[0]:.2f} mm: {what}", file=sys.stderr)
            yield trial


def rate(trials: list[Trial], happened: Callable[[Trial], bool]) -> str:
    count = sum(map(happened, trials))
    low, high = wilson_bounds(count, len(trials))
    return f"{count} of {len(trials)}, {count / len(trials):.1%} ({low:.1%} to {high:.1%})"


def report(trials: list[Trial]) -> None:
    good, bad = [each for each in trials if not each.kind], [each for each in trials if each.kind]
    print("| Judged by | Defective parts missed | Good parts rejected |\n|---|---|---|")
    deciders: dict[str, Callable[[Trial], bool]] = {
        "Geometry alone": lambda trial: trial.by_geometry,
        "Network alone": lambda trial: trial.by_network,
        "Both": lambda trial: trial.by_both,
    }
    for name, rejects in deciders.items():
        print(f"| {name} | {rate(bad, lambda each: not rejects(each))} | {rate(good, rejects)} |")  # noqa: B023
    print("\n| Defect | Missed | Named and located |\n|---|---|---|")
    for kind in *DEFECT_KINDS, "all":
        some = [each for each in bad if kind in {each.kind, "all"}]
        missed = sum(not each.by_both for each in some)
        print(f"| {kind} | {missed} | {rate(some, lambda each: each.named_and_located)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=56)
    parser.add_argument("--scans", type=int, default=15, help="to teach from; 0 for the CAD model")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    classifier, started = Classifier(), time.monotonic()
    trials: list[Trial] = []
    for number in range(arguments.shapes):
        trials += trials_on_one_shape(arguments.first_seed + number, arguments.scans, classifier)
        print(
            f"shape {number + 1} of {arguments.shapes}, {time.monotonic() - started:.0f} s", file=sys.stderr
        )
    print(f"network {classifier.version}\n")
    report(trials)


if __name__ == "__main__":
    main()
