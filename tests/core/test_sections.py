import asyncio
import threading

import pytest

from guardpipe import (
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
    model = echo(outage=ModelError("secret outage", 503), slow=Reply("late", delay=1))

    page = call(Sections(sections, seconds=0.3), "run", is_async, model)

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
