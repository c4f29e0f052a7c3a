import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel, Field

from guardpipe import ModelError, Pipeline, Usage, UsageError
from guardpipe.models import Finish, Request
from guardpipe.testing import Reply, ScriptedModel

WHOLE = Request([{"role": "user", "content": "12345678"}])
STREAMED = Request(WHOLE.messages, stream=True)


class Aliased(BaseModel):
    start: int = Field(alias="from")


@pytest.fixture(params=["sync", "async"])
def parts(request):
    async def collect(model, asked):
        return [part async for part in model.agenerate(asked)]

    if request.param == "sync":
        return lambda model, asked: list(model.generate(asked))
    return lambda model, asked: asyncio.run(collect(model, asked))


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("text", "text"),
        ({"é": [None]}, '{"é":[null]}'),
        (Aliased(**{"from": 1}), '{"from":1}'),
        (lambda request: request.messages[0]["content"], "12345678"),
    ],
)
def test_each_kind_of_reply_becomes_text(parts, reply, text):
    assert parts(ScriptedModel([reply]), WHOLE)[0] == text


def test_a_stream_comes_in_chunks_and_ends_with_usage(parts):
    model = ScriptedModel(["abcde"], chunk_size=2)

    assert parts(model, STREAMED) == ["ab", "cd", "e", Finish("stop", Usage(2, 2))]
    assert (model.requests, model.generated, model.open_streams) == ([STREAMED], 5, 0)


def test_a_reply_can_be_cut_or_end_without_a_finish(parts):
    model = ScriptedModel([Reply("abcde", cut_at=3), Reply(chunks=["a", "b"], finish=None)])

    assert parts(model, WHOLE) == ["abc", Finish("token_limit", Usage(2, 1))]
    assert parts(model, WHOLE) == ["a", "b"]


def test_an_error_comes_at_once_or_in_mid_stream(parts):
    model = ScriptedModel([ModelError("first"), Reply("abc", error=ModelError("second"))])

    for message, generated in [("first", 0), ("second", 3)]:
        with pytest.raises(ModelError, match=message):
            parts(model, STREAMED)
        assert (model.generated, model.open_streams) == (generated, 0)


def test_a_stopped_stream_counts_only_what_was_sent():
    model = ScriptedModel(["a" * 100])
    stream = model.generate(STREAMED)

    next(stream)
    assert model.open_streams == 1
    stream.close()
    assert (model.generated, model.open_streams) == (4, 0)


def test_a_delay_can_be_cancelled():
    model = ScriptedModel([Reply("a", delay=60)])

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(Pipeline(str).arun(model, "Hi"), 0.02))
    assert (model.generated, model.open_streams) == (0, 0)


def test_running_out_of_replies_is_a_clear_error():
    with pytest.raises(UsageError, match="no reply for request 2"):
        Pipeline(int).run(ScriptedModel(["not a number"]), "Hi")


@pytest.mark.parametrize("reply", ["text", {"a": 1}, Reply("a")])
def test_one_reply_outside_a_list_is_refused(reply):
    with pytest.raises(UsageError, match="list"):
        ScriptedModel(reply)


def test_threads_each_get_their_own_reply():
    model = ScriptedModel(str(number) for number in range(200))

    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(lambda _: next(model.generate(WHOLE)), range(200)))

    assert sorted(map(int, texts)) == list(range(200))
