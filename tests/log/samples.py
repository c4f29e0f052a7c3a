"""Run records, as a runner would hand them to a log."""

import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from guardpipe.log import SQLiteLog
from guardpipe.results import Firing, RunRecord, Usage

MONDAY = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()
DAY = 86400

PASSED = Firing("no_overlap", "check", "passed")
REFUSED = Firing("no_overlap", "check", "refused", at="/days/0", reason="Two rows overlap.")


def record(*firings, **changes):
    """A run that passed, of a pipeline whose rules are those that its firings name."""
    own = [(f.rule, f.kind) for f in firings if f.kind in ("step", "check", "repair")]
    fields = {
        "pipeline": "planner",
        "section": "",
        "verb": "run",
        "model": "small",
        "started": MONDAY,
        "seconds": 1.5,
        "ok": True,
        "error": "",
        "attempts": 1,
        "rules": tuple(dict.fromkeys(own)),
        "firings": firings,
        "usage": Usage(100, 20, 1),
    }
    return RunRecord(**fields | changes)


def write(path, records, **options):
    log = SQLiteLog(path, **options)
    for run in records:
        log.write(run)
    assert log.flush()
    return path


def query(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(sql).fetchall()


def run_program(path, body):
    """Run a program of its own that has `log`, `record` and `PASSED`, and return its errors."""
    head = (
        "from guardpipe.log import SQLiteLog\n"
        "from tests.log.samples import PASSED, record\n"
        f"log = SQLiteLog({str(path)!r})\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", head + textwrap.dedent(body)],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 0, done.stderr
    return done.stderr
