import pickle
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from guardpipe.errors import UsageError
from guardpipe.log import SQLiteLog, writer
from guardpipe.log.report import read_report
from guardpipe.results import Firing, Usage
from tests.log.samples import MONDAY, PASSED, REFUSED, query, record, run_program, write

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


def runs_in(path):
    return query(path, "SELECT count(*) FROM runs")[0][0]


def test_a_run_and_every_firing_can_be_read_back_with_sql(path):
    second_try = PASSED._replace(attempt=2, seconds=0.25)
    run = record(REFUSED, second_try, section="days", attempts=2, usage=Usage(7, 5, 2, 3, True))

    write(path, [run], tags={"prompt": 2})

    (row,) = query(path, "SELECT * FROM runs")
    assert row[:8] == (1, MONDAY, 1.5, "planner", "days", "run", "small", '{"prompt":"2"}')
    assert row[8:16] == ("retried", "", 2, 2, 7, 5, 3, 1)
    assert query(path, "SELECT * FROM firings") == [
        (1, "no_overlap", "check", "refused", 1, 0.0, "", None, None),
        (1, "no_overlap", "check", "passed", 2, 0.25, "", None, None),
    ]


def test_places_and_reasons_are_stored_on_request(path):
    write(path, [record(REFUSED)], reasons=True)

    assert query(path, "SELECT at, reason FROM firings") == [("/days/0", "Two rows overlap.")]


def test_any_name_survives_as_a_file_a_pipeline_or_a_tag(tmp_path):
    name = "京都 '; -- %41 #?\"\n"
    path = tmp_path / "new folder" / "a%41#b é.db"

    write(path, [record(Firing(name, "check", "refused"), pipeline=name)], tags={name: name})

    (rule,) = read_report(path, only=[f"{name}={name}"])["rules"]
    assert (rule["pipeline"], rule["rule"]) == (name, name)
    assert [file.name for file in path.parent.iterdir()] == [path.name]


def test_no_file_is_made_before_the_first_run(path):
    assert SQLiteLog(path).flush()
    assert not path.exists()


def test_a_log_keeps_its_file_when_pickled_or_when_the_folder_changes(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    log = SQLiteLog(path.name, tags={"a": "b"})
    log.write(record())
    monkeypatch.chdir(path.parent.parent)

    copy = pickle.loads(pickle.dumps(log))
    copy.write(record())

    assert copy.flush()
    assert query(path, "SELECT tags FROM runs") == [('{"a":"b"}',)] * 2


def test_a_file_that_is_moved_away_is_started_again(path):
    write(path, [record(PASSED)] * 2).rename(path.with_name("old.db"))

    write(path, [record(PASSED)])

    assert read_report(path)["runs"] == 1
    assert read_report(path.with_name("old.db"))["runs"] == 2


def test_many_threads_lose_nothing(path):
    log = SQLiteLog(path)
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(log.write, [record(PASSED, attempts=n) for n in range(2000)]))

    assert log.flush()
    assert query(path, "SELECT count(*), count(DISTINCT attempts) FROM runs") == [(2000, 2000)]


@posix
def test_every_normal_exit_writes_each_run_exactly_once(path):
    run_program(
        path,
        """
        import atexit, multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        def runs(name):
            return [record(PASSED, pipeline=name)] * 50

        for run in runs("before the fork"):
            log.write(run)
        fork = multiprocessing.get_context("fork")
        with fork.Pool(4) as pool:
            pool.map(log.write, runs("terminated pool"))
        with ProcessPoolExecutor(4, mp_context=fork) as pool:
            list(pool.map(log.write, runs("executor")))
        atexit.register(log.write, record(pipeline="atexit"))
        log.write(record(pipeline="last line"))
        """,
    )

    assert dict(query(path, "SELECT pipeline, count(*) FROM runs GROUP BY 1")) == {
        "before the fork": 50,
        "terminated pool": 50,
        "executor": 50,
        "last line": 1,
        "atexit": 1,
    }


@posix
def test_a_worker_that_sleeps_through_its_termination_still_flushes_and_ends(path):
    run_program(
        path,
        """
        import multiprocessing, signal, time

        def work():
            log.write(record())
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            ready.set()
            time.sleep(30)

        fork = multiprocessing.get_context("fork")
        ready, worker = fork.Event(), fork.Process(target=work, daemon=True)
        worker.start()
        ready.wait()
        worker.terminate()
        worker.join()
        assert worker.exitcode == 128 + signal.SIGTERM
        """,
    )

    assert runs_in(path) == 1


@pytest.mark.slow
def test_many_busy_processes_that_start_at_once_lose_nothing(path):
    run_program(
        path,
        """
        import multiprocessing
        with multiprocessing.get_context("spawn").Pool(12) as pool:
            pool.map(log.write, [record(*[PASSED] * 10)] * 60_000, chunksize=100)
        """,
    )

    assert runs_in(path) == 60_000


def test_runs_wait_in_memory_while_the_file_is_locked(path, caplog):
    write(path, [record()])
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        log = SQLiteLog(path)
        log.write(record())

        assert not log.flush(timeout=0.1)
        assert "locked" in caplog.text

    assert log.flush()
    assert runs_in(path) == 2


def test_a_full_backlog_drops_runs_and_the_report_says_how_many(path, monkeypatch, caplog):
    write(path, [record()])
    monkeypatch.setattr(writer, "BACKLOG_BYTES", 2000)
    log = SQLiteLog(path)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        for _ in range(100):
            log.write(record())

    assert not log.flush()
    report = read_report(path)
    assert report["lost"] == log.lost > 50
    assert report["runs"] + report["lost"] == 101
    assert caplog.text.count("losing runs") == 1


def test_a_program_ends_and_says_so_if_the_file_stays_locked(path):
    write(path, [record()])
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        errors = run_program(
            path,
            """
            from guardpipe.log import writer
            writer.PATIENCE_SECONDS = 0.1
            log.write(record())
            """,
        )

    assert "(1 lost so far)" in errors


@posix
def test_a_full_disk_is_reported_and_logging_goes_on_once_there_is_room(path):
    errors = run_program(
        path,
        """
        from resource import RLIMIT_FSIZE, getrlimit, setrlimit

        log.write(record())
        assert log.flush()
        room = getrlimit(RLIMIT_FSIZE)
        setrlimit(RLIMIT_FSIZE, (40_000, room[1]))
        log.write(record(*[PASSED] * 5000))
        assert not log.flush()
        setrlimit(RLIMIT_FSIZE, room)
        log.write(record())
        """,
    )

    assert "losing runs" in errors
    report = read_report(path)
    assert (report["runs"], report["lost"]) == (2, 1)


def test_a_path_that_cannot_be_written_is_reported_and_never_raises(path, caplog):
    path.write_text("a file, not a folder")
    log = SQLiteLog(path / "runs.db")

    log.write(record())

    assert not log.flush()
    assert log.lost == 1
    assert str(path) in caplog.text


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("Dear diary\n"), "not a guardpipe log"),
        (lambda path: query(path, "CREATE TABLE runs (miles)"), "not a guardpipe log"),
        (lambda path: query(write(path, [record()]), "PRAGMA user_version = 2"), "format 2"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(path, spoil, message, caplog):
    made_earlier = SQLiteLog(path)
    spoil(path)
    before = path.read_bytes()

    with pytest.raises(UsageError, match=message):
        SQLiteLog(path)
    with pytest.raises(UsageError, match=message):
        read_report(path)
    made_earlier.write(record())

    assert not made_earlier.flush()
    assert message in caplog.text
    assert path.read_bytes() == before


def test_tags_that_are_no_mapping_are_refused(path):
    with pytest.raises(UsageError, match="mapping"):
        SQLiteLog(path, tags="v2")
