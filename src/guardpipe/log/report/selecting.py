"""Turns a word such as `gpt-5`, `prompt=v2` or `2027-01-04..2027-01-10` into a set of runs."""

from __future__ import annotations

import re
import sqlite3
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from guardpipe.errors import UsageError

_MOMENT = r"\d{4}-\d\d-\d\d(?:T[\d:+Z-]+)?"
_PERIOD = re.compile(rf"({_MOMENT})|({_MOMENT})?\.\.({_MOMENT})?")
_TAG = "EXISTS (SELECT 1 FROM json_each(tags) WHERE {} = ?)"
_NAMES = ("model = ?", _TAG.format("key || '=' || value"), "pipeline = ?", "section = ?")


class Selection(NamedTuple):
    """A condition on the table `runs`, and its parameters."""

    sql: str = "1"
    parameters: tuple[object, ...] = ()

    def __and__(self, other: Selection) -> Selection:
        return Selection(f"{self.sql} AND {other.sql}", self.parameters + other.parameters)

    def finds_runs(self, db: sqlite3.Connection) -> bool:
        return bool(db.execute(f"SELECT 1 FROM runs WHERE {self.sql}", self.parameters).fetchone())


def select(db: sqlite3.Connection, word: str) -> Selection:
    """Read the word as a period, or else as the first kind of name that some run has."""
    if period := _PERIOD.fullmatch(word):
        day, start, end = period.groups()
        bounds = _seconds(day or start or "0001-01-01"), _seconds(day or end or "9999-01-01", True)
        choices = [Selection("started >= ? AND started < ?", bounds)]
    else:
        choices = [Selection(sql, (word,)) for sql in (*_NAMES, _TAG.format("value"))]
    for choice in choices:
        if choice.finds_runs(db):
            return choice
    raise UsageError(f"No run matches {word!r}. {_describe(db)}")


def _seconds(text: str, is_end: bool = False) -> float:
    """Read a moment, in UTC unless it has an offset. A period includes the day that ends it."""
    try:
        moment = datetime.fromisoformat(text)
        if is_end and "T" not in text:
            moment += timedelta(days=1)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{text} is not a date: {error}.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _describe(db: sqlite3.Connection) -> str:
    queries = {
        "Models": "SELECT DISTINCT model FROM runs WHERE model != '' LIMIT 10",
        "Tags": "SELECT DISTINCT key || '=' || value FROM runs, json_each(tags) LIMIT 10",
        "Days (UTC)": "SELECT date(min(started), 'unixepoch') || '..' || "
        "date(max(started), 'unixepoch') FROM runs",
    }
    return " ".join(
        f"{label}: {', '.join(name for (name,) in db.execute(query) if name) or 'none'}."
        for label, query in queries.items()
    )
