import asyncio
import json
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, field_validator

from guardpipe import ByCode, ModelError, Pipeline, Problem, UsageError, each
from guardpipe.events import (
    Finished,
    ItemAccepted,
    ItemReplaced,
    RepairDropped,
    RepairKept,
    Retrying,
)
from guardpipe.testing import Reply, ScriptedModel
from tests.core.plans import (
    Day,
    Trip,
    add_up,
    add_url,
    by_day,
    call,
    day,
    entries,
    events_of,
    hours_of,
    last_words,
    page_after,
    short_enough,
    trip,
)


def size(data):
    return len(json.dumps(data, separators=(",", ":")))


def test_a_bad_item_stops_the_stream_and_the_model_resumes_there(is_async):
    first = trip(1, 20, *[3] * 50)
    model = ScriptedModel([first, entries((1, day(1, 2)), (2, day(2, 3)), note="Enjoy")])

    result = call(by_day(), "run", is_async, model, "Plan")

    assert (hours_of(result), result.value.title, result.value.note) == ([1, 2, 3], "Tour", "Enjoy")
    assert model.generated < size(first) / 4
    assert model.open_streams == 0
    assert "20 hours is too long." in last_words(model)
    assert list(model.requests[1].schema["properties"]) == ["days", "note"]
    assert result.usage.estimated
    assert result.usage.output_tokens >= model.generated / 4


@pytest.mark.parametrize("bad", range(14))
def test_one_bad_day_in_fourteen_costs_at_most_twelve_percent(bad):
    days = [{"city": f"{n:02}" + "x" * 700, "hours": 10} for n in range(14)]
    first = [{**d, "hours": 20} if n == bad else d for n, d in enumerate(days)]
    model = ScriptedModel([{"title": "T", "days": first}, entries(*list(enumerate(days))[bad:])])

    result = by_day().run(model, "Plan")

    assert [d.city for d in result.value.days] == [d["city"] for d in days]
    assert model.generated <= 1.12 * size({"title": "T", "days": days})


@pytest.mark.parametrize(
    ("second", "hours"),
    [
        (entries((0, day(0, 9)), (1, day(1, 2)), (2, day(2, 3))), [1, 2, 3]),
        (trip(1, 2, 3), [1, 2, 3]),
        (trip(9, 2, 3), None),
        ({"title": "Tour", "days": [day(1, 2), day(2, 3)]}, None),
        ({"days": trip(1, 2, 3)["days"]}, [1, 2, 3]),
        (f"Sorry! {json.dumps(entries((1, day(1, 2))))}", [1, 2]),
        (entries((1, day(1, 2)), (1, day(1, 2))), [1, 2]),
        ({"days": [day(1, 2), day(2, 3)]}, None),
        (entries((2, day(2, 3))), None),
        (entries((0, day(0, 1))), None),
        (entries(), None),
        ({}, None),
        ("", None),
    ],
)
def test_a_careless_resume_never_duplicates_replaces_or_loses_an_item(second, hours):
    result = by_day().run(ScriptedModel([trip(1, 20, 3), second]), "Plan")

    assert (hours_of(result) if result.ok else None) == hours


@pytest.mark.parametrize("wrong_index", [3, 1])
def test_a_skipped_or_reused_index_is_asked_for(wrong_index):
    second = entries((1, day(1, 2)), (wrong_index, day(3, 4)))
    model = ScriptedModel([trip(1, 20), second, entries((2, day(2, 3)), (3, day(3, 4)))])

    assert hours_of(by_day().run(model, "Plan")) == [1, 2, 3, 4]


def test_each_item_has_its_own_retry_and_leaves_the_roots():
    def titled(value):
        return "Say more." if value.title == "Tour" else None

    replies = [
        trip(20, 20),
        entries((0, day(0, 1)), (1, day(1, 20))),
        entries((1, day(1, 2))),
        {**trip(1, 2), "title": "Grand tour"},
    ]
    pipeline = Pipeline(Trip, checks=[each("days", short_enough), titled])

    assert pipeline.run(ScriptedModel(replies), "Plan").value.title == "Grand tour"


def test_an_item_that_fails_its_schema_is_resumed_and_no_rule_sees_it():
    seen = []
    pipeline = Pipeline(Trip, checks=[each("days", lambda day: seen.append(day.hours))])
    model = ScriptedModel([trip(1, -5, 3), entries((1, day(1, 2)))])

    assert hours_of(pipeline.run(model, "Plan")) == seen == [1, 2]
    assert "/days/1/hours" in last_words(model)


@pytest.mark.parametrize("pipeline", [by_day(retries=0), Pipeline(Trip, retries=0)])
def test_a_list_longer_than_the_token_limit_is_finished_without_retries(pipeline):
    days = list(enumerate(trip(*range(7))["days"]))
    replies = [trip(*range(7)), entries(*days[2:]), entries(*days[4:])]
    cuts = [
        len(json.dumps(r).partition(f"City 0{n}")[0]) for r, n in zip(replies, (2, 4), strict=False)
    ]
    model = ScriptedModel(
        [*(Reply(json.dumps(r), cut_at=c) for r, c in zip(replies, cuts, strict=False)), replies[2]]
    )

    assert hours_of(pipeline.run(model, "Plan")) == list(range(7))


def test_a_resume_after_the_token_limit_must_add_an_item():
    first = Reply(trip(1, 2), cut_at=size(trip(1, 2)) - 8)
    model = ScriptedModel([first, Reply('{"days": [{"ind', finish="token_limit"), entries()])

    assert not by_day().run(model, "Plan").ok


class Menu(BaseModel):
    starters: list[Day]
    kitchen: "Kitchen"
    price: int


class Kitchen(BaseModel):
    mains: list[Day] = Field(alias="Mains", min_length=2)


def test_several_lists_and_later_fields_resume_together():
    first = {"starters": [day(0)], "kitchen": {"Mains": [day(1), day(2, 20)]}, "price": 1}
    second = {"starters": [], "kitchen": entries((1, day(2, 2)), name="Mains"), "price": 7}
    checks = [each("starters", short_enough), each("kitchen/mains", short_enough)]
    model = ScriptedModel([first, second])

    menu = Pipeline(Menu, checks=checks).run(model, "Plan").value

    assert (len(menu.starters), [d.hours for d in menu.kitchen.mains], menu.price) == (1, [4, 2], 7)
    assert model.requests[1].schema["required"] == ["kitchen", "price"]


@pytest.mark.parametrize("wrap", [lambda items: items, lambda items: {"items": items}])
@pytest.mark.parametrize("output", [list[int], {"type": "array", "items": {"type": "integer"}}])
def test_a_list_at_the_root_resumes(wrap, output):
    pipeline = Pipeline(output, checks=[each("", lambda n: "Too big." if n > 9 else None)])
    model = ScriptedModel([wrap([1, 20, 3]), wrap(entries((1, 2), (2, 3))["days"])])

    assert pipeline.run(model, "Count").value == [1, 2, 3]


def test_a_nested_rule_is_placed_and_resumes_its_outermost_item():
    pipeline = Pipeline(
        list[Trip],
        checks=[each("*/days", lambda d: Problem("No.", "/hours") if d.hours > 12 else None)],
    )
    model = ScriptedModel([[trip(1), trip(2, 20)], entries((1, trip(2, 3)), name="items")])

    assert [len(t.days) for t in pipeline.run(model, "Plan").value] == [1, 2]
    assert "/1/days/1/hours" in last_words(model)


def no_fives(value):
    return [
        Problem("Not five.", f"/days/{n}/hours") for n, d in enumerate(value.days) if d.hours == 5
    ]


def test_items_that_a_whole_check_points_at_are_rewritten_in_one_call():
    second = entries((3, day(3, 7)), (0, day(0, 9)), (1, day(1, 6)))
    model = ScriptedModel([trip(1, 5, 2, 5), second])

    assert hours_of(Pipeline(Trip, checks=[no_fives]).run(model, "Plan")) == [1, 6, 2, 7]


@pytest.mark.parametrize("second", [{"days": [day(1, 6)]}, entries(), entries((0, day(1, 6)))])
def test_a_rewrite_that_cannot_be_placed_is_refused(second):
    model = ScriptedModel([trip(1, 5, 2), second])

    assert not Pipeline(Trip, checks=[no_fives]).run(model, "Plan").ok


def test_the_right_item_is_rewritten_after_a_step_removed_another():
    def drop_first(value):
        value.days = [d for d in value.days if d.hours != 1]
        return value

    model = ScriptedModel([trip(1, 2, 5), entries((2, day(2, 6)))])

    result = Pipeline(Trip, steps=[drop_first], checks=[no_fives]).run(model, "Plan")

    assert hours_of(result) == [2, 6]
    assert "/days/2/hours" in last_words(model)


def test_a_validator_that_reorders_the_list_is_respected():
    class Sorted(Trip):
        @field_validator("days")
        @classmethod
        def by_hours(cls, days):
            return sorted(days, key=lambda day: day.hours)

    pipeline = Pipeline(Sorted, steps=[each("days", add_url)], checks=[each("days", short_enough)])
    events = events_of(pipeline, ScriptedModel([trip(3, 1)]))

    days = events[-1].result.value.days
    assert [(d.hours, d.url[-2:]) for d in days] == [(1, "01"), (3, "00")]
    assert list(page_after(events).values()) == days


def test_an_accepted_item_is_settled_once_and_stays_as_it_was():
    tickets = iter(range(100))

    class Stop(BaseModel):
        hours: int
        ticket: ByCode[int] = Field(default_factory=lambda: next(tickets))

    pipeline = Pipeline(list[Stop], checks=[each("", short_enough)])
    model = ScriptedModel([[{"hours": 1}, {"hours": 20}], entries((1, {"hours": 2}), name="items")])

    events = events_of(pipeline, model)

    assert events[0].item == events[-1].result.value[0]
    assert not any(isinstance(event, ItemReplaced) for event in events)


def test_events_tell_the_whole_story(is_async):
    def link(value):
        add_url(value.days[0])
        return value

    def broken(value):
        raise OSError

    model = ScriptedModel([trip(1, 20), entries((1, day(1, 2)))])

    events = events_of(by_day(repairs=[link, broken]), model, is_async)

    assert [type(event) for event in events] == [
        *(ItemAccepted, Retrying, ItemAccepted, RepairKept, ItemReplaced, RepairDropped, Finished)
    ]
    assert events[0].item.url is None
    assert list(page_after(events).values()) == events[-1].result.value.days


def test_a_refused_or_failed_stream_leaves_an_empty_page():
    assert page_after(events_of(by_day(retries=0), ScriptedModel([trip(1, 2, 20)]))) == {}

    events = []
    model = ScriptedModel([Reply(json.dumps(trip(1, 2))[:-5], error=ModelError("dropped"))])
    with pytest.raises(ModelError), by_day().stream(model, "Plan") as stream:
        events.extend(stream)
    assert events
    assert page_after(events) == {}


@pytest.mark.parametrize("early", [False, True])
def test_items_wait_for_whole_value_steps_unless_early(early):
    model = ScriptedModel([trip(*[1] * 9)])

    with by_day(steps=[add_up]).stream(model, "Plan", early=early) as events:
        assert isinstance(next(events), ItemAccepted)
        assert model.open_streams == early


@pytest.mark.parametrize("frame", ["```json\n{}\n```", "<think>{{[</think>{}", "Sure!\n```\n{}```"])
def test_a_fenced_or_tagged_stream_is_checked_item_by_item(frame):
    text = frame.format(json.dumps(trip(20, *[1] * 50)))
    model = ScriptedModel([text])

    assert not by_day(retries=0).run(model, "Plan").ok
    assert model.generated < len(text) / 10


def test_leaving_the_block_closes_the_connection():
    model = ScriptedModel([trip(*[1] * 9)] * 2)

    async def leave():
        async with by_day().astream(model, "Plan") as events:
            await anext(events)
        return model.open_streams, len(asyncio.all_tasks())

    with by_day().stream(model, "Plan") as events:
        next(events)

    assert model.open_streams == 0
    assert asyncio.run(leave()) == (0, 1)
    with pytest.raises(UsageError, match="with"):
        next(by_day().stream(model, "Plan"))


@pytest.mark.parametrize("stalls", ["model", "sync rule", "async rule"])
def test_cancelling_closes_the_connection_and_leaves_no_task(stalls):
    release = threading.Event()

    async def hang(day):
        await asyncio.sleep(60)

    check = hang if stalls == "async rule" else lambda day: release.wait(5) and "Too late."
    model = ScriptedModel([Reply(trip(1, 2), delay=60 if stalls == "model" else 0)])

    async def main():
        task = asyncio.create_task(Pipeline(Trip, checks=[each("days", check)]).arun(model, "Plan"))
        await asyncio.sleep(0.05)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return model.open_streams, len(asyncio.all_tasks())

    assert asyncio.run(main()) == (0, 1)
    release.set()
    assert len(model.requests) == 1


CITIES = st.lists(st.sampled_from([*"a}]{[\",:\\'#/\n", "🍵", "</think>", "```"]), max_size=4).map(
    "".join
)
DAYS = st.fixed_dictionaries(
    {"city": CITIES, "hours": st.sampled_from([0, 1, 11, 12, 120, "3", -1])}
)
WRITERS = [
    json.dumps,
    repr,
    lambda data: json.dumps(data, ensure_ascii=False, indent=1),
    lambda data: (
        json.dumps(data).replace('"days": [', "days: /* it's ] */ [ // ]\n", 1)[:-1] + ",}"
    ),
    lambda data: json.dumps(data)[:-3],
]
FRAMES = [
    "{}",
    "```json\n{}\n```",
    "<think>[1]</think> {}",
    "Here: {} Bye",
    '{} {{"title": "B", "days": []}}',
]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(DAYS, max_size=3), st.sampled_from(WRITERS), st.sampled_from(FRAMES), st.data())
def test_the_verdict_is_that_of_parse_wherever_the_chunks_are_cut(days, write, frame, data):
    text = frame.format(write({"title": "T", "days": days, "note": "n"}))
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    chunks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]
    pipeline = by_day(steps=[each("days", add_url)], retries=0)

    parsed = pipeline.parse(text)
    cut_up, by_letter, whole = (
        events_of(pipeline, ScriptedModel([Reply(chunks=c)])) for c in (chunks, list(text), [text])
    )

    assert cut_up[:-1] == by_letter[:-1] == whole[:-1]
    result = cut_up[-1].result
    assert result.ok == parsed.ok
    assert list(page_after(cut_up).values()) == (parsed.value.days if parsed.ok else [])
    assert not parsed.ok or result.value == parsed.value


@pytest.mark.parametrize("text", ["{{}", '{{"days": []}}', '{"items": [[1], "x"]} [[2]]'])
def test_a_garbled_stream_is_refused_as_parse_refuses_it(text):
    pipeline = Pipeline(list[list[int]], checks=[each("", lambda item: None)], retries=0)

    assert not pipeline.run(ScriptedModel([text], chunk_size=1), "Plan").ok
    assert not pipeline.parse(text).ok


def test_a_surrogate_pair_may_be_split_between_chunks():
    model = ScriptedModel(
        [Reply(chunks=['{"title": "T", "days": [{"city": "\ud83c', '\udf75", "hours": 1}]}'])]
    )

    assert by_day().run(model, "Plan").value.days[0].city == "🍵"


@pytest.mark.parametrize(("second", "hours"), [(trip(1, 6, 2), [1, 6, 2]), (trip(1, 2, 3), None)])
def test_a_rewrite_with_no_indexes_must_repeat_the_accepted_items(second, hours):
    pipeline = Pipeline(Trip, checks=[each("days", short_enough), no_fives])

    result = pipeline.run(ScriptedModel([trip(1, 5, 2), second]), "Plan")

    assert (hours_of(result) if result.ok else None) == hours


def test_items_left_out_before_a_bad_one_are_not_resumed_past():
    text = json.dumps(trip(1, 20)).replace("}, {", "}, /* 5 more days */ {")

    result = by_day(retries=0).run(ScriptedModel([text]), "Plan")

    assert [problem.rule for problem in result.problems] == ["items_left_out"]


def test_a_check_cannot_change_an_item_that_it_accepted_earlier():
    earlier = []

    def meddle(day):
        if earlier and day.hours == 2:
            earlier[0].hours = 99
        earlier.append(day)

    pipeline = Pipeline(Trip, checks=[each("days", meddle)])

    assert hours_of(pipeline.run(ScriptedModel([trip(1, 2)]), "Plan")) == [1, 2]
