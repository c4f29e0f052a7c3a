"""Saved trips: every version of each, and the chat that led to it, in one SQLite file."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from anyascii import anyascii
from attrs import field, frozen
from pydantic import ValidationError

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import data_folder
from guardpipe_trip.schema import Plan

FORMAT = 1

_TABLES = (
    """CREATE TABLE versions (
        trip TEXT NOT NULL,
        number INTEGER NOT NULL,
        saved TEXT NOT NULL,
        request TEXT NOT NULL,
        previous INTEGER,
        plan TEXT NOT NULL,
        PRIMARY KEY (trip, number)
    )""",
    "CREATE TABLE chat (trip TEXT NOT NULL, request TEXT NOT NULL, reply TEXT NOT NULL)",
    "CREATE INDEX chat_by_trip ON chat (trip)",
)
_SELECT = "SELECT trip, number, saved, request, previous, plan FROM versions"


class Conflict(TripError):
    """Another edit saved a version first. Nothing was overwritten."""


class Turn(NamedTuple):
    """What the traveller asked for, and what they were told."""

    request: str
    reply: str


@frozen
class Version:
    """One saved state of a trip. Versions count from 1, and never change.

    Attributes:
        request: The words that led to it.
        previous: The version that `undo` goes back to, if there is one.
    """

    trip: str
    number: int
    saved: datetime
    request: str
    previous: int | None
    _json: str = field(repr=False, alias="json")

    @property
    def plan(self) -> Plan:
        """A fresh copy of the plan."""
        try:
            return Plan.model_validate_json(self._json)
        except ValidationError as error:
            raise TripError(
                f"Version {self.number} of {self.trip} is damaged, or was saved by a newer release."
            ) from error


class Trips:
    """The trips in one file: by default, `trips.db` in the data folder.

    Every method is one transaction, so threads and processes can share the file, and a save that
    is cut short leaves no trace. Every failure is a `TripError`.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = Path(path) if path else data_folder() / "trips.db"

    def create(self, plan: Plan) -> Version:
        """Save version 1 of a new trip, named for its destination: `kyoto`, then `kyoto-2`."""
        stem = "-".join(re.findall("[a-z0-9]+", anyascii(plan.destination.name).lower())) or "trip"
        with self._transaction(write=True) as db:
            names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
            name = next(name for name in names if not _latest_number(db, name))
            return _insert(db, name, 1, plan, plan.request.text, None)

    def save(self, base: Version, plan: Plan, turn: Turn) -> Version:
        """Save `plan` as the version after `base`. Raises `Conflict` if there already is one."""
        with self._transaction(write=True) as db:
            if (latest := _latest_number(db, base.trip)) != base.number:
                raise Conflict(
                    f"Another edit saved version {latest} of {base.trip} while this one was working"
                    f" from version {base.number}, so this one was not saved. Run it again."
                )
            _remember(db, base.trip, turn)
            return _insert(db, base.trip, base.number + 1, plan, turn.request, base.number)

    def undo(self, trip: str, to: int | None = None) -> Version:
        """Save an earlier plan as a new version: version `to`, or the one before the last edit.

        Undoing again goes one edit further back. No version is ever deleted.
        """
        with self._transaction(write=True) as db:
            latest = _get(db, trip, None)
            if to is None and latest.previous is None:
                raise TripError(f"{trip} is as it was first planned: there is nothing to undo.")
            target = _get(db, trip, latest.previous if to is None else to)
            request = f"Go back to version {target.number}"
            _remember(db, trip, Turn(request, "Done. The later changes no longer hold."))
            previous = target.previous if to is None else latest.number
            return _insert(db, trip, latest.number + 1, target.plan, request, previous)

    def get(self, trip: str, number: int | None = None) -> Version:
        """Return a version: by default, the latest."""
        with self._transaction() as db:
            return _get(db, trip, number)

    def history(self, trip: str) -> list[Version]:
        """Return every version of a trip, the oldest first."""
        with self._transaction() as db:
            _get(db, trip, None)
            rows = db.execute(f"{_SELECT} WHERE trip = ? ORDER BY number", [trip])
            return [_version(*row) for row in rows]

    def latest(self) -> list[Version]:
        """Return the latest version of every trip, the most recently saved last."""
        newest = "SELECT max(rowid) FROM versions GROUP BY trip"
        with self._transaction() as db:
            rows = db.execute(f"{_SELECT} WHERE rowid IN ({newest}) ORDER BY rowid")
            return [_version(*row) for row in rows]

    def remember(self, trip: str, turn: Turn) -> None:
        """Add to the chat a request that saved no version."""
        with self._transaction(write=True) as db:
            _remember(db, trip, turn)

    def chat(self, trip: str, last: int = 3) -> list[Turn]:
        """Return the last few turns, the oldest first."""
        query = "SELECT request, reply FROM chat WHERE trip = ? ORDER BY rowid DESC LIMIT ?"
        with self._transaction() as db:
            return [Turn(*row) for row in db.execute(query, [trip, last])][::-1]

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if write:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            # A reader creates nothing, not even the tables that a first save is about to.
            has_data = self.path.exists() and self.path.stat().st_size
            path = self.path if write or has_data else ":memory:"
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._prepare(db)
                yield db
                db.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            raise TripError(f"Cannot use the saved trips in {self.path}: {error}.") from error

    def _prepare(self, db: sqlite3.Connection) -> None:
        [found] = db.execute("PRAGMA user_version").fetchone()
        if found == FORMAT:
            return
        if found:
            raise TripError(f"{self.path} has format {found}; this release reads format {FORMAT}.")
        if db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise TripError(f"{self.path} is another program's database, not a file of trips.")
        for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT}"):
            db.execute(statement)


def _version(trip: str, number: int, saved: str, *rest: Any) -> Version:
    return Version(trip, number, datetime.fromisoformat(saved), *rest)


def _latest_number(db: sqlite3.Connection, trip: str) -> int:
    return db.execute("SELECT max(number) FROM versions WHERE trip = ?", [trip]).fetchone()[0] or 0


def _get(db: sqlite3.Connection, trip: str, number: int | None) -> Version:
    latest = _latest_number(db, trip) if trip.isascii() else 0  # SQLite refuses stray bytes.
    if not latest:
        known = ", ".join(name for [name] in db.execute("SELECT DISTINCT trip FROM versions"))
        hint = f"The saved trips are: {known}." if known else "Plan one first."
        raise TripError(f"There is no trip named {trip!r}. {hint}")
    if number is not None and not 1 <= number <= latest:
        raise TripError(f"{trip} has no version {number}. Its latest is {latest}.")
    rows = db.execute(f"{_SELECT} WHERE trip = ? AND number = ?", [trip, number or latest])
    return _version(*rows.fetchone())


def _insert(
    db: sqlite3.Connection, trip: str, number: int, plan: Plan, request: str, previous: int | None
) -> Version:
    saved = datetime.now(UTC).isoformat(timespec="seconds")
    row = (trip, number, saved, request, previous, plan.model_dump_json())
    db.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?)", row)
    return _version(*row)


def _remember(db: sqlite3.Connection, trip: str, turn: Turn) -> None:
    db.execute("INSERT INTO chat VALUES (?, ?, ?)", [trip, *turn])
