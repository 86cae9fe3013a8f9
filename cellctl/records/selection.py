"""Choosing records for export. SQLite does the work, so that no curve is parsed unless it is wanted."""

import json
import sqlite3
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cellctl.records.attachments import Attachments
from cellctl.records.journal import RECORD_JSON, stored_time

PAGE = 200


@dataclass(frozen=True)
class Selection:
    serials: Sequence[str] = ()
    verdicts: Sequence[str] = ()
    ids: Sequence[int] = ()
    since: datetime | None = None
    until: datetime | None = None
    last: int | None = None

    def record_ids(self, journal: sqlite3.Connection) -> Sequence[int]:
        """Oldest first."""
        conditions = [
            (f"{column} IN (SELECT value FROM json_each(?))", json.dumps(list(choices)))
            for column, choices in (("serial", self.serials), ("verdict", self.verdicts), ("id", self.ids))
            if choices
        ]
        if self.serials:  # Only this lets SQLite use its index of serials.
            conditions.append(("serial != '' AND ?", "1"))
        conditions += [
            (f"time {comparison} ?", stored_time(moment))
            for comparison, moment in ((">=", self.since), ("<", self.until))
            if moment
        ]
        where = " AND ".join(condition for condition, _ in conditions) or "1"
        # The + keeps SQLite from walking the whole table for its order, where an index could narrow it.
        order = "+id" if self.serials or self.since or self.until or not (self.last or conditions) else "id"
        query = f"SELECT id FROM results WHERE {where} ORDER BY {order} DESC LIMIT ?"
        rows = journal.execute(query, [*(value for _, value in conditions), self.last or -1])
        return array("q", (record_id for (record_id,) in rows))[::-1]


def rows_of(journal: sqlite3.Connection, ids: Sequence[int], columns: str) -> Iterator[tuple[Any, ...]]:
    """A page at a time: an open query would keep the daemon's write-ahead log growing behind a slow pipe."""
    query = f"SELECT {columns} FROM results WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    for start in range(0, len(ids), PAGE):
        yield from journal.execute(query, (json.dumps(list(ids[start : start + PAGE])),)).fetchall()


def record_texts(journal: sqlite3.Connection, ids: Sequence[int], attached: Attachments) -> Iterator[str]:
    """Each a JSON object, with `gauges` if the part has readings."""
    for serial, time, text in rows_of(journal, ids, f"serial, time, {RECORD_JSON}"):
        gauges = attached.of(serial, time)
        yield f'{text[:-1]}, "gauges": {json.dumps(gauges)}}}' if gauges else text
