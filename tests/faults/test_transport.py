"""Providers that fail, and callers that leave."""

import asyncio
import json
import logging
import pickle
import traceback

import pytest

from guardpipe import Limits, ModelError, UsageError
from guardpipe.events import ItemAccepted
from guardpipe.log import SQLiteLog
from tests.core.plans import hours_of, page_after, trip
from tests.faults.server import Answer, eventually
from tests.models.providers import KEY

LONG = trip(1, 2, 3, 4, 5, 6)
STALL = Answer(LONG, sent=0.7, then="stall")


@pytest.mark.parametrize("sent", [0, 0.7])
def test_a_dropped_connection_is_a_model_error_and_leaves_no_item_shown(server, caller, sent):
    server.play(Answer(LONG, sent=sent, then="drop"))

    with pytest.raises(ModelError):
        caller.run(caller.pipeline())

    assert bool(caller.events) == bool(caller.streamed and sent)
    assert page_after(caller.events) == {}


@pytest.mark.parametrize(
    "answer",
    [STALL, STALL._replace(sent=0), Answer(status=429, retry_after=1)],
    ids=["in-the-body", "before-the-headers", "told-to-wait"],
)
def test_a_stall_ends_at_the_deadline(server, caller, answer):
    caller.client.max_retries = 1
    server.play(answer)

    result = caller.run(caller.pipeline(limits=Limits(seconds=0.05)))

    assert [problem.rule for problem in result.problems] == ["seconds"]
    assert page_after(caller.events) == {}


def test_a_bad_key_costs_one_call_and_appears_nowhere(server, caller, caplog, tmp_path):
    caller.client.max_retries = 2
    caplog.set_level(logging.DEBUG)
    log = SQLiteLog(tmp_path / "log.db")
    pipeline = caller.pipeline(log=log)
    server.play(Answer(status=401))

    with pytest.raises(ModelError, match="Trouble with the key") as caught:
        caller.run(pipeline)

    error = caught.value
    assert (error.status, error.is_auth, len(server.requests)) == (401, True, 1)
    assert log.flush()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"ModelError" in stored
    # An error reporter, like `pytest -l`, shows each frame's variables.
    frames = traceback.TracebackException.from_exception(error, capture_locals=True)
    reprs = [error, error.__context__, pickle.dumps(error), caller.model, pipeline, log, stored]
    assert KEY not in "".join([*frames.format(), caplog.text, repr(reprs)])


@pytest.mark.parametrize("stray", ["\n", "\u200b"], ids=["newline", "zero-width-space"])
def test_a_key_pasted_with_a_stray_character_is_not_in_the_error(server, caller, stray):
    caller.model = type(caller.model)("some-model", caller.client.copy(api_key=KEY + stray))
    server.play(Answer(status=401))

    with pytest.raises((ModelError, UsageError)) as caught:
        caller.run(caller.pipeline())

    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_a_providers_error_is_never_shown_to_the_model(server, caller):
    caller.client.max_retries = 2
    server.play(Answer(status=429), trip(20), Answer(status=500), trip(2))

    result = caller.run(caller.pipeline())

    assert hours_of(result) == [2]
    assert server.requests[0] == server.requests[1]
    assert server.requests[2] == server.requests[3]
    assert "Trouble" not in json.dumps(server.requests)


def test_a_cancelled_run_hangs_up_and_the_client_still_works(server, caller):
    if not caller.is_async:
        caller.client.timeout = 0.2  # Only its own time-out can wake a thread that is reading.
    server.play(STALL, LONG)

    async def cancel_then_run():
        task = asyncio.create_task(caller.arun(caller.pipeline()))
        while not (caller.events if caller.streamed else caller.responses):
            await asyncio.sleep(0.001)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        caller.client.timeout = 20
        return await caller.arun(caller.pipeline())

    assert hours_of(caller.wait(cancel_then_run())) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("streamed", [True])
def test_leaving_a_stream_hangs_up(server, caller):
    pipeline = caller.pipeline()
    server.play(STALL)

    async def first_event():
        async with pipeline.astream(caller.model, "Plan") as events:
            return await anext(events)

    if caller.is_async:
        event = caller.wait(first_event())
    else:
        with pipeline.stream(caller.model, "Plan") as events:
            event = next(events)

    assert isinstance(event, ItemAccepted)
    assert caller.responses[0].is_closed
    assert eventually(lambda: server.answering == 0)
