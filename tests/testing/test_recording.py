import asyncio
import json

import pytest
from pydantic import Field, create_model

from guardpipe import ModelError, Pipeline, UsageError, each
from guardpipe.testing import Reply, ScriptedModel, record, replay
from tests.models.providers import KEY, OpenAI

text = Pipeline(str)
FIRST = {"items": ["a", "closed", "c", "d", "e"]}
REST = {"items": [{"index": 1, "item": "b"}]}


def is_open(place):
    return "It is closed." if place == "closed" else None


places = Pipeline(list[str], checks=[each("", is_open)])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new" / "calls.jsonl"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_stopped_stream_and_its_resume_replay_alike(path, is_async):
    provider = OpenAI(is_async)
    model = provider.model(json.dumps(FIRST), json.dumps(REST))
    live = provider.run(places, record(model, path))

    replayed = places.run(replay(path), "Hello")

    assert (replayed.value, replayed.usage) == (["a", "b"], live.usage)
    assert provider.bodies[0].is_closed
    assert replay(path).name == "some-model"


def test_a_recording_holds_no_key_and_no_prompt(path):
    model = record(ScriptedModel(["Yes", ModelError(f"Bad key {KEY}", 401)]), path)
    text.run(model, f"My key is {KEY}")
    with pytest.raises(ModelError):
        text.run(model, "Confidential")

    assert not any(secret in path.read_text() for secret in (KEY, "onfidential"))
    with pytest.raises(ModelError) as caught:
        text.run(replay(path), "Confidential")
    assert caught.value.status == 401


def test_rewording_the_prompt_and_the_descriptions_breaks_nothing(path):
    def pipeline(words):
        return Pipeline(create_model("M", city=(str, Field(description=words))))

    pipeline("A city").run(record(ScriptedModel(["oops", {"city": "Kyoto"}]), path), "Name one")

    result = pipeline("Some town").run(replay(path), "Quite different words")

    assert (result.value.city, result.usage.calls) == ("Kyoto", 2)


def test_concurrent_runs_get_their_own_replies_in_any_order_and_wording(path):
    cities = ["Kyoto", "Lisbon", "Quito"]

    async def ask(model, template, cities):
        results = await asyncio.gather(*(text.arun(model, template.format(c)) for c in cities))
        return [result.value for result in results]

    echo = ScriptedModel(lambda asked: Reply(asked.messages[-1]["content"][13:], delay=0.001))
    asyncio.run(ask(record(echo, path), "Plan days in {}", cities))

    assert asyncio.run(ask(replay(path), "{}: some days, please", cities[::-1])) == cities[::-1]


def test_the_same_prompt_gets_its_replies_in_order_and_then_an_error(path):
    model = record(ScriptedModel(["One", "\ud83d"]), path)
    text.run(model, "Hi")
    list(model.generate(text.request("Hi")))
    model = replay(path)

    assert [next(model.generate(text.request("Hi"))) for _ in range(2)] == ["One", "\ud83d"]
    with pytest.raises(UsageError, match="no reply left"):
        text.run(model, "Hi")


def test_a_stopped_reply_is_never_replayed_as_a_whole_one(path):
    places.run(record(ScriptedModel([FIRST, REST]), path), "Hi")

    with pytest.raises(UsageError, match="stopped"):
        places.replace(checks=[]).run(replay(path), "Hi")


def test_a_recording_is_replaced_only_by_a_call_that_was_made(path):
    for reply in ("Old", "New"):
        text.run(record(ScriptedModel([reply]), path), "Hi")
    with pytest.raises(UsageError):
        text.run(record(ScriptedModel([]), path), "Hi")

    assert text.run(replay(path), "Hi").value == "New"


def test_another_file_is_not_overwritten(tmp_path):
    (path := tmp_path / "notes.txt").write_text("Mine")

    with pytest.raises(UsageError, match="not a recording"):
        record(ScriptedModel([]), path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: saved.replace('recording": 1', 'recording": 2'), "version 2"),
        (lambda saved: saved[:-20], "Line 2"),
        (lambda saved: "", "header"),
    ],
)
def test_a_file_that_cannot_be_replayed_is_named(path, change, message):
    with pytest.raises(UsageError, match="no recording"):
        replay(path)
    text.run(record(ScriptedModel(["a"]), path), "Hi")
    path.write_text(change(path.read_text()))

    with pytest.raises(UsageError, match=message):
        replay(path)


def test_a_recording_survives_a_windows_checkout(path):
    text.run(record(ScriptedModel(["a\nb"]), path), "Hi")
    path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")

    assert text.run(replay(path), "Hi").value == "a\nb"
