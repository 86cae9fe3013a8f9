"""How the process ends while workers may still be running."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def orderly_exit() -> Iterator[None]:
    """Round the whole program: its exit handler must be the first registered, so that it runs last."""
    status = 1
    atexit.register(lambda: _skip_teardown_under_threads(status))
    try:
        yield
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
        raise
    status = 0


def _skip_teardown_under_threads(status: int) -> None:
    """A worker that returns from LiteRT or OpenCV while the interpreter is torn down aborts the process."""
    if any(thread.daemon for thread in threading.enumerate()):
        for stream in sys.stdout, sys.stderr:
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)
