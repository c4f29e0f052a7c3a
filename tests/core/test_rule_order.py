"""Which rule meets which value, and how often."""

import json

import pytest
from pydantic import BaseModel, field_validator

from guardpipe import Pipeline, Settled, UsageError, each, repair
from guardpipe.testing import ScriptedModel
from tests.core.plans import (
    Day,
    Trip,
    add_up,
    add_url,
    by_day,
    day,
    fired,
    hours_of,
    short_enough,
    trip,
)


def judged(pipeline, data, verb):
    if verb == "run":
        return pipeline.replace(retries=0).run(ScriptedModel([data]), "Plan")
    return pipeline.parse(json.dumps(data))


def places(result):
    return [(problem.rule, problem.at) for problem in result.problems]


def stretch(value):
    value.days[0].hours += 12
    return value


def rename(value):
    value.title = "Renamed"
    return value


class TwoLists(BaseModel):
    first: list[Day]
    second: list[Day]


@pytest.mark.parametrize("verb", ["run", "parse"])
@pytest.mark.parametrize("whole_steps", [[], [add_up]])
def test_no_check_meets_an_item_that_a_step_made_unfit(whole_steps, verb):
    def spoil(day):
        day.hours = "many" if day.hours == 2 else day.hours
        return day

    result = judged(by_day(steps=[each("days", spoil), *whole_steps]), trip(1, 2, 3), verb)

    assert places(result) == [("schema", "/days/1/hours")]


@pytest.mark.parametrize("verb", ["run", "parse"])
def test_an_item_that_a_validator_transformed_is_not_judged_as_input_again(verb):
    class Priced(BaseModel):
        cents: int
        label: str = ""

        @field_validator("cents")
        @classmethod
        def from_euros(cls, euros):
            assert euros < 100
            return euros * 100

    def label(item):
        item.label = "seen"
        return item

    pipeline = Pipeline(list[Priced], steps=[each("", label), lambda items: items])

    result = judged(pipeline, [{"cents": 1}, {"cents": 2}, {"cents": 3}], verb)

    assert [item.cents for item in result.value] == [100, 200, 300]


def test_a_whole_value_step_never_meets_a_refused_item():
    result = judged(by_day(steps=[add_up]), trip(20), "parse")

    assert "add_up" not in [firing.rule for firing in result.firings]


def test_a_steps_refusal_stands_beside_those_of_the_checks():
    def objects(value):
        return Settled(value, problems=["No."])

    on_items = judged(by_day(steps=[each("days", objects)]), trip(20), "parse")
    on_whole = judged(by_day(steps=[stretch, objects]), trip(1), "parse")

    assert fired(on_items, "refused") == fired(on_whole, "refused") == ["objects", "short_enough"]
    assert places(on_items) == [("objects", "/days/0"), ("short_enough", "/days/0")]
    assert places(on_whole) == [("objects", ""), ("short_enough", "/days/0")]


@pytest.mark.parametrize("verb", ["run", "parse"])
def test_each_rule_fires_once_on_each_item_of_its_own_list(verb):
    pipeline = Pipeline(
        TwoLists,
        steps=[each("first", add_url), lambda value: value.model_copy(update={"first": []})],
        checks=[each("second", short_enough)],
    )

    result = judged(pipeline, {"first": [day(0), day(1)], "second": [day(2)]}, verb)

    assert [(firing.rule, firing.at) for firing in result.firings if firing.at] == [
        *(("add_url", "/first/0"), ("add_url", "/first/1"), ("short_enough", "/second/0"))
    ]


def test_a_check_with_no_items_does_not_skip_the_next_check():
    pipeline = Pipeline(TwoLists, checks=[each(name, short_enough) for name in ("first", "second")])

    result = judged(pipeline, {"first": [], "second": [day(0, 20)]}, "parse")

    assert places(result) == [("short_enough", "/second/0")]


def test_an_item_that_a_validator_adds_is_settled_and_checked_too():
    class Padded(Trip):
        @field_validator("days")
        @classmethod
        def with_last_day(cls, days):
            return days if len(days) > 1 else [*days, Day(city="Home", hours=5)]

    def double(day):
        day.hours *= 2
        return day

    settling = Pipeline(Padded, steps=[each("days", double)], checks=[each("days", short_enough)])
    checking = Pipeline(Padded, checks=[each("days", lambda day: "No." if day.hours > 4 else None)])

    assert hours_of(judged(settling, trip(1), "run")) == [2, 10]
    assert places(judged(checking, trip(1), "run")) == [("<lambda>", "/days/1")]


def test_none_among_a_checks_reasons_is_skipped():
    result = Pipeline(str, checks=[lambda text: [None, "No."]]).parse("text")

    assert [problem.message for problem in result.problems] == ["No."]


def test_an_empty_reason_is_a_usage_error():
    with pytest.raises(UsageError, match="empty"):
        Pipeline(str, checks=[lambda text: ""]).parse("text")


def test_a_firing_says_whether_a_step_or_repair_changed_the_value():
    def idle(value):
        return value

    result = judged(Pipeline(Trip, steps=[idle], repairs=[idle, add_up, rename]), trip(1), "parse")

    assert [(f.kind, f.outcome) for f in result.firings[1:]] == [
        *(("step", "passed"), ("repair", "passed"), ("repair", "filled"), ("repair", "changed"))
    ]


def test_a_repair_that_changes_nothing_costs_no_second_round_of_checks():
    seen = []

    judged(Pipeline(Trip, checks=[seen.append], repairs=[lambda value: value]), trip(1), "parse")

    assert len(seen) == 1


def test_a_repair_that_forgets_to_return_does_not_blank_an_optional_value():
    assert Pipeline(int | None, repairs=[lambda value: None]).verify(3).value == 3


def test_a_result_shares_nothing_with_an_object_that_a_repair_returned():
    cached = [1]

    Pipeline(list[int], repairs=[lambda value: cached]).verify([]).value.append(2)

    assert cached == [1]


def test_keep_if_cannot_change_the_value_that_it_approves():
    def meddle(before, after):
        return stretch(after)

    result = judged(by_day(repairs=[repair(rename, keep_if=meddle)]), trip(1), "parse")

    assert (result.value.title, hours_of(result)) == ("Renamed", [1])


def test_verify_does_not_turn_a_tuple_into_a_list():
    assert not Pipeline(Trip).verify({"title": "Tour", "days": (day(0),)}).ok


def test_parse_takes_only_text():
    with pytest.raises(UsageError, match="verify"):
        by_day().parse(trip(1))


@pytest.mark.parametrize("verb", ["run", "parse"])
def test_what_spans_the_items_is_judged_only_after_the_whole_value_steps(verb):
    schema = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    pipeline = Pipeline(schema, steps=[each("", str.lower), lambda words: sorted(set(words))])

    assert judged(pipeline, ["Tea", "tea"], verb).value == ["tea"]


def test_items_are_not_checked_again_if_the_whole_value_steps_changed_nothing():
    seen = []
    pipeline = Pipeline(Trip, steps=[lambda value: value], checks=[each("days", seen.append)])

    judged(pipeline, trip(1), "parse")

    assert len(seen) == 1


def test_a_check_is_not_handed_an_item_that_a_step_gave_the_wrong_type():
    pipeline = Pipeline(
        dict[str, list[int]],
        steps=[each("*", lambda number: "text"), lambda value: value],
        checks=[each("*", lambda number: None if number > 0 else "Too low.")],
    )

    assert places(pipeline.parse('{"a": [1]}')) == [("schema", "/a/0")]
