"""Commands that take files or folders."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from cellctl.errors import CellctlError


def expand(paths: Iterable[Path], suffixes: Collection[str]) -> list[Path]:
    """Named files as they are, and each folder's files that have one of the lower-case suffixes."""
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = sorted(
            file
            for file in path.rglob("*")
            if file.suffix.lower() in suffixes and not file.name.startswith(".") and file.is_file()
        )
        if not found:
            raise CellctlError(f"{path}: holds no {', '.join(sorted(suffixes))} file")
        files += found
    return files


def report(error: Exception) -> None:
    """As `FILE: cause`, which Python's own words for a file's error are not."""
    if isinstance(error, OSError) and error.filename:
        print(f"{error.filename}: {error.strerror}", file=sys.stderr)
    else:
        print(error, file=sys.stderr)


@contextmanager
def carrying_on() -> Iterator[Callable[[Exception], None]]:
    """Gives a function that reports a bad file. If it is called, the command ends with status 1."""
    has_failed = False

    def report_bad_file(error: Exception) -> None:
        nonlocal has_failed
        has_failed = True
        report(error)

    yield report_bad_file
    if has_failed:
        raise typer.Exit(1)


def process_each(files: Iterable[Path], process: Callable[[Path], None]) -> None:
    with carrying_on() as report_bad_file:
        for file in files:
            try:
                process(file)
            except BrokenPipeError:
                raise
            except (CellctlError, OSError) as error:
                report_bad_file(error)
