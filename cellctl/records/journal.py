"""The SQLite journal of results. Every call blocks, and a connection stays in the thread that opened it."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cellctl.errors import CellctlError
from cellctl.records.database import FORMAT_VERSION, Database, format_version

Record = dict[str, Any]

JOURNAL_FILE = "records.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    verdict TEXT NOT NULL,
    reason TEXT NOT NULL,
    serial TEXT NOT NULL,
    published INTEGER NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX results_by_time ON results (time);
CREATE INDEX results_by_serial ON results (serial) WHERE serial != '';
CREATE INDEX results_for_search ON results (id, time, verdict, reason, serial);
CREATE TABLE write_probe (id INTEGER PRIMARY KEY, filler BLOB);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_INSERT = "INSERT INTO results (time, verdict, reason, published, serial, record) VALUES (?, ?, ?, ?, ?, ?)"
RECORD_JSON = """'{"id": ' || id || ', ' || substr(
    CASE WHEN published THEN record ELSE json_set(record, '$.published', json('false')) END, 2)"""
"""SQL for the text of what `select_records` gives, for those who only pass it on."""


class Journal(Database):
    def __init__(self, state_dir: Path) -> None:
        super().__init__(state_dir / JOURNAL_FILE, _SCHEMA)
        self._unmarked: list[int] = []

    def append(self, record: Record) -> int:
        """On the disk itself when this returns."""
        return self._commit(
            _INSERT,
            *(record[column] for column in ("time", "verdict", "reason", "published")),
            part_serial(record),
            json.dumps(record, allow_nan=False),
        )

    def mark_unpublished(self, record_id: int) -> None:
        """If the disk refuses, `probe` makes up for it."""
        self._unmarked.append(record_id)
        self._mark()

    def probe(self) -> None:
        """Raise unless the pages that the next result needs are sound, and there is room for a large one."""
        with self._connected() as connection:
            connection.execute("BEGIN")
            connection.execute(_INSERT, (datetime.now(UTC).isoformat(), "", "", False, "probe", "{}"))
            connection.execute("ROLLBACK")
        self._commit("INSERT OR REPLACE INTO write_probe VALUES (1, randomblob(65536))")
        self._mark()

    def _mark(self) -> None:
        while self._unmarked:
            self._commit("UPDATE results SET published = 0 WHERE id = ?", self._unmarked[-1])
            self._unmarked.pop()

    def _set_aside(self) -> None:
        self._unmarked.clear()  # In the new file those ids will mean other results.
        super()._set_aside()

    def _commit(self, statement: str, *values: Any) -> int:
        with self._connected() as connection:
            return connection.execute(statement, values).lastrowid or 0


def part_serial(record: Record) -> str:
    """The PLC's, or else the one that the press gave the stroke."""
    return record["serial"] or (record.get("stroke") or {}).get("serial") or ""


def stored_time(moment: datetime) -> str:
    """As the column `time` spells it, so that the two compare as text."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def value_at(record: Record, path: str) -> Any:
    """What a path such as `stroke.peak_force_kn` leads to, or None."""
    value: Any = record
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def open_for_reading(state_dir: Path, name: str = JOURNAL_FILE) -> sqlite3.Connection:
    """Safe beside a running daemon."""
    file = (state_dir / name).resolve()
    if not file.is_file():
        raise CellctlError(f"{file}: no records here; has the station run with this state folder?")
    connection = sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)
    try:
        format_version(connection, file)
    except BaseException:
        connection.close()
        raise
    return connection


def select_records(connection: sqlite3.Connection, clauses: str, *values: Any) -> Iterator[Record]:
    for record_id, published, text in connection.execute(
        f"SELECT id, published, record FROM results {clauses}", values
    ):
        yield {"id": record_id, **json.loads(text), "published": bool(published)}


@contextmanager
def reading(state_dir: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(open_for_reading(state_dir)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise CellctlError(f"{state_dir / JOURNAL_FILE}: cannot be read: {error}") from error
