import asyncio
import threading

import pytest

from guardpipe import (
    Limits,
    ModelError,
    Pipeline,
    Section,
    SectionEvent,
    SectionResult,
    Sections,
    SectionsResult,
    UsageError,
    across,
    each,
)
from guardpipe.testing import Reply, ScriptedModel
from tests.core.plans import call, fired

TEXT = Pipeline(str, checks=[lambda text: "Secret reason." if "bad" in text else None])
NUMBERS = Pipeline(
    list[int], checks=[each("", lambda n: None), lambda ns: None if ns else "Empty."]
)


def echo(**special):
    def answer(request):
        prompt = next(m["content"] for m in request.messages if m["role"] == "user")
        return special.get(prompt, prompt)

    return ScriptedModel(answer)


def crash(*args):
    raise KeyError("secret bug")


def test_each_kind_of_failure_degrades_only_its_own_section(is_async):
    sections = {
        "fine": Section(TEXT, "fine"),
        "refused": Section(TEXT, "bad", notice="No overview today."),
        "outage": Section(TEXT, "outage"),
        "buggy": Section(Pipeline(str, steps=[lambda text: crash()]), "text"),
        "unbuilt": Section(TEXT, build=crash),
        "slow": Section(TEXT, "slow"),
        "dependent": Section(TEXT, "fine", needs=["refused"]),
    }
    model = echo(outage=ModelError("secret outage", 503), slow=Reply("late", delay=30))

    page = call(Sections(sections, seconds=1.5), "run", is_async, model)

    assert (page.values, page.partial) == ({"fine": "fine"}, True)
    assert list(page.sections) == list(sections)
    assert {section.notice for section in page.sections.values()} == {
        *(None, "No overview today.", "This section could not be verified.")
    }
    assert isinstance(page.sections["outage"].error, ModelError)
    assert isinstance(page.sections["buggy"].error, KeyError)
    assert page.sections["slow"].result.problems[0].rule == "seconds"
    assert page.usage.calls == len(model.requests) == 6


def test_a_bad_key_raises_and_stops_the_others(is_async):
    sections = Sections({"a": Section(TEXT, "slow"), "b": Section(TEXT, "key")})
    model = echo(key=ModelError("bad key", 401), slow=Reply("late", delay=0.5))

    with pytest.raises(ModelError, match="bad key"):
        call(sections, "run", is_async, model)


def test_sections_run_side_by_side(is_async):
    together = threading.Barrier(10, timeout=5)
    pipeline = Pipeline(str, checks=[lambda text: (together.wait(), None)[1]])
    sections = Sections({str(n): Section(pipeline, "text") for n in range(10)})

    assert not call(sections, "run", is_async, echo()).partial


def test_concurrency_is_bounded():
    running, most = set(), []

    async def count(text):
        running.add(text)
        most.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(text)

    pipeline = Pipeline(str, checks=[count])
    Sections({n: Section(pipeline, n) for n in "abcdefgh"}, concurrency=2).run(echo())

    assert max(most) == 2


def dedupe(values):
    seen = set()
    for name, numbers in values.items():
        values[name] = [n for n in numbers if n not in seen]
        seen.update(numbers)
    return values


def test_a_step_across_sections_is_followed_by_checks_and_feeds_later_sections(is_async):
    records = []

    class Log:
        write = staticmethod(records.append)

    numbers = NUMBERS.replace(log=Log())
    sections = {
        "a": Section(numbers, "[1, 2]"),
        "b": Section(numbers, "[2, 3]", needs=["a"]),
        "c": Section(numbers, "[3]"),
        "sum": Section(
            Pipeline(int), build=lambda context, earlier: context + sum(earlier["b"]), needs=["b"]
        ),
    }

    page = call(
        Sections(sections, steps=[across("c", "b", "a", step=dedupe)]),
        "run",
        is_async,
        echo(),
        context=100,
    )

    assert page.values == {"a": [1, 2], "b": [3], "sum": 103}
    assert fired(page.sections["b"].result, "changed") == ["dedupe"]
    assert [problem.message for problem in page.sections["c"].result.problems] == ["Empty."]
    assert {(r.section, r.ok) for r in records} == {("a", True), ("b", True), ("c", False)}


def test_a_step_that_crashes_is_not_skipped():
    sections = {name: Section(NUMBERS, "[1]") for name in "abc"}

    page = Sections(sections, steps=[across("a", "b", step=lambda values: crash())]).run(echo())

    assert page.values == {"c": [1]}


def test_sections_are_delivered_as_they_become_final():
    delivered = threading.Event()
    slow = Section(TEXT, build=lambda context, earlier: "waited" if delivered.wait(5) else "bad")
    sections = Sections({"slow": slow, "quick": Section(NUMBERS, "[1, 2]")})

    events = []
    with sections.stream(echo()) as stream:
        for event in stream:
            events.append(event)
            if isinstance(event, SectionResult):
                delivered.set()

    assert [type(event) for event in events] == [
        *(SectionEvent, SectionEvent, SectionResult, SectionResult, SectionsResult)
    ]
    assert events[-1].values == {"slow": "waited", "quick": [1, 2]}


def test_leaving_the_stream_stops_every_section():
    model = echo(slow=Reply("late", delay=60))
    sections = Sections({"slow": Section(TEXT, "slow"), "quick": Section(TEXT, "quick")})

    async def main():
        async with sections.astream(model) as events:
            await anext(events)
        return model.open_streams, len(asyncio.all_tasks())

    assert asyncio.run(main()) == (0, 1)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Section(TEXT),
        lambda: Sections({"a": TEXT}),
        lambda: Sections({"a": Section(TEXT, "x", needs=["b"]), "b": Section(TEXT, "x")}),
        lambda: Sections({"a": Section(TEXT, "x")}, steps=[across("z", step=dedupe)]),
        lambda: Sections({"a": Section(TEXT, "x")}, steps=[lambda values: None]).run(echo()),
        lambda: Sections({"a": Section(Pipeline(str, checks=[lambda v, c: None]), "x")}).run(
            echo()
        ),
    ],
)
def test_a_callers_mistake_raises(mistake):
    with pytest.raises(UsageError):
        mistake()


def built(pipeline, value, **options):
    return Section(pipeline, build=lambda context, earlier: value, **options)


def test_sections_never_share_an_object_that_a_step_gave_to_both():
    padded = Pipeline(list[int], steps=[lambda ns: ns if 0 in ns else ns.append(0) or ns])
    sections = {"a": built(NUMBERS, [1]), "b": built(padded, [2])}

    page = Sections(sections, steps=[lambda values: dict.fromkeys(values, [7])]).run()  # noqa: RUF024

    assert page.values == {"a": [7], "b": [7, 0]}


def test_a_section_degrades_with_one_it_needs_even_after_it_was_written():
    sections = {"a": built(NUMBERS, [1]), "b": built(NUMBERS, [2], needs=["a"])}

    assert Sections(sections, steps=[lambda values: values | {"a": []}]).run().values == {}


def causes(page):
    return {name: [p.rule for p in s.result.problems] for name, s in page.sections.items()}


def test_a_sections_functions_get_a_copy_of_what_it_needs_and_give_its_own_context():
    def prompt(context, earlier):
        return f"{context} {earlier['a'].pop()}"

    signed = Pipeline(str, steps=[lambda text, context: f"{text} {context}"])
    sections = {
        "a": built(NUMBERS, [1, 2]),
        "b": Section(signed, prompt, needs=["a"], context=lambda context, earlier: "own"),
    }

    assert Sections(sections).run(echo()).values == {"a": [1, 2], "b": "None 2 own"}


def test_a_section_whose_need_degraded_costs_no_call():
    sections = {"a": built(TEXT, "bad"), "b": Section(TEXT, "fine", needs=["a"])}

    page = Sections(sections).run(echo())

    assert (causes(page)["b"], page.usage.calls) == (["needs"], 0)


def test_a_section_degrades_with_a_need_of_its_need():
    async def empty_a(values):
        await asyncio.sleep(0.01)
        return values | {"a": []}

    sections = {
        "a": built(NUMBERS, [1]),
        "b": built(NUMBERS, [2], needs=["a"]),
        "c": built(NUMBERS, [3], needs=["b"]),
    }

    assert Sections(sections, steps=[across("a", "c", step=empty_a)]).run().values == {}


def test_a_step_is_given_only_sections_that_passed_and_is_not_called_for_none():
    given = []

    def note(values):
        given.append(list(values))
        return values

    sections = {"a": built(TEXT, "bad"), "b": built(TEXT, "fine")}

    Sections(sections, steps=[across("a", step=note), note]).run()

    assert given == [["b"]]


def test_what_a_step_changes_in_place_is_checked_again():
    def empty(values):
        values["a"].clear()
        return values

    page = Sections({"a": built(NUMBERS, [1])}, steps=[empty]).run()

    assert fired(page.sections["a"].result, "refused") == ["<lambda>"]
    assert page.values == {}


def test_a_check_that_crashes_on_a_steps_output_degrades_its_section():
    pipeline = Pipeline(list[int], checks=[lambda ns: None if ns[0] else "Zero."])

    page = Sections({"a": built(pipeline, [1])}, steps=[lambda values: {"a": []}]).run()

    assert isinstance(page.sections["a"].error, IndexError)
    assert page.values == {}


@pytest.mark.parametrize("step", [lambda values: {}, lambda values, context: values])
def test_a_step_that_drops_a_section_or_lacks_its_context_is_a_usage_error(step):
    with pytest.raises(UsageError):
        Sections({"a": built(NUMBERS, [1])}, steps=[step]).run()


async def hangs(*args):
    await asyncio.sleep(60)


def test_a_section_that_uses_up_the_deadline_does_not_take_the_others_with_it():
    sections = {"a": built(NUMBERS, [1]), "b": Section(NUMBERS, build=hangs)}

    page = Sections(sections, steps=[dedupe], seconds=1.5).run()

    assert causes(page) == {"a": [], "b": ["seconds"]}


def test_the_deadline_holds_when_a_step_across_sections_hangs():
    async def slow(values):
        await asyncio.sleep(1)
        return values

    page = Sections({"a": built(NUMBERS, [1])}, steps=[slow], seconds=0.1).run()

    assert causes(page) == {"a": ["seconds"]}


@pytest.mark.parametrize(("early", "shown"), [(False, {"b"}), (True, {"a", "b"})])
def test_a_section_that_a_step_may_yet_change_has_no_events_unless_early(early, shown):
    sections = Sections(
        {name: Section(NUMBERS, "[1]") for name in "ab"}, steps=[across("a", step=dedupe)]
    )

    with sections.stream(echo(), early=early) as events:
        assert {event.name for event in events if isinstance(event, SectionEvent)} == shown


def test_a_sections_record_has_its_verb_its_error_and_the_steps_across_it():
    records = []

    class Log:
        write = staticmethod(records.append)

    numbers = Pipeline(list[int], steps=[sorted], log=Log())
    sections = {"a": Section(numbers, "[1]"), "b": Section(numbers, build=crash)}

    Sections(sections, steps=[dedupe]).run(echo())

    assert {(r.verb, r.error, tuple(name for name, _ in r.rules)) for r in records} == {
        ("run", "", ("sorted", "dedupe")),
        ("verify", "KeyError", ("sorted",)),
    }


def test_a_stream_has_no_events_outside_its_block_and_no_result_until_it_is_read():
    stream = Sections({"a": Section(TEXT, build=hangs)}).stream()

    def assert_no_result():
        with pytest.raises(UsageError):
            stream.result  # noqa: B018

    with pytest.raises(UsageError):
        next(stream)
    assert_no_result()
    with stream:
        assert_no_result()
    assert_no_result()


def test_leaving_a_sync_stream_stops_every_section():
    started, stopped = threading.Event(), threading.Event()

    async def build(context, earlier):
        started.set()
        try:
            await hangs()
        finally:
            stopped.set()

    with Sections({"a": Section(TEXT, build=build)}).stream():
        assert started.wait(5)

    assert stopped.is_set()


def test_a_section_gets_what_it_needs_as_settled_whatever_other_steps_there_are():
    async def double(values):
        await asyncio.sleep(0.01)
        return {"a": values["a"] * 2}

    copied = Section(NUMBERS, build=lambda context, earlier: earlier["a"], needs=["a"])
    steps = [across("a", step=double), across("b", step=lambda values: values)]

    assert Sections({"a": built(NUMBERS, [1]), "b": copied}, steps=steps).run().values["b"] == [
        1,
        1,
    ]


def test_steps_that_waited_until_the_deadline_do_not_get_a_new_one():
    def spy(request):
        left.append(request.timeout)
        return "fine"

    async def asks(values):
        await TEXT.arun(ScriptedModel(spy), "Well?")
        return values

    left = []
    sections = {"a": built(NUMBERS, [1]), "b": Section(NUMBERS, build=hangs)}

    page = Sections(sections, steps=[asks], seconds=1.5).run()

    assert left[0] <= 1
    assert page.usage.calls == 1


@pytest.mark.parametrize(("own", "shared"), [(1, 900), (900, 1)])
def test_a_check_that_hangs_on_a_steps_output_degrades_only_its_section(own, shared):
    async def hangs_if_empty(numbers):
        return None if numbers else await hangs()

    pipeline = Pipeline(list[int], checks=[hangs_if_empty], limits=Limits(seconds=own))
    sections = {"a": built(pipeline, [1]), "b": built(pipeline, [2])}

    page = Sections(sections, steps=[lambda values: {"a": [], "b": [3]}], seconds=shared).run()

    assert causes(page) == {"a": ["seconds"], "b": []}


def test_a_mistake_found_after_a_step_raises_as_itself():
    pipeline = Pipeline(list[int], checks=[lambda numbers: None if numbers else True])

    with pytest.raises(UsageError):
        Sections({"a": built(pipeline, [1])}, steps=[lambda values: {"a": []}]).run()


def test_a_section_that_was_stopped_is_logged():
    records = []

    class Log:
        write = staticmethod(records.append)

    sections = Sections({"a": Section(TEXT.replace(log=Log()), "key")})

    with pytest.raises(ModelError):
        sections.run(echo(key=ModelError("bad key", 401)))

    assert [(r.section, r.ok, r.error) for r in records] == [("a", False, "ModelError")]


def test_a_step_may_be_across_very_many_sections_with_a_need_among_them():
    number = Pipeline(int)
    sections = {f"no. {n}": built(number, n) for n in range(1100)}
    sections["last"] = built(number, 0, needs="no. 1")

    assert not Sections(sections, steps=[lambda values: values]).run().partial
