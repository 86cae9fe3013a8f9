"""The state folder and the gauges' folders. Nothing is left in them."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from cellctl.commissioning.doctor.diagnosis import Diagnosis, fine, note, problem
from cellctl.errors import CellctlError
from cellctl.records.journal import JOURNAL_FILE, reading
from cellctl.settings.records import RecordSettings

_MB = 1_000_000


async def check_folder(folder: Path) -> AsyncIterator[Diagnosis]:
    yield _check_writing(folder)


async def check_state(folder: Path, records: RecordSettings) -> AsyncIterator[Diagnosis]:
    yield _check_writing(folder)
    free_mb = shutil.disk_usage(_nearest_existing(folder)).free // _MB
    if free_mb <= records.keep_free_mb:
        yield problem(f"only {free_mb} MB are free, so no picture would be kept", "Free disk space")
    elif free_mb < records.keep_free_mb + records.pictures_budget_mb:
        yield note(f"{free_mb} MB are free, less than `records.pictures_budget_mb`; old pictures go sooner")
    if _exists(folder / JOURNAL_FILE):
        yield _check_journal(folder)


def is_anothers(folder: Path) -> bool:
    """What we made there, the service's user could not change."""
    return _exists(folder) and folder.stat().st_uid != os.geteuid()


def _exists(path: Path) -> bool:
    """`Path.exists` raises where we may not look."""
    return os.access(path, os.F_OK)


def _nearest_existing(folder: Path) -> Path:
    return next(each for each in (folder, *folder.absolute().parents) if _exists(each))


def _check_writing(folder: Path) -> Diagnosis:
    existing = _nearest_existing(folder)
    try:
        with tempfile.TemporaryFile(dir=existing) as probe:
            probe.write(b"cellctl")
            probe.flush()
            os.fsync(probe.fileno())
    except OSError as error:
        advice = "Run doctor as the service's user, give that user the folder, or choose another"
        return problem(f"{existing} cannot be written to: {error.strerror}", advice)
    return fine(f"{folder} {'can be written to' if existing == folder else 'can be created'}")


def _check_journal(folder: Path) -> Diagnosis:
    if is_anothers(folder):
        return note(
            "the records were not opened, since the folder is another user's", "Run doctor as that user"
        )
    try:
        with reading(folder) as journal:
            newest = journal.execute("SELECT id, time FROM results ORDER BY id DESC LIMIT 1").fetchone()
    except CellctlError as error:
        return problem(
            error, "Upgrade cellctl if the file is newer; a damaged one is set aside at the next start"
        )
    return fine(f"the newest record is number {newest[0]}, of {newest[1]}" if newest else "no records yet")
