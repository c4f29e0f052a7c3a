"""A provider on a mock transport, under the real SDKs.

Bodies are built beforehand, so the server costs next to nothing. A stream arrives one event for
each read, as from a live server, but with no wait between them.
"""

import asyncio
import importlib
import json
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

import httpx2

from benchmarks.itinerary import MODEL

_CHUNK_CHARACTERS = 4


class _Reads(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, reads: Iterable[bytes]) -> None:
        self._reads = reads

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._reads)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for read in self._reads:
            yield read


def client(text: str, is_async: bool = False, provider: str = "OpenAI") -> Any:
    """An `OpenAI` or `Anthropic` client whose every request is answered with `text`."""
    whole, events = {"OpenAI": _openai, "Anthropic": _anthropic}[provider](text)
    plain, as_tool = (json.dumps(body).encode() for body in (whole, _as_tool_call(whole, text)))

    def answer(request: httpx2.Request) -> httpx2.Response:
        body = as_tool if b'"tools":' in request.content else plain
        is_stream = b'"stream":true' in request.content
        kind, reads = ("text/event-stream", events) if is_stream else ("application/json", [body])
        return httpx2.Response(200, headers={"content-type": kind}, stream=_Reads(reads))

    async def answer_in_turn(request: httpx2.Request) -> httpx2.Response:
        await asyncio.sleep(0)  # Calls that were started together are then under way together.
        return answer(request)

    transport = httpx2.MockTransport(answer_in_turn if is_async else answer)
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(transport=transport)
    sdk = importlib.import_module(provider.lower())
    build = getattr(sdk, f"Async{provider}" if is_async else provider)
    return build(api_key="none", base_url="http://mock.invalid/v1", http_client=http)


def _openai(text: str) -> tuple[Any, list[bytes]]:
    chunks = _chunks(text)
    head = {"id": "chatcmpl-1", "created": 1_800_000_000, "model": MODEL}
    usage = {"prompt_tokens": 9, "completion_tokens": len(chunks), "total_tokens": len(chunks) + 9}
    message = {"role": "assistant", "content": text}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    whole = {**head, "object": "chat.completion", "choices": choices, "usage": usage}

    head["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant", "content": ""}, *({"content": c} for c in chunks), {}]
    events = [
        {**head, "choices": [{"index": 0, "delta": d, "finish_reason": None if d else "stop"}]}
        for d in deltas
    ]
    events.append({**head, "choices": [], "usage": usage})
    return whole, [*map(_event, events), b"data: [DONE]\n\n"]


def _as_tool_call(whole: Any, text: str) -> Any:
    call = {"id": "call_1", "type": "function", "function": {"name": "Plan", "arguments": text}}
    message = {"role": "assistant", "content": None, "tool_calls": [call]}
    return {**whole, "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls"}]}


def _anthropic(text: str) -> tuple[Any, list[bytes]]:
    chunks = _chunks(text)
    usage = {"input_tokens": 9, "output_tokens": len(chunks)}
    head = {"id": "msg_1", "type": "message", "role": "assistant", "usage": usage}
    whole = {**head, "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    events = [
        {"type": "message_start", "message": {**head, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": c}}
            for c in chunks
        ),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return whole, list(map(_event, events))


def _chunks(text: str) -> list[str]:
    return [text[at : at + _CHUNK_CHARACTERS] for at in range(0, len(text), _CHUNK_CHARACTERS)]


def _event(data: Any) -> bytes:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, separators=(',', ':'))}\n\n".encode()
