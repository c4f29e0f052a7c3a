import asyncio
import json
import sys
import threading
import time

import pytest

from guardpipe import Limits, Pipeline, repair
from guardpipe.testing import ScriptedModel
from tests.core.plans import add_up, by_day, call, fired, trip

TEXT = json.dumps(trip(1, 2))


def set_hours(hours):
    def change(value):
        value.days[0].hours = hours
        return value

    return change


def add_note(value):
    value.note = "Repaired"
    return value


def changes_then_raises(value):
    value.days.clear()
    raise RuntimeError("no map")


def blocks(value):
    value.days.clear()
    threading.Event().wait(10)
    return value


async def waits(value):
    await asyncio.sleep(60)


async def blocks_the_loop(value):
    time.sleep(0.1)
    return set_hours(9)(value)


async def never(before, after):
    before.days.clear()
    return False


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (changes_then_raises, "raised"),
        (lambda value: sys.exit(), "raised"),
        (repair(blocks, timeout=0.02), "timeout"),
        (repair(waits, timeout=0.02), "timeout"),
        (repair(blocks_the_loop, timeout=0.02), "timeout"),
        (lambda value: None, "schema"),
        (lambda value: "text", "schema"),
        (set_hours(-1), "schema"),
        (set_hours(13), "check"),
        (repair(set_hours(9), keep_if=never), "keep_if"),
        (repair(set_hours(9), keep_if=lambda before, after: 1 / 0), "raised"),
    ],
)
def test_a_bad_repair_is_dropped_with_its_cause_and_later_ones_still_run(bad, cause, is_async):
    result = call(by_day(steps=[add_up], repairs=[bad, add_note]), "parse", is_async, TEXT)

    assert ([day.hours for day in result.value.days], result.value.note) == ([1, 2], "Repaired")
    assert [f.cause for f in result.firings if f.outcome == "dropped"] == [cause]
    assert fired(result, "refused") == []


def test_a_repairs_output_goes_through_the_steps():
    keep = repair(set_hours(9), keep_if=lambda before, after: after.total == before.total + 8)

    assert by_day(steps=[add_up], repairs=[keep]).parse(TEXT).value.total == 11


def test_a_step_that_crashes_on_a_repairs_output_drops_the_repair():
    def share(value):
        value.total = 10 // value.days[0].hours
        return value

    assert by_day(steps=[share], repairs=[set_hours(0)]).parse(TEXT).value.total == 10


def test_no_repair_runs_on_a_refused_value():
    result = by_day(repairs=[add_note]).parse(json.dumps(trip(20)))

    assert "add_note" not in [firing.rule for firing in result.firings]


def ask_for_note(value, model):
    value.note = Pipeline(str).run(model, "Write a note").value
    return value


async def aask_for_note(value, model):
    value.note = (await Pipeline(str).arun(model, "Write a note")).value
    return value


@pytest.mark.parametrize("nested", [ask_for_note, aask_for_note])
@pytest.mark.parametrize(("calls", "note"), [(2, "Enjoy"), (1, "")])
def test_a_nested_run_shares_usage_and_limits(nested, calls, note, is_async):
    model = ScriptedModel([TEXT, "Enjoy"])
    pipeline = by_day(repairs=[nested], limits=Limits(calls=calls))

    result = call(pipeline, "run", is_async, model, "Plan", context=model)

    assert (result.value.note, result.usage.calls, len(model.requests)) == (note, calls, calls)


def test_an_abandoned_repair_can_call_no_model():
    model, go, done = ScriptedModel(["Enjoy"]), threading.Event(), threading.Event()

    def late(value):
        go.wait(5)
        Pipeline(str).run(model, "Write a note")
        done.set()

    assert by_day(repairs=[repair(late, timeout=0.01)]).parse(TEXT).ok
    go.set()

    assert done.wait(5)
    assert model.requests == []


def test_the_deadline_drops_a_repair_and_keeps_the_value(is_async):
    pipeline = by_day(repairs=[blocks, add_note], limits=Limits(seconds=1))

    result = call(pipeline, "parse", is_async, TEXT)

    assert result.ok
    assert [firing.cause for firing in result.firings[-2:]] == ["limit", "limit"]


def test_cancellation_passes_through_a_repair():
    async def main():
        async with asyncio.timeout(0.02):
            await by_day(repairs=[waits]).aparse(TEXT)

    with pytest.raises(TimeoutError):
        asyncio.run(main())
