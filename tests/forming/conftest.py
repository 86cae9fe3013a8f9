from dataclasses import replace

import numpy as np
import pytest

from cellctl.examples import EXAMPLES
from cellctl.forming.height_map import HeightMap
from cellctl.forming.inspect import PartJudge
from cellctl.forming.network.classifier import Classifier
from cellctl.forming.reference import load_reference
from cellctl.settings.forming import Judging
from simulators.scenes.parts.scans import scan_part
from simulators.scenes.parts.setups import EXAMPLE_SETUP
from simulators.scenes.parts.shapes import EXAMPLE_PART


@pytest.fixture(scope="session")
def example_reference_path():
    return EXAMPLES / "example_part.reference"


@pytest.fixture(scope="session")
def judge_with(example_reference_path):
    """Makes a judge, for the example part unless another reference is given."""
    example, classifier = load_reference(example_reference_path), Classifier()
    return lambda reference=example, **judging: PartJudge(reference, Judging(**judging), classifier)


@pytest.fixture(scope="session")
def example_judge(judge_with):
    return judge_with()


@pytest.fixture(scope="session")
def example_scan():
    """Makes a coarse scan of the example part, and its truth."""
    nominal = EXAMPLE_PART.nominal()

    def scan(seed, defect=None, severity=1, shift_mm=(0, 0), **changes):
        setup = replace(EXAMPLE_SETUP, **{"pitch_mm": (0.25, 0.25)} | changes)
        truth = scan_part(np.random.default_rng(seed), nominal, setup, defect, severity, shift_mm)
        return HeightMap(*truth.grid), truth

    return scan
