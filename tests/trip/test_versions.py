import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import load_pack
from guardpipe_trip.schema import Plan, TripRequest
from guardpipe_trip.versions import Conflict, Trips, Turn

DESTINATION = load_pack("mexico-city").destination


def plan(note):
    request = TripRequest(destination="Mexico City", text="A trip")
    return Plan(request=request, destination=DESTINATION, pack="mexico-city", notes=[note])


@pytest.fixture
def trips(tmp_path):
    return Trips(tmp_path / "new" / "trips.db")


def saved(trips, *notes):
    version = trips.create(plan(notes[0]))
    for note in notes[1:]:
        version = trips.save(version, plan(note), Turn(f"make it {note}", "Done."))
    return version


def test_every_version_comes_back_as_it_was_saved(trips):
    saved(trips, "a", "b'; DROP TABLE versions; --")

    history = Trips(trips.path).history("mexico-city")

    assert [version.plan for version in history] == [plan("a"), plan("b'; DROP TABLE versions; --")]
    assert trips.get("mexico-city") == history[1]
    assert trips.get("mexico-city", 1).request == "A trip"


def test_trips_planned_at_once_get_names_of_their_own(trips):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(trips.create, map(plan, "abc")))

    assert [v.trip for v in trips.latest()] == ["mexico-city", "mexico-city-2", "mexico-city-3"]
    assert {version.plan.notes[0] for version in trips.latest()} == set("abc")


def test_undoing_again_goes_further_back_and_deletes_nothing(trips):
    saved(trips, "a", "b", "c")

    assert [trips.undo("mexico-city").plan.notes for _ in range(2)] == [["b"], ["a"]]
    with pytest.raises(TripError, match="nothing to undo"):
        trips.undo("mexico-city")
    assert [version.plan.notes[0] for version in trips.history("mexico-city")] == list("abcba")


def test_going_back_to_a_named_version_can_itself_be_undone(trips):
    saved(trips, "a", "b", "c")

    assert trips.undo("mexico-city", to=1).plan.notes == ["a"]
    assert trips.undo("mexico-city").plan.notes == ["c"]


def test_the_chat_is_the_last_turns_of_one_trip(trips):
    saved(trips, "a", "b", "c")
    saved(trips, "x", "y")
    trips.remember("mexico-city", Turn("go to Mars", "No."))

    assert trips.chat("mexico-city", last=2) == [("make it c", "Done."), ("go to Mars", "No.")]


def test_of_several_saves_at_once_one_wins_and_the_rest_are_told(trips):
    base = saved(trips, "a")
    together = Barrier(4)

    def save(note):
        together.wait()
        try:
            return Trips(trips.path).save(base, plan(note), Turn(note, "Done."))
        except Conflict:
            return None

    with ThreadPoolExecutor(4) as pool:
        [winner] = filter(None, pool.map(save, "wxyz"))

    assert trips.history("mexico-city") == [base, winner]
    assert trips.chat("mexico-city") == [(winner.request, "Done.")]


# The plan outgrows SQLite's cache, so its pages are in the file itself when the kill comes.
KILLED_BEFORE_COMMIT = """
import os, signal, sqlite3, sys
from guardpipe_trip.versions import Trips, Turn

def connect(*args, real=sqlite3.connect, **options):
    db = real(*args, **options)
    db.set_trace_callback(lambda sql: sql == "COMMIT" and os.kill(os.getpid(), signal.SIGKILL))
    return db

trips = Trips(sys.argv[1])
base = trips.get("mexico-city")
sqlite3.connect = connect
trips.save(base, base.plan.model_copy(update={"notes": ["x" * 5_000_000]}), Turn("grow", "Done."))
"""


def test_a_kill_in_the_middle_of_a_save_loses_no_earlier_version(trips):
    latest = saved(trips, "a", "b")
    before = trips.history("mexico-city"), trips.chat("mexico-city")

    child = subprocess.run([sys.executable, "-c", KILLED_BEFORE_COMMIT, trips.path])

    assert child.returncode == -signal.SIGKILL
    assert trips.path.stat().st_size > 1_000_000
    assert (trips.history("mexico-city"), trips.chat("mexico-city")) == before
    assert trips.save(latest, plan("c"), Turn("c", "Done.")).number == 3


def test_reading_creates_no_file(trips):
    assert trips.latest() == []
    assert not trips.path.parent.exists()


@pytest.mark.parametrize(
    ("trip", "number", "message"),
    [("kyoto", None, "trips are: mexico-city"), ("mexico-city", 0, "no version 0")],
)
def test_a_missing_trip_or_version_is_named(trips, trip, number, message):
    saved(trips, "a")

    with pytest.raises(TripError, match=message):
        trips.get(trip, number)


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 2", "format 2"), ("CREATE TABLE mine (x)", "another program")],
)
def test_a_database_of_another_format_is_refused_and_left_alone(tmp_path, statement, message):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute(statement)
    before = path.read_bytes()

    with pytest.raises(TripError, match=message):
        Trips(path).create(plan("a"))
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("Remember the sun cream. " * 20)

    with pytest.raises(TripError, match=r"notes\.txt.*not a database"):
        Trips(path).latest()
