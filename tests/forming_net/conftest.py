import numpy as np
import pytest

from cellctl.forming.comparing.comparator import Comparator
from cellctl.forming.teaching.learning import teach
from tests.forming_net.plain_scans import Cup


@pytest.fixture(scope="session")
def reference():
    rng = np.random.default_rng(0)
    return teach([Cup().scan(rng)[0] for _ in range(6)]).reference


@pytest.fixture(scope="session")
def comparator(reference):
    return Comparator(reference)
