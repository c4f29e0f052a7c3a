import re
from html.parser import HTMLParser

import pytest

from guardpipe.errors import UsageError
from guardpipe.log.report import page, read_report
from guardpipe.results import Firing, Usage
from tests.log.samples import DAY, MONDAY, PASSED, REFUSED, query, record, write

FENCE = Firing("code_fence", "reading", "changed")
FILLED = Firing("add_ids", "step", "filled")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "runs.db"


def rates(report):
    return {rule["rule"]: (rule["hits"], rule["runs"]) for rule in report["rules"]}


def test_each_run_has_exactly_one_outcome(path):
    runs = [
        record(PASSED),
        record(FILLED),
        record(Firing("links", "repair", "changed")),
        record(FENCE),
        record(Firing("totals", "step", "changed")),
        record(FENCE, REFUSED, PASSED, attempts=2),
        record(REFUSED, REFUSED, attempts=2, ok=False),
        record(ok=False, error="ModelError"),
    ]

    report = read_report(write(path, runs))

    assert report["runs"] == 8
    assert report["outcomes"] == {
        "first_time": 3,
        "settled": 2,
        "retried": 1,
        "refused": 1,
        "error": 1,
    }


def test_a_rule_counts_once_in_a_run_and_only_in_runs_that_reached_it(path):
    unreached = record(Firing("schema", "schema", "refused"), rules=(("no_overlap", "check"),))
    runs = [record(*[REFUSED] * 30, PASSED), record(PASSED), record(PASSED), unreached]

    assert rates(read_report(write(path, runs))) == {"no_overlap": (1, 3), "schema": (1, 4)}


def test_an_outage_does_not_dilute_the_rates(path):
    runs = [record(FENCE), record(PASSED), *[record(ok=False, error="ModelError")] * 8]

    assert rates(read_report(write(path, runs))) == {"code_fence": (1, 2)}


def test_filling_is_neither_a_firing_nor_idleness(path):
    report = read_report(write(path, [record(FILLED, PASSED)] * 3))

    assert rates(report) == {"add_ids": (0, 3)}
    assert [rule["rule"] for rule in report["never_fired"]] == ["no_overlap"]


def test_a_rule_that_never_even_ran_is_listed(path):
    report = read_report(write(path, [record(rules=(("links", "repair"),))]))

    assert [(rule["rule"], rule["runs"]) for rule in report["never_fired"]] == [("links", 0)]


def test_rates_are_kept_apart_by_section_and_by_day(path):
    runs = [
        record(REFUSED, section="dining"),
        record(PASSED, section="dining", started=MONDAY + DAY / 2),
        record(PASSED, section="visa"),
    ]

    report = read_report(write(path, runs))

    (rule,) = report["rules"]
    assert rule["section"] == "dining"
    assert rule["days"] == {
        "2027-01-04": {"hits": 1, "runs": 1},
        "2027-01-05": {"hits": 0, "runs": 1},
    }
    assert [(s["section"], s["runs"]) for s in report["sections"]] == [("dining", 2), ("visa", 1)]
    assert [day["runs"] for day in report["days"]] == [2, 1]


def test_dropped_repairs_are_counted_by_cause(path):
    runs = [record(Firing("roads", "repair", "dropped", cause=c)) for c in ("timeout", "check")]

    report = read_report(write(path, [*runs, runs[0]]))

    drops = [(drop["rule"], drop["cause"], drop["hits"]) for drop in report["dropped_repairs"]]
    assert drops == [("roads", "timeout", 2), ("roads", "check", 1)]


def test_tokens_add_up(path):
    runs = [record(usage=Usage(10, 5, 2, 8)), record(usage=Usage(1, 2, 1, 0, True))]

    tokens = read_report(write(path, runs))["tokens"]

    assert tokens == {"input": 11, "output": 7, "total": 18, "retry": 8, "estimated": True}


def test_runs_deleted_with_sql_leave_the_report(path):
    write(path, [record(REFUSED, model="old"), record(PASSED)])

    query(path, "DELETE FROM runs WHERE model = 'old'")

    assert rates(read_report(path)) == {}
    assert query(path, "SELECT outcome FROM firings") == [("passed",)]


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "runs.db"
    write(path, [record(started=MONDAY + n * DAY) for n in range(5)], tags={"prompt": "v1"})
    return write(path, [record(model="../big=1", section="visa")] * 2, tags={"prompt": "v2"})


@pytest.mark.parametrize(
    ("only", "runs"),
    [
        (["small"], 5),
        (["../big=1"], 2),
        (["prompt=v2"], 2),
        (["v1"], 5),
        (["planner"], 7),
        (["visa"], 2),
        (["2027-01-04"], 3),
        (["2027-01-05..2027-01-07"], 3),
        (["..2027-01-05"], 4),
        (["2027-01-07.."], 2),
        (["2027-01-08T13:00+02:00.."], 1),
        (["2027-01-04", "small"], 1),
    ],
)
def test_runs_can_be_chosen_by_name_tag_or_period(week, only, runs):
    assert read_report(week, only=only)["runs"] == runs


@pytest.mark.parametrize(
    ("word", "message"), [("smol", "Models: small"), ("2027-02-30", "not a date")]
)
def test_a_word_that_chooses_nothing_is_an_error(week, word, message):
    with pytest.raises(UsageError, match=message):
        read_report(week, only=[word])


def test_a_missing_log_is_an_error_and_is_not_created(path):
    with pytest.raises(UsageError, match="no log file"):
        read_report(path)
    assert not path.exists()


def test_an_empty_log_has_a_page(path):
    path.touch()

    assert "No runs" in page.render(read_report(path))


def test_the_page_fetches_nothing_and_shows_names_as_text(path):
    name = '"><script src="//example.com/x.js"></script>'
    firings = Firing(name, "repair", "dropped", cause=name), Firing(name, "check", "passed")
    runs = [
        record(*firings, pipeline=name, section=name * n, model=name + str(day), started=day * DAY)
        for day in (1, 3)
        for n in (1, 2)
    ]
    report = read_report(write(path, runs), only=[name], compare=(name + "1", name + "3"))
    markup, text = set(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            markup.update([tag], dict(attrs))

        def handle_data(self, data):
            text.append(data)

    html = page.render(report)
    Reader().feed(html)

    assert markup.isdisjoint({"script", "src", "href"})
    assert not re.search(r"url\(|@import", html)
    assert name in "".join(text)
