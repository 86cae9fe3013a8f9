"""The latest strokes and the learnt envelopes, kept across restarts."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import structlog

from cellctl.atomic import make_folder
from cellctl.errors import CellctlError
from cellctl.process.envelope import Lesson, Lessons
from cellctl.process.strokes import Curve, Stroke
from cellctl.records.database import Database, is_damage
from cellctl.worker import Worker

FORMAT_VERSION = 1
FILE_NAME = "process.sqlite"

_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS strokes (
    id INTEGER PRIMARY KEY, unix_time REAL, number INTEGER, serial TEXT, zones_c TEXT, curve BLOB
);
CREATE TABLE IF NOT EXISTS lessons (id INTEGER PRIMARY KEY, recipe TEXT, conditions TEXT, lesson TEXT);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


log = structlog.get_logger()


class _Tables(Database):
    def __init__(self, state_dir: Path) -> None:
        super().__init__(state_dir / FILE_NAME, _SCHEMA, "NORMAL")

    def load(self) -> tuple[list[Stroke], Lessons]:
        if not self._file.exists():
            return [], {}
        # Without a log beside it, SQLite would have to make one, which a full or read-only disk refuses.
        mode = "mode=ro" if Path(f"{self._file}-wal").exists() else "immutable=1"
        try:
            with closing(sqlite3.connect(f"{self._file.resolve().as_uri()}?{mode}", uri=True)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise CellctlError(f"{self._file}: format {version} is from a newer cellctl")
                return (_strokes(database), _lessons(database)) if version else ([], {})
        except (sqlite3.Error, ValueError, TypeError) as error:
            if isinstance(error, sqlite3.Error) and not is_damage(error):
                raise CellctlError(f"{self._file}: cannot be read: {error}") from None
            self._set_aside()
            return [], {}

    def commit(self, change: Callable[[sqlite3.Connection], None]) -> None:
        make_folder(self._file.parent)
        with self._connected() as database, database:
            database.execute("BEGIN")
            change(database)


class ProcessStore:
    """Reads everything once, at start. Writes go on in a thread, and never hold up a cycle."""

    def __init__(self, state_dir: Path, remembered_strokes: int) -> None:
        self._tables = _Tables(state_dir)
        self._remembered_strokes = remembered_strokes
        self._writer = Worker("strokes")
        self._failing = False

    def load(self) -> tuple[list[Stroke], Lessons]:
        """The strokes come oldest first. A damaged file holds nothing."""
        return self._tables.load()

    def add_stroke(self, stroke: Stroke) -> None:
        self._writer.run(self._commit, partial(self._insert_stroke, stroke))

    def add_lesson(self, recipe: str, conditions: str, lesson: Lesson) -> None:
        self._writer.run(self._commit, partial(_insert_lesson, recipe, conditions, lesson))

    async def close(self) -> None:
        closed = self._writer.run(self._tables.close)
        self._writer.close()
        await closed

    def _insert_stroke(self, stroke: Stroke, database: sqlite3.Connection) -> None:
        curve = np.array([stroke.curve.time_s, stroke.curve.position_mm, stroke.curve.force_kn], "<f8")
        row = (stroke.unix_time, stroke.number, stroke.serial, json.dumps(stroke.zones_c), curve.tobytes())
        newest = database.execute("INSERT INTO strokes VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        database.execute("DELETE FROM strokes WHERE id <= ? - ?", (newest, self._remembered_strokes))

    def _commit(self, change: Callable[[sqlite3.Connection], None]) -> None:
        try:
            self._tables.commit(change)
        except (sqlite3.Error, OSError) as error:
            if not self._failing:
                log.warning("strokes cannot be saved for a restart", file=FILE_NAME, cause=str(error))
            self._failing = True
        else:
            self._failing = False


def _strokes(database: sqlite3.Connection) -> list[Stroke]:
    return [
        Stroke(Curve(*np.frombuffer(curve, "<f8").reshape(3, -1)), time, number, serial, json.loads(zones))
        for _, time, number, serial, zones, curve in database.execute("SELECT * FROM strokes ORDER BY id")
    ]


def _lessons(database: sqlite3.Connection) -> Lessons:
    lessons: Lessons = {}
    for _, recipe, conditions, lesson in database.execute("SELECT * FROM lessons ORDER BY id"):
        lessons.setdefault((recipe, conditions), []).append(Lesson(*json.loads(lesson)))
    return lessons


def _insert_lesson(recipe: str, conditions: str, lesson: Lesson, database: sqlite3.Connection) -> None:
    database.execute("DELETE FROM lessons WHERE recipe = ? AND conditions != ?", (recipe, conditions))
    database.execute("INSERT INTO lessons VALUES (NULL, ?, ?, ?)", (recipe, conditions, json.dumps(lesson)))
