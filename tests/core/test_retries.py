"""What a retry asks for, what it shows the model, and how its reply is merged."""

import json

import pytest
from pydantic import BaseModel

from guardpipe import Pipeline, Problem, each
from guardpipe.events import ItemAccepted, Retrying
from guardpipe.testing import Reply, ScriptedModel
from tests.core.plans import (
    Day,
    Trip,
    add_url,
    by_day,
    day,
    entries,
    events_of,
    hours_of,
    last_words,
    page_after,
    short_enough,
    trip,
)
from tests.core.test_rule_order import TwoLists, places
from tests.core.test_streaming import no_fives

TWO_LISTS = Pipeline(TwoLists, checks=[each(name, short_enough) for name in ("first", "second")])


def draft_shown(model):
    return model.requests[-1].messages[-2]["content"]


def asked_for(model, name="days"):
    return model.requests[-1].schema["properties"][name]


def cut_before(data, words, finish="token_limit"):
    return Reply(json.dumps(data).partition(words)[0], finish=finish)


def retitle(value):
    return "Say more." if value.title == "Tour" else None


def test_text_is_asked_for_with_the_callers_words_alone_and_sent_back_as_written():
    model = ScriptedModel(['Say "hi"', "Hi"])

    Pipeline(str, checks=[lambda text: "No quotes." if '"' in text else None]).run(model, "Greet")

    assert list(model.requests[0].messages) == [{"role": "user", "content": "Greet"}]
    assert [request.schema for request in model.requests] == [None, None]
    assert draft_shown(model) == 'Say "hi"'


@pytest.mark.parametrize("reply", ["No JSON", json.dumps(trip(1, 2)) + json.dumps(trip(3))])
def test_an_unreadable_reply_is_sent_back_and_asked_for_whole(reply):
    model = ScriptedModel([reply, trip(4)])

    assert hours_of(by_day().run(model, "Plan")) == [4]
    assert draft_shown(model) == reply
    assert model.requests[1].schema == model.requests[0].schema


def test_a_reply_is_streamed_only_if_something_can_use_its_items():
    settling, model = Pipeline(Trip, steps=[each("days", add_url)]), ScriptedModel([trip(1)] * 4)

    settling.run(model, "Plan")
    events_of(Pipeline(Trip), model)
    events_of(settling, model)
    by_day().run(model, "Plan")

    assert [request.stream for request in model.requests] == [False, False, True, True]


@pytest.mark.parametrize(
    ("check", "second", "still_shown"),
    [(retitle, trip(1, title="New"), []), (no_fives, entries((1, day(1, 6))), ["/days/0"])],
)
def test_what_a_retry_will_replace_leaves_the_page_first(check, second, still_shown):
    pipeline = Pipeline(Trip, checks=[each("days", short_enough), check])

    events = events_of(pipeline, ScriptedModel([trip(1, 5), second]))

    kinds = [type(event) for event in events]
    first_new_item = kinds.index(ItemAccepted, kinds.index(Retrying))
    assert list(page_after(events[:first_new_item])) == still_shown


def test_a_whole_value_step_works_on_each_attempts_items_afresh():
    def lengthen(value):
        for item in value.days:
            item.hours += 1
        return value

    def note_city(item):
        settled.append(item.city)
        return item

    settled, checks = [], [each("days", short_enough), no_fives]
    pipeline = Pipeline(Trip, steps=[each("days", note_city), lengthen], checks=checks)

    result = pipeline.run(ScriptedModel([trip(1, 4), entries((1, day(1, 6)))]), "Plan")

    assert hours_of(result) == [2, 7]
    assert settled == ["City 00", "City 01", "City 01"]


def test_a_reply_that_just_stops_in_a_list_is_resumed():
    model = ScriptedModel([cut_before(trip(1, 2), "City 01", "stop"), entries((1, day(1, 2)))])

    assert hours_of(by_day().run(model, "Plan")) == [1, 2]


def test_a_reply_cut_before_its_first_item_is_asked_for_whole():
    model = ScriptedModel([cut_before(trip(1), "City 00"), trip(2, title="New")])

    assert by_day().run(model, "Plan").value.title == "New"


def test_a_reply_cut_after_its_list_is_asked_only_for_the_other_fields():
    model = ScriptedModel([cut_before(trip(1, note="Enjoy"), "Enjoy"), {"note": "Enjoy"}])

    assert by_day().run(model, "Plan").value == Trip(**trip(1, note="Enjoy"))
    assert list(model.requests[1].schema["properties"]) == ["note"]


def test_a_model_that_never_writes_the_other_fields_runs_out_of_retries():
    first = cut_before(trip(1, note="Enjoy"), "Enjoy", "stop")

    assert by_day().run(ScriptedModel([first, "No JSON"]), "Plan").usage.calls == 2


@pytest.mark.parametrize(
    ("bounds", "least", "most"),
    [({}, 1, None), ({"minItems": 5, "maxItems": 6}, 3, 4), ({"maxItems": 3}, 1, 1)],
)
def test_a_resume_asks_for_as_many_items_as_are_left(bounds, least, most):
    model = ScriptedModel([trip(1, 2, 20), entries((2, day(2, 3)))])

    by_day(narrow=lambda context: {"days": bounds}).run(model, "Plan", context=None)

    assert (asked_for(model)["minItems"], asked_for(model).get("maxItems")) == (least, most)


def test_a_list_with_no_room_left_is_asked_for_whole():
    model = ScriptedModel([trip(1, 20), trip(2)])
    pipeline = by_day(narrow=lambda context: {"days": {"maxItems": 1}})

    assert hours_of(pipeline.run(model, "Plan", context=None)) == [2]


@pytest.mark.parametrize("later", [[day(2)], entries((0, day(2)))["days"]])
def test_a_resume_takes_a_list_not_yet_begun_with_or_without_indexes(later):
    second = entries((1, day(1)), name="first", second=later)
    model = ScriptedModel([{"first": [day(0), day(1, 20)]}, second])

    assert TWO_LISTS.run(model, "Plan").value == TwoLists(first=[day(0), day(1)], second=[day(2)])


def test_a_resume_cannot_add_to_a_finished_list():
    second = {**entries((1, day(9)), name="first"), **entries((0, day(1)), name="second")}
    model = ScriptedModel([{"first": [day(0)], "second": [day(1, 20)]}, second])

    assert TWO_LISTS.run(model, "Plan").value == TwoLists(first=[day(0)], second=[day(1)])


def test_items_that_have_an_index_and_an_item_of_their_own_are_not_unwrapped():
    class Line(BaseModel):
        index: int
        item: str

    class Order(BaseModel):
        days: list[Day]
        lines: list[Line]

    second = entries((1, day(1)), lines=[{"index": 7, "item": "tea"}])
    pipeline = Pipeline(Order, checks=[each("days", short_enough)])

    result = pipeline.run(ScriptedModel([trip(1, 20), second]), "Plan")

    assert result.value.lines == [Line(index=7, item="tea")]


@pytest.mark.parametrize(
    ("second", "rule"),
    [
        (entries((-1, day(1, 2)), (1, day(1, 2))), "missing_item"),
        ({"answer": "Sorry"}, "schema"),
        ("", "empty"),
    ],
)
def test_a_resume_in_the_wrong_form_is_refused_with_its_cause(second, rule):
    result = by_day().run(ScriptedModel([trip(1, 20), second]), "Plan")

    assert [problem.rule for problem in result.problems] == [rule]


def test_after_a_failed_resume_the_draft_is_all_that_was_written():
    model = ScriptedModel([trip(1, 20), entries((1, day(1, 30)))])

    assert json.loads(by_day().run(model, "Plan").draft) == trip(1, 30)


def test_after_a_failed_rewrite_the_draft_is_the_merged_whole():
    model = ScriptedModel([trip(1, 5), entries((1, day(7, 5)))])

    result = Pipeline(Trip, checks=[no_fives]).run(model, "Plan")

    assert json.loads(result.draft)["days"] == [day(0, 1), day(7, 5)]


def test_a_rewrite_asks_for_the_items_at_fault_in_order_and_for_nothing_else():
    model = ScriptedModel([trip(5, 1, 5), entries((0, day(0)), (2, day(2)))])

    Pipeline(Trip, checks=[lambda value: no_fives(value)[::-1]]).run(model, "Plan")

    assert list(model.requests[1].schema["properties"]) == ["days"]
    indexes = [entry["properties"]["index"]["enum"] for entry in asked_for(model)["prefixItems"]]
    assert indexes == [[0], [2]]


def test_a_rewrite_that_leaves_an_item_out_names_it():
    model = ScriptedModel([trip(5, 1, 5), entries((0, day(0)))])

    assert places(Pipeline(Trip, checks=[no_fives]).run(model, "Plan")) == [
        ("missing_item", "/days/2")
    ]


def test_a_rewritten_item_that_is_refused_is_asked_for_again():
    replies = [trip(1, 5), entries((1, day(1, 20))), entries((1, day(1, 2)))]
    pipeline = Pipeline(Trip, checks=[each("days", short_enough), no_fives], retries=2)

    assert hours_of(pipeline.run(ScriptedModel(replies), "Plan")) == [1, 2]


def test_a_rewrite_longer_than_the_token_limit_is_finished_without_retries():
    second = cut_before(entries((0, day(0, 1)), (1, day(1, 2))), "City 01")
    model = ScriptedModel([trip(5, 5), second, entries((1, day(1, 2)))])

    assert hours_of(Pipeline(Trip, checks=[no_fives]).run(model, "Plan")) == [1, 2]


@pytest.mark.parametrize(
    ("first", "second", "hours"),
    [(trip(1, 5), trip(2, 3), [2, 3]), (trip(5, 5), trip(2), None)],
)
def test_a_rewrite_with_no_indexes_is_a_new_draft_only_if_it_is_as_long(first, second, hours):
    result = Pipeline(Trip, checks=[no_fives]).run(ScriptedModel([first, second]), "Plan")

    assert (hours_of(result) if result.ok else None) == hours


def test_a_list_of_numbers_is_asked_for_whole():
    model = ScriptedModel([[1, 5], [2]])
    pipeline = Pipeline(list[int], checks=[lambda ns: Problem("No.", "/1") if 5 in ns else None])

    assert pipeline.run(model, "Count").value == [2]
    assert model.requests[1].schema == model.requests[0].schema


def test_one_problem_that_the_model_cannot_mend_stops_the_retry():
    pipeline = Pipeline(Trip, checks=[retitle, lambda value: Problem("Wrong.", "/total")])

    assert pipeline.run(ScriptedModel([trip(1)] * 2), "Plan").usage.calls == 1


def test_a_providers_words_are_passed_on_only_for_a_refusal():
    refusing = ScriptedModel([Reply("", finish="refusal", detail="Not that topic.")])
    cut_off = ScriptedModel([Reply("Hel", finish="token_limit", detail="Account 42"), "Hello"])

    assert "Not that topic." in Pipeline(str).run(refusing, "Greet").problems[0].message
    assert Pipeline(str).run(cut_off, "Greet").ok
    assert "Account 42" not in last_words(cut_off)


def test_a_rewrite_with_indexes_that_were_not_asked_for_is_not_a_new_draft():
    model = ScriptedModel([trip(5), entries((1, day(1)), (2, day(2)))])

    assert places(Pipeline(Trip, checks=[no_fives]).run(model, "Plan")) == [
        ("missing_item", "/days/0")
    ]


def test_a_number_in_a_list_that_has_rules_is_rewritten_alone():
    checks = [each("", lambda n: None), lambda ns: Problem("No.", "/1") if 5 in ns else None]
    model = ScriptedModel([[1, 5], entries((1, 2), name="items")])

    assert Pipeline(list[int], checks=checks).run(model, "Count").value == [1, 2]


def test_a_retry_shows_what_a_step_left_of_a_text_that_it_cut():
    def first_sentence(notes):
        return [note.partition(" Book")[0] for note in notes]

    def long_enough(notes):
        return "Say more." if len(notes[0]) < 12 else None

    model = ScriptedModel([["Go north. Book now!"], ["Go north by train."]])

    result = Pipeline(list[str], steps=[first_sentence], checks=[long_enough]).run(model, "Write")

    assert result.value == ["Go north by train."]
    assert '"Go north."' in last_words(model)
