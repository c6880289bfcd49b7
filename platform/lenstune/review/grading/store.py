"""The grades, in an SQLite file. They are keyed by sky position, and none is ever deleted."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from unicodedata import normalize

from lenstune.errors import UserError
from lenstune.storage.places import require_disk

__all__ = ["Entry", "GradeStore", "Mark", "MockLens", "grader_key", "store_beside"]

VERSION = 1
_APPLICATION = int.from_bytes(b"LTgr")
_PATIENCE = 10  # seconds to wait for another writer

_TABLES = (
    "graders (key TEXT PRIMARY KEY, name TEXT NOT NULL)",
    # One press of a key, which in the grid grades many objects. `token` makes it safe to repeat.
    """actions (id INTEGER PRIMARY KEY, token TEXT NOT NULL, grader TEXT NOT NULL,
        time TEXT NOT NULL, undone INTEGER NOT NULL DEFAULT 0, UNIQUE (grader, token))""",
    """grades (action INTEGER NOT NULL, ra REAL NOT NULL, dec REAL NOT NULL, grade TEXT NOT NULL,
        comment TEXT NOT NULL, seconds REAL NOT NULL, pixels INTEGER NOT NULL)""",
    # A table of their own, so that no query of real grades can return a mock.
    """mock_grades (action INTEGER NOT NULL, host_ra REAL NOT NULL, host_dec REAL NOT NULL,
        grade TEXT NOT NULL, comment TEXT NOT NULL, seconds REAL NOT NULL, pixels INTEGER NOT NULL,
        einstein_radius REAL NOT NULL, contrast REAL NOT NULL, arc_snr REAL NOT NULL)""",
)


@dataclass(frozen=True)
class MockLens:
    einstein_radius: float
    contrast: float
    arc_snr: float


@dataclass(frozen=True)
class Mark:
    """A grade, after `seconds` of looking at a stamp `pixels` wide.

    With a `mock`, the position is that of the galaxy that it was painted on.
    """

    ra: float
    dec: float
    grade: str
    comment: str = ""
    seconds: float = 0.0
    pixels: int = 0
    mock: MockLens | None = None


@dataclass(frozen=True)
class Entry:
    """A mark with its author. Those that were made in one step share an `action`."""

    grader: str
    mark: Mark
    action: str = ""
    order: int = 0


def grader_key(name: str) -> str:
    """Letter case and spacing do not make a second grader, who would have a second vote."""
    return " ".join(normalize("NFKC", name).casefold().split())


def store_beside(scores: Path) -> Path:
    """All score tables in a folder share it, so that a new scoring run finds the old grades."""
    return scores.with_name("grades.sqlite")


@dataclass(frozen=True)
class GradeStore:
    """Each call is one transaction, which is on disk when the call returns."""

    path: Path

    @classmethod
    def open(cls, path: Path, *, create: bool = False) -> Self:
        store = cls(require_disk(path, "Name a file on a disk with --store.").absolute())
        with store._transaction("rwc" if create else "rw", write=create) as database:
            if create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for table in _TABLES:
                    database.execute(f"CREATE TABLE {table}")
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
                database.execute(f"PRAGMA user_version = {VERSION}")
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION:
            raise UserError(f"{path} does not hold grades. Name another file with --store.")
        if version > VERSION:
            raise UserError(
                f"{path} has format version {version}, and this lenstune reads up to {VERSION}. "
                "Upgrade lenstune."
            )
        return store

    def record(self, grader: str, action: str, marks: Sequence[Mark]) -> None:
        """An `action` that is already there is left as it is, even if it has been undone."""
        key, now = grader_key(grader), datetime.now(UTC).isoformat(timespec="seconds")
        with self._transaction(write=True) as database:
            database.execute("INSERT OR IGNORE INTO graders VALUES (?, ?)", (key, grader.strip()))
            added = database.execute(
                "INSERT OR IGNORE INTO actions (token, grader, time) VALUES (?, ?, ?)",
                (action, key, now),
            )
            for mark in marks if added.rowcount else ():
                *values, mock = astuple(mark)
                row = (added.lastrowid, *values, *(mock or ()))
                table = "mock_grades" if mock else "grades"
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def undo(self, grader: str, action: str) -> None:
        """The grades that `action` replaced count again."""
        with self._transaction(write=True) as database:
            database.execute(
                "UPDATE actions SET undone = 1 WHERE grader = ? AND token = ?",
                (grader_key(grader), action),
            )

    def real_grades(self) -> list[Entry]:
        """Oldest first, so a later one of the same grader and object replaces an earlier."""
        return self._entries("grades")

    def mock_grades(self) -> list[Entry]:
        return self._entries("mock_grades")

    def _entries(self, table: str) -> list[Entry]:
        with self._transaction() as database:
            rows = database.execute(
                f"SELECT name, token, marks.* FROM {table} AS marks "
                "JOIN actions ON actions.id = action JOIN graders ON key = grader "
                "WHERE NOT undone ORDER BY action, marks.rowid"
            ).fetchall()
        return [
            Entry(
                name,
                Mark(ra, dec, grade, comment, seconds, pixels, MockLens(*mock) if mock else None),
                token,
                order,
            )
            for name, token, order, ra, dec, grade, comment, seconds, pixels, *mock in rows
        ]

    @contextmanager
    def _transaction(self, mode: str = "rw", write: bool = False) -> Iterator[sqlite3.Connection]:
        # SQLite's default journal, unlike WAL, keeps every grade in the one file that people copy.
        address = f"{self.path.as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, _PATIENCE, uri=True, autocommit=True)) as base:
                base.execute("PRAGMA synchronous = EXTRA")
                base.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield base
                base.execute("COMMIT")
        except sqlite3.Error as error:
            raise UserError(f"The store of grades {self.path} cannot be used: {error}.") from error
