"""A log in a SQLite file."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from guardpipe.errors import UsageError
from guardpipe.log import tables
from guardpipe.log.records import read_tags
from guardpipe.log.writer import PATIENCE_SECONDS, connection_lock, writer_for
from guardpipe.results import RunRecord


class SQLiteLog:
    """Records every run and firing in a file that many threads and processes can share.

    Writing happens in the background and needs no closing. Trouble with the file never fails or
    stalls a run: it is a warning from the `guardpipe.log` logger.

    Args:
        path: The file. It and its folder are made at the first run.
        tags: Stored with every run, such as `{"prompt": "v2"}`.
        reasons: Also store each firing's place and reason. Both can hold users' data.

    Raises:
        UsageError: The file is not a log, or is a log of a newer format.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        tags: Mapping[str, object] | None = None,
        reasons: bool = False,
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self.tags = read_tags(tags)
        self.reasons = reasons
        if os.path.isdir(self.path):
            raise UsageError(f"{self.path} is a folder. Name a file for the log.")
        # A file that is missing, locked or damaged is the writer's to deal with.
        with (
            connection_lock,
            suppress(sqlite3.Error, OSError),
            closing(tables.connect(self.path, timeout=0)) as db,
        ):
            tables.has_tables(db, self.path)

    def __repr__(self) -> str:
        return f"SQLiteLog({str(self.path)!r}, tags={self.tags!r})"

    def write(self, run: RunRecord, /) -> None:
        """Queue the run. Never waits for the file, and never raises."""
        writer = writer_for(self.path)
        try:
            writer.add(tables.encode(run, self.tags, reasons=self.reasons))
        except Exception as error:
            writer.lose(1, f"a run could not be encoded ({type(error).__name__})")

    def flush(self, timeout: float = PATIENCE_SECONDS) -> bool:
        """Write what is queued, waiting up to `timeout` seconds for a locked file.

        Returns whether every run that this process has logged to the file is now in it.
        """
        return writer_for(self.path).flush(timeout) and not self.lost

    @property
    def lost(self) -> int:
        """How many runs this process could not write to the file."""
        return writer_for(self.path).lost
