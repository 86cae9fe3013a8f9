"""Other gauges' readings. They meet their part's record by its serial when read, so either may come first."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from cellctl.errors import CellctlError
from cellctl.records.database import FORMAT_VERSION, Database, is_set_up
from cellctl.records.journal import open_for_reading

Reading = dict[str, Any]

READINGS_FILE = "gauges.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE readings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    time TEXT NOT NULL,
    serial TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX readings_by_serial ON readings (serial, time);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class ReadingStore(Database):
    def __init__(self, state_dir: Path) -> None:
        super().__init__(state_dir / READINGS_FILE, _SCHEMA)

    def add(self, readings: Iterable[Reading]) -> None:
        """All or none, and on the disk itself when this returns. One that is there already is left alone."""
        rows = [(r["uid"], r["time"], r["serial"], json.dumps(r, allow_nan=False)) for r in readings]
        with self._connected() as connection, connection:
            connection.execute("BEGIN")
            connection.executemany(
                "INSERT INTO readings (uid, time, serial, record) SELECT ?1, ?2, ?3, ?4"
                " WHERE NOT EXISTS (SELECT 1 FROM readings WHERE uid = ?1)",
                rows,
            )


class Attachments:
    def __init__(self, file: Path, connection: sqlite3.Connection | None) -> None:
        self._file = file
        self._connection = connection

    def of(self, serial: str, inspected: str) -> dict[str, Reading]:
        """By gauge, the latest reading of the part with this serial and time of inspection."""
        if not (serial and self._connection):
            return {}
        query = "SELECT record FROM readings WHERE serial = ? ORDER BY time, id"
        return {found["gauge"]: found for found in self._select(query, serial) if _is_near(found, inspected)}

    def unattached(self, journal: sqlite3.Connection) -> Iterator[Reading]:
        query = "SELECT time FROM results WHERE serial = ? AND serial != ''"
        for found in self._select("SELECT record FROM readings ORDER BY id"):
            if not any(_is_near(found, time) for (time,) in journal.execute(query, (found["serial"],))):
                yield found

    def _select(self, query: str, *values: str) -> Iterator[Reading]:
        if self._connection:
            with _faults_named(self._file):
                yield from (json.loads(text) for (text,) in self._connection.execute(query, values))


def _is_near(found: Reading, inspected: str) -> bool:
    if found["within_hours"] is None:
        return True
    apart = abs(datetime.fromisoformat(found["time"]) - datetime.fromisoformat(inspected))
    return apart <= timedelta(hours=found["within_hours"])


@contextmanager
def _faults_named(file: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, ValueError) as error:
        raise CellctlError(f"{file}: the gauge readings cannot be read: {error}") from error


@contextmanager
def attachments(state_dir: Path) -> Iterator[Attachments]:
    file = state_dir / READINGS_FILE
    if not file.exists():
        yield Attachments(file, None)
        return
    with _faults_named(file):
        connection = open_for_reading(state_dir, READINGS_FILE)
    with closing(connection):
        yield Attachments(file, connection if is_set_up(connection) else None)
