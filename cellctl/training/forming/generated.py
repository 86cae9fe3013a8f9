"""Examples from simulated production lines, each taught and compared as a real one would be."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from cellctl.errors import CellctlError
from cellctl.forming.comparing.comparator import Comparator
from cellctl.forming.comparing.comparison import Comparison
from cellctl.forming.errors import Unjudgeable
from cellctl.forming.height_map import HeightMap
from cellctl.forming.reference import Reference
from cellctl.forming.teaching.learning import teach, teach_from_cad
from cellctl.training.forming.examples import Example, marked_example
from simulators.scenes.parts.defects import DEFECT_KINDS, TrueDefect
from simulators.scenes.parts.nominal import Nominal
from simulators.scenes.parts.scans import scan_part
from simulators.scenes.parts.setups import Setup, random_setup
from simulators.scenes.parts.shapes import pick, random_shape

USUAL_TEACHING_SCANS = 15
PARTS_PER_LINE = 4 * len(DEFECT_KINDS)
"""Half of them are good."""


@dataclass(frozen=True)
class Line:
    rng: Generator
    setup: Setup
    comparator: Comparator

    def compare(self, nominal: Nominal, defect: str | None = None) -> tuple[Comparison, Sequence[TrueDefect]]:
        scan = scan_part(self.rng, nominal, self.setup, defect)
        return self.comparator.compare(HeightMap(*scan.grid)), scan.defects

    def examples(self, nominal: Nominal) -> Iterator[Example]:
        """A part that the comparison itself turns away never reaches the network, and is left out."""
        for defect in (*DEFECT_KINDS, *[None] * len(DEFECT_KINDS)) * 2:
            with contextlib.suppress(Unjudgeable):
                yield marked_example(*self.compare(nominal, defect))


def taught_line(
    rng: Generator, good_parts: Sequence[Nominal], teaching_scans: int, pitch_mm: float | None = None
) -> Line:
    """With no teaching scans, the first good part serves as a CAD model."""
    first = good_parts[0]
    setup = random_setup(rng, first, pitch_mm, cropped=True)
    if not teaching_scans:
        model = HeightMap(first.on_part(), 0, 0, first.pitch_mm, first.pitch_mm)
        return Line(rng, setup, Comparator(teach_from_cad(model).reference))
    parts = (good_parts[index % len(good_parts)] for index in range(teaching_scans))
    scans = [HeightMap(*scan_part(rng, part, setup).grid) for part in parts]
    return Line(rng, setup, Comparator(teach(scans).reference))


def examples_of_training_shape(seed: int) -> list[Example]:
    """Lines are taught in every manner. A pitch finer than the tiles' would only take longer."""
    rng = np.random.default_rng(seed)
    nominal = random_shape(rng).nominal()
    teaching_scans = pick(rng, 0, 1, 1, 3, 6, 6, 6, 8, 10, USUAL_TEACHING_SCANS)
    pitch_mm = 0.09 * (0.3 / 0.09) ** rng.random()
    try:
        line = taught_line(rng, [nominal], teaching_scans, pitch_mm)
    except CellctlError:
        return []
    return list(line.examples(nominal))


def examples_of_unseen_shape(seed: int, teaching_scans: int) -> list[Example]:
    rng = np.random.default_rng(seed)
    nominal = random_shape(rng).nominal()
    return list(taught_line(rng, [nominal], teaching_scans).examples(nominal))


def nominal_of(reference: Reference) -> Nominal:
    return Nominal.from_heights(reference.nominal_on_part().z_mm, reference.nominal.pitch_x_mm)


def line_like(rng: Generator, reference: Reference, good_parts: Sequence[Nominal]) -> Line:
    """The simulated sensor drops other points than the user's, so the part is taught again under it."""
    teaching_scans = min(reference.scan_count, USUAL_TEACHING_SCANS)
    return taught_line(rng, good_parts, teaching_scans, reference.nominal.pitch_x_mm)
