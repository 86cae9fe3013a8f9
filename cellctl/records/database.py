"""A SQLite file that the daemon writes: versioned, and set aside when it is found damaged."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import structlog

from cellctl.errors import CellctlError

log = structlog.get_logger()

FORMAT_VERSION = 1
SIDE_FILES = ("-wal", "-shm")
_RESTING_LOG_BYTES = 8 << 20
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class NewerFormatError(CellctlError):
    pass


def format_version(connection: sqlite3.Connection, file: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{file}: record format {version} is newer than this cellctl reads ({FORMAT_VERSION}); upgrade it"
        )
    return version


class Database:
    """The daemon's connection to one file. After a failure the next call opens the file afresh."""

    def __init__(self, file: Path, schema: str, synchronous: Literal["FULL", "NORMAL"] = "FULL") -> None:
        self._file = file
        self._log_file = Path(f"{file}-wal")
        self._schema = schema
        self._synchronous = synchronous
        self._connection: sqlite3.Connection | None = None
        self._opened_inodes: list[int] = []

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def checkpoint(self) -> None:
        """Empty the log, so that no commit has to, and the next ones overwrite it: growing it is slower."""
        if self._connection:
            with suppress(sqlite3.Error):  # Nothing is lost, and a lasting fault fails the next commit.
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._connection or self._open()
            # SQLite goes on writing happily to a file that has been deleted or replaced.
            if self._inodes() != self._opened_inodes:
                raise OSError(f"{self._file} was replaced while in use")
        except (sqlite3.Error, OSError, NewerFormatError) as error:
            self.close()
            if is_damage(error):
                self._set_aside()
            raise

    def _open(self) -> sqlite3.Connection:
        self._connection = connection = sqlite3.connect(self._file, isolation_level=None, timeout=1)
        version = format_version(connection, self._file)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {self._synchronous}")
        # A long read, such as a backup, makes the log grow; this lets it shrink again.
        connection.execute(f"PRAGMA journal_size_limit = {_RESTING_LOG_BYTES}")
        if version == 0:
            connection.executescript(self._schema)
        connection.execute("PRAGMA user_version")  # The first read opens the log.
        self._opened_inodes = self._inodes()
        return connection

    def _inodes(self) -> list[int]:
        return [file.stat().st_ino for file in (self._file, self._log_file)]

    def _set_aside(self) -> None:
        name = f"{self._file.stem}-damaged-{datetime.now(UTC):%Y%m%dT%H%M%S%f}.sqlite"
        for suffix in ("", *SIDE_FILES):
            with suppress(FileNotFoundError):
                Path(f"{self._file}{suffix}").rename(self._file.with_name(name + suffix))
        log.error("a damaged database was set aside", file=str(self._file.with_name(name)))


def is_set_up(connection: sqlite3.Connection) -> bool:
    """A file has no tables until its writer's first commit."""
    return bool(connection.execute("PRAGMA user_version").fetchone()[0])


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED
