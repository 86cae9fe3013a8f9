"""A copy of a state folder, taken while its station may be running."""

import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from cellctl.atomic import UNFINISHED, make_folder, sync
from cellctl.errors import CellctlError, UsageError
from cellctl.records.database import SIDE_FILES, is_set_up
from cellctl.records.journal import JOURNAL_FILE, reading
from cellctl.records.outbox import OUTBOX_FILE
from cellctl.records.pictures import PICTURES_FOLDER


@dataclass(frozen=True)
class Backup:
    results: int
    files: int
    size_bytes: int


def back_up(state_dir: Path, target: Path, with_pictures: bool = True) -> Backup:
    """`target` is itself a state folder, and appears only once it is whole, checked and on the disk."""
    with reading(state_dir):
        pass
    if target.exists():
        raise UsageError(f"{target}: exists already; name a new folder")
    if target.resolve().is_relative_to(state_dir.resolve()):
        raise UsageError(f"{target}: lies inside the state folder; name a folder elsewhere")
    make_folder(target.parent)
    # Only its owner may enter it, which suits the private keys inside.
    unfinished = Path(tempfile.mkdtemp(UNFINISHED, f".{target.name}.", target.parent))
    try:
        backup = _fill(unfinished, state_dir, with_pictures)
        unfinished.rename(target)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    sync(target.parent)
    return backup


def _fill(target: Path, state_dir: Path, with_pictures: bool) -> Backup:
    # The outbox first: a place in it that lay beyond the journal's end would count for nothing.
    relative_paths = (path.relative_to(state_dir) for path in state_dir.rglob("*"))
    for relative in sorted(relative_paths, key=lambda path: (path.name != OUTBOX_FILE, _is_picture(path))):
        source, copy = state_dir / relative, target / relative
        if source.is_file() and _is_wanted(relative, with_pictures):
            copy.parent.mkdir(parents=True, exist_ok=True)
            _copy(source, copy)
    paths = list(target.rglob("*"))
    for path in (*paths, target):
        sync(path)
    with closing(sqlite3.connect(target / JOURNAL_FILE)) as journal:
        results = journal.execute("SELECT count(*) FROM results").fetchone()[0] if is_set_up(journal) else 0
    sizes = [path.stat().st_size for path in paths if path.is_file()]
    return Backup(results, len(sizes), sum(sizes))


def _is_picture(relative: Path) -> bool:
    return relative.parts[0] == PICTURES_FOLDER


def _is_live_database(name: str) -> bool:
    return name.endswith(".sqlite") and "-damaged-" not in name


def _is_wanted(relative: Path, with_pictures: bool) -> bool:
    is_side_file = any(
        relative.name.endswith(suffix) and _is_live_database(relative.name.removesuffix(suffix))
        for suffix in SIDE_FILES
    )
    return (
        not is_side_file and UNFINISHED not in relative.name and (with_pictures or not _is_picture(relative))
    )


def _copy(source: Path, copy: Path) -> None:
    if not _is_live_database(source.name):
        with suppress(FileNotFoundError):  # Pruned since it was listed.
            shutil.copy2(source, copy)
        return
    try:
        with (
            closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as live,
            closing(sqlite3.connect(copy)) as database,
        ):
            live.backup(database)
            # One plain file can be read even from a read-only medium.
            database.execute("PRAGMA journal_mode = DELETE")
            (outcome,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        raise CellctlError(f"{source}: cannot be backed up: {error}") from error
    if outcome != "ok":
        raise CellctlError(f"{source}: is damaged, so no backup was made: {outcome}")
