"""Whole requests on the demo's 5 MPx scenes, with each class as the wanted one and default limits.

python -m benchmarks.request_accuracy [--scenes N] [--model FILE]
"""

import argparse
import math
from collections import Counter
from pathlib import Path

from cellctl.referencing.inspect import Referencer
from cellctl.settings.camera import CameraSettings
from cellctl.settings.element_class import ElementClass
from cellctl.settings.referencing import ReferencingInspection, ReferencingRecipe
from cellctl.training.markdown import table
from cellctl.verdicts import Reason
from simulators.rig.panels import render_scene
from simulators.rig.plan import Scenario, WantedElement

FIRST_SEED, SIZE_PX, MM_PER_PX, DIAMETER_MM = 1000, (2048, 2448), 0.015, 4.8


def row(element_class: ElementClass, scenes: int, model: Path | None) -> list[str]:
    recipe = ReferencingRecipe(element_class=element_class, diameter_mm=DIAMETER_MM)
    referencer = Referencer(
        ReferencingInspection(
            kind="referencing",
            camera=CameraSettings(),
            model=model,
            mm_per_px=MM_PER_PX,
            recipes={"a": recipe},
        )
    )
    wanted = WantedElement(
        element_class, DIAMETER_MM, recipe.diameter_tolerance_mm, 0, 0, recipe.search_radius_mm, MM_PER_PX
    )
    others: Counter[str] = Counter()
    errors_mm = []
    for seed in range(FIRST_SEED, FIRST_SEED + scenes):
        image, truth = render_scene(wanted, SIZE_PX, Scenario(seed), 0)
        outcome = referencer.inspect(image, recipe, "")
        if outcome.reason is Reason.OK:
            true_mm = truth.figures["offset_x_mm"], truth.figures["offset_y_mm"]
            errors_mm.append(math.dist((outcome.offset_x_mm, outcome.offset_y_mm), true_mm))
        else:
            others[outcome.reason.name.lower()] += 1
    reasons = ", ".join(f"{count} {reason}" for reason, count in others.most_common())
    return [
        element_class,
        f"{len(errors_mm)} of {scenes}",
        f"{max(errors_mm, default=math.nan):.3f} mm",
        reasons,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=40, help="of each class; five times as many of D")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    rows = [row(known, options.scenes * (5 if known == "D" else 1), options.model) for known in ElementClass]
    print(table(["Wanted", "Passed", "Largest centre error of a pass", "Other answers"], rows))


if __name__ == "__main__":
    main()
