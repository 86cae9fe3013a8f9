import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from cellctl.cli import run_command

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def outside_data():
    folder = Path(os.environ.get("CELLCTL_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no outside data at {folder}; set CELLCTL_DATA")
    return folder


@pytest.fixture
def cellctl(monkeypatch, capsys):
    """Runs the command in this process, where TensorFlow need be imported only once."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cellctl", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            run_command()
        return stopped.value.code, *capsys.readouterr()

    return run
