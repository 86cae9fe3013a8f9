"""Commands that take files or folders."""

import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from cellctl.errors import CellctlError


def expand(paths: Iterable[Path], suffixes: Collection[str], output: Path | None = None) -> list[Path]:
    """Named files as they are, and the files below each folder that have one of the lower-case suffixes.

    A subfolder that the command writes its `output` to is left out.
    """
    files: list[Path] = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        found = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in suffixes and not file.name.startswith(".") and file.is_file()
        ]
        if output and path.resolve() in output.resolve().parents:
            own = path / output.resolve().relative_to(path.resolve())
            found = [file for file in found if own not in file.parents]
        if not found:
            raise CellctlError(f"{path}: holds no {', '.join(sorted(suffixes))} file")
        files += sorted(found, key=_with_numbers_by_value)
    return files


def _with_numbers_by_value(file: Path) -> tuple[Path, Path]:
    """As a file manager sorts: 2.png before 10.png."""
    return Path(re.sub(r"\d+", lambda digits: digits[0].zfill(24), str(file))), file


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
