"""The `cellctl` command."""

import importlib
import os
import pkgutil
import sys

from cellctl.cli import commands
from cellctl.cli.app import app, arrange_help
from cellctl.cli.exiting import orderly_exit
from cellctl.cli.files import report
from cellctl.errors import CellctlError, UsageError
from cellctl.settings.problems import StationFileError


def use_one_blas_thread() -> None:
    """Before numpy is imported. Our matrices are small, and idle BLAS threads spin on cores that we need."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    use_one_blas_thread()
    with orderly_exit():
        run_command()


def run_command() -> None:
    """Always ends by raising."""
    for command in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{command.name}")
    arrange_help()
    try:
        app(prog_name="cellctl")
    except (UsageError, StationFileError) as error:
        report(error)
        sys.exit(2)
    except (CellctlError, OSError) as error:
        report(error)
        sys.exit(1)
