"""A retry and a page name each item rightly, whatever steps and repairs did to its list."""

import pytest
from pydantic import field_validator

from guardpipe import Pipeline, Problem, each
from guardpipe.events import ItemWithdrawn
from guardpipe.testing import ScriptedModel
from tests.core.plans import (
    Day,
    Trip,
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
from tests.core.test_rule_order import TwoLists, rename
from tests.core.test_streaming import no_fives


def drop_ones(value):
    value.days = [day for day in value.days if day.hours != 1]
    return value


def reverse(value):
    value.days.reverse()
    return value


class Reversed(Trip):
    @field_validator("days")
    @classmethod
    def backwards(cls, days):
        return days[::-1]


def retry_of(pipeline, reply):
    model = ScriptedModel([reply] * 2)
    pipeline.run(model, "Plan")
    return model


@pytest.mark.parametrize(("output", "steps"), [(Trip, [reverse]), (Reversed, [])])
def test_the_right_item_is_rewritten_after_its_list_was_reordered(output, steps):
    model = ScriptedModel([trip(5, 2, 3), entries((0, day(0, 6)))])

    result = Pipeline(output, steps=steps, checks=[no_fives]).run(model, "Plan")

    assert hours_of(result) == [3, 2, 6]


def test_an_item_that_a_step_changed_past_knowing_is_still_rewritten_in_its_place():
    def translate(value):
        if value.days[1].hours == 9:
            value.days[1] = Day(city="Elsewhere", hours=5)
        return value

    model = ScriptedModel([trip(2, 9), entries((1, day(1, 6)))])

    result = Pipeline(Trip, steps=[translate], checks=[no_fives]).run(model, "Plan")

    assert hours_of(result) == [2, 6]


def test_a_problem_past_the_end_of_a_list_asks_for_the_whole_reply():
    model = retry_of(Pipeline(Trip, checks=[lambda value: Problem("Add it.", "/days/1")]), trip(1))

    assert model.requests[1].schema == model.requests[0].schema
    assert "/days/1" in last_words(model)


@pytest.mark.parametrize("step", [drop_ones, reverse])
@pytest.mark.parametrize("check", [each("", no_fives), None], ids=["item", "whole"])
def test_a_nested_problem_is_placed_where_the_model_wrote_it(step, check):
    def whole(trips):
        return [problem.under("/0") for problem in no_fives(trips[0])]

    pipeline = Pipeline(list[Trip], steps=[each("", step)], checks=[check or whole])

    assert "/0/days/2/hours" in last_words(retry_of(pipeline, [trip(1, 2, 5)]))


def test_a_problem_in_a_field_that_the_model_left_out_names_that_field():
    pipeline = Pipeline(list[list[Trip]], checks=[lambda _: Problem("Add it.", "/0/0/note")])

    assert "/0/0/note" in last_words(retry_of(pipeline, [[trip(1)]]))


def test_a_rewrite_hears_only_of_what_was_removed_from_its_own_items():
    def second_is_short(trips):
        return Problem("Too short.", "/1")

    pipeline = Pipeline(list[Trip], steps=[each("", drop_ones)], checks=[second_is_short])

    words = last_words(retry_of(pipeline, [trip(1, 2), trip(2, 1)]))

    assert "/1/days/1" in words
    assert "/0/days/0" not in words


def test_items_that_a_repair_removes_are_withdrawn_last_first():
    events = events_of(by_day(repairs=[drop_ones, rename]), ScriptedModel([trip(2, 1, 1)]))

    assert [event.index for event in events if isinstance(event, ItemWithdrawn)] == [2, 1]
    assert list(page_after(events)) == ["/days/0"]


@pytest.mark.parametrize(
    ("checks", "shown"),
    [([], ["/first/0", "/second/0"]), ([each("second", short_enough)], ["/second/0"])],
)
def test_a_page_gets_the_lists_that_have_rules_or_else_all(checks, shown):
    model = ScriptedModel([{"first": [day(0)], "second": [day(1)]}])

    assert list(page_after(events_of(Pipeline(TwoLists, checks=checks), model))) == shown


@pytest.mark.parametrize("pipeline", [Pipeline(Trip), by_day()])
def test_a_reader_that_changes_an_item_does_not_change_the_result(pipeline):
    events = events_of(pipeline, ScriptedModel([trip(1)]))

    events[0].item.hours = 99

    assert hours_of(events[-1].result) == [1]
