"""Searching the journal. A search reads only a narrow index, however large the records are."""

import json
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cellctl.records.journal import stored_time
from cellctl.records.selection import rows_of

LARGEST_ID = 2**63 - 1
_INDEXED = "results INDEXED BY results_for_search"
_IS_PRODUCTION = "published AND NOT coalesce(json_extract(record, '$.request.master_check'), 0)"
"""A part of the production, whose result the PLC got."""


@dataclass(frozen=True)
class Search:
    serial: str = ""
    """Any part of it, in either case."""
    verdict: str = ""
    reason: str = ""
    since: datetime | None = None
    until: datetime | None = None

    def newest(self, journal: sqlite3.Connection, limit: int, before_id: int = LARGEST_ID) -> list[int]:
        return self._ids(journal, "id < ? ORDER BY id DESC", before_id, limit)

    def oldest(self, journal: sqlite3.Connection, limit: int, after_id: int = 0) -> list[int]:
        return self._ids(journal, "id > ? ORDER BY id", after_id, limit)

    def _ids(self, journal: sqlite3.Connection, order: str, from_id: int, limit: int) -> list[int]:
        literal = self.serial.replace("\\", r"\\").replace("%", r"\%").replace("_", r"\_")
        conditions = {
            "verdict = ?": self.verdict,
            "reason = ?": self.reason,
            "time >= ?": self.since and stored_time(self.since),
            "time < ?": self.until and stored_time(self.until),
            r"serial LIKE ? ESCAPE '\'": literal and f"%{literal}%",
        }
        given = {condition: value for condition, value in conditions.items() if value}
        query = f"SELECT id FROM {_INDEXED} WHERE {' AND '.join([*given, order])} LIMIT ?"
        return [record_id for (record_id,) in journal.execute(query, [*given.values(), from_id, limit])]


def fields_of(journal: sqlite3.Connection, ids: Sequence[int], paths: Sequence[str]) -> list[dict[str, Any]]:
    """Oldest first: each record's id, serial and whether it was published, and two or more paths in it."""
    extraction = ", ".join(f"'$.{path}'" for path in paths)
    rows = rows_of(journal, sorted(ids), f"id, serial, published, json_extract(record, {extraction})")
    return [
        {"id": record_id, "serial": serial, "published": bool(published)}
        | dict(zip(paths, json.loads(values), strict=True))
        for record_id, serial, published, values in rows
    ]


def last_id(journal: sqlite3.Connection) -> int:
    return int(journal.execute("SELECT coalesce(max(id), 0) FROM results").fetchone()[0])


def last_reject_id(journal: sqlite3.Connection, after_id: int) -> list[int]:
    """One id, or none."""
    query = (
        f"SELECT id FROM {_INDEXED} WHERE id > ? AND verdict = 'fail' AND {_IS_PRODUCTION}"
        " ORDER BY id DESC LIMIT 1"
    )
    return [record_id for (record_id,) in journal.execute(query, (after_id,))]


def tally(journal: sqlite3.Connection, since: datetime, after_id: int, up_to_id: int) -> Counter[str]:
    """Parts by verdict, and as `called` those for which the operator was wanted."""
    counts: Counter[str] = Counter()
    for verdict, count, called in journal.execute(
        "SELECT verdict, count(*), count(json_extract(record, '$.operator.doubt'))"
        f" FROM {_INDEXED}"
        f" WHERE id > ? AND id <= ? AND time >= ? AND {_IS_PRODUCTION} GROUP BY verdict",
        (after_id, up_to_id, stored_time(since)),
    ):
        counts.update({verdict: count, "called": called})
    return counts
