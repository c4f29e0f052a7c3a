import io
import json

import pytest
from rich.console import Console

from guardpipe.log import SQLiteLog
from guardpipe.log.report import read_report
from guardpipe_trip import demo
from guardpipe_trip.cli import main
from guardpipe_trip.schema import SECTION_TITLES, Plan
from guardpipe_trip.terminal import show_plan
from tests.trip.trips import obedient_model


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GUARDPIPE_TRIP_HOME", str(tmp_path))
    monkeypatch.setenv("GUARDPIPE_MODEL", "ollama:test")
    return tmp_path


@pytest.fixture
def model(monkeypatch):
    """Stands in for the chosen model, and returns the names asked for."""
    names = []
    monkeypatch.setattr(
        "guardpipe_trip.cli.options.model_of",
        lambda args: names.append(args.model) or obedient_model(),
    )
    return names


def test_plan_prints_progress_the_plan_and_what_fired_and_logs_by_default(home, model, capsys):
    assert main(["plan", "Three days in Kyoto"]) == 0

    out, err = capsys.readouterr()
    assert all(title in out for title in SECTION_TITLES.values())
    assert all(words in err for words in ("Day 3:", "What fired", "10 of 10 sections"))
    assert model == ["ollama:test"]
    assert SQLiteLog(home / "log.sqlite").flush()
    assert "no_overlap" in json.dumps(read_report(home / "log.sqlite"))


def test_json_goes_alone_to_standard_output_and_the_page_to_its_file(home, model, capsys):
    page = home / "trip.html"
    options = ["--json", "--html", str(page), "--no-log", "--model", "ollama:other"]

    assert main(["plan", "Two", "days", "in", "Lisbon", *options]) == 0

    assert Plan.model_validate_json(capsys.readouterr().out).title == "2 days in Lisbon"
    assert "model-written sample data" in page.read_text(encoding="utf-8")
    assert model == ["ollama:other"]
    assert not (home / "log.sqlite").exists()


def test_an_unknown_destination_is_turned_down_before_any_model_is_set_up(model, capsys):
    assert main(["plan", "Three days in Atlantis"]) == 1

    assert "Kyoto, Lisbon, Mexico City" in capsys.readouterr().err
    assert model == []


def test_a_page_that_cannot_be_written_is_reported_before_planning(home, model, capsys):
    with pytest.raises(SystemExit):
        main(["plan", "Kyoto", "--html", str(home / "absent" / "trip.html")])

    assert "folder" in capsys.readouterr().err
    assert model == []


def test_a_name_that_is_no_model_is_an_error_that_lists_the_forms(capsys):
    assert main(["plan", "Kyoto", "--model", "gpt"]) == 1

    assert "openai:NAME" in capsys.readouterr().err


def test_the_demo_says_that_it_is_scripted_and_writes_no_file(home, capsys):
    assert main(["demo"]) == 0

    out = capsys.readouterr().out
    assert all(words in out for words in ("scripted", "(partial)", "could not be verified"))
    assert list(home.iterdir()) == []


def test_model_text_stays_text_in_the_terminal():
    plan = demo.plan_demo().plan
    hostile = "[blink]x[/] \x1b]0;title\x07"
    plan.overview.summary = plan.itinerary.days[0].title = hostile
    plan.itinerary.days[0].rows[0].note = hostile
    console = Console(file=io.StringIO(), width=200)

    show_plan(plan, console)

    assert console.file.getvalue().count("[blink]x[/]") == 3
    assert "\x1b" not in console.file.getvalue()
