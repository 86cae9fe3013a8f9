"""Reading on from a place in the journal or the gauge readings, past any rows that are damaged."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from cellctl.records.attachments import READINGS_FILE
from cellctl.records.database import is_damage, is_set_up
from cellctl.records.journal import JOURNAL_FILE, RECORD_JSON, open_for_reading

Kind = Literal["results", "gauges", "telemetry"]


class Message(NamedTuple):
    id: int
    uid: str = ""
    """Empty if the row cannot be read."""
    simulated: bool = False
    published: bool = True
    text: str = ""
    """A JSON object."""


@dataclass(frozen=True)
class Log:
    """A table that only grows. When its file is damaged it is set aside, and the ids begin again."""

    kind: Kind
    file: str
    table: str
    published_and_text: str

    def files(self, state_dir: Path) -> list[str]:
        """Oldest first."""
        damaged = sorted(state_dir.glob(f"{Path(self.file).stem}-damaged-*.sqlite"))
        return [file.name for file in (*damaged, state_dir / self.file) if file.exists()]

    @contextmanager
    def opened(self, state_dir: Path, file: str) -> Iterator["LogReader"]:
        # Never kept open: the writer may rename the file, and a reader would hold up its checkpoints.
        with closing(open_for_reading(state_dir, file)) as connection:
            yield LogReader(self, connection)


RESULTS = Log("results", JOURNAL_FILE, "results", f"published, {RECORD_JSON}")
GAUGES = Log("gauges", READINGS_FILE, "readings", "1, record")


class LogReader:
    def __init__(self, log: Log, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._query = (
            "SELECT id, json_extract(record, '$.uid'), json_extract(record, '$.simulated'),"
            f" {log.published_and_text} FROM {log.table} WHERE id = ?"
        )
        self.last_id = 0
        if is_set_up(connection):
            row = connection.execute(
                "SELECT seq FROM sqlite_sequence WHERE name = ?", (log.table,)
            ).fetchone()
            self.last_id = row[0] if row else 0

    def place(self, cursors: Iterable[tuple[int, str]]) -> int:
        """The furthest of these ids and uids that belongs to this file, or lies in a damaged part of it."""
        fitting = (
            row_id
            for row_id, uid in cursors
            if row_id <= self.last_id and self._message(row_id).uid in (uid, "")
        )
        return max(fitting, default=0)

    def after(self, place: int, limit: int) -> list[Message]:
        return [self._message(row_id) for row_id in range(place + 1, min(place + limit, self.last_id) + 1)]

    def _message(self, row_id: int) -> Message:
        try:
            row = self._connection.execute(self._query, (row_id,)).fetchone()
        except sqlite3.Error as error:
            # Text that is no JSON gives the general error, and text that is no UTF-8 no code at all.
            is_bad_text = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) == sqlite3.SQLITE_ERROR
            if not (is_damage(error) or is_bad_text):
                raise
            row = None
        return Message(*row) if row and row[1] else Message(row_id)
