# mypy: ignore-errors
"""guardrails-ai over a custom callable, which is quicker than its route through LiteLLM.

It has no `astream`: `AsyncGuard` forgets the text so far after each fragment of a JSON stream.
"""

from types import SimpleNamespace
from typing import Any

from guardrails import AsyncGuard, Guard
from guardrails.validators import FailResult, PassResult, Validator, register_validator
from pydantic import BaseModel, Field

from benchmarks import itinerary

_MESSAGES = [{"role": "user", "content": itinerary.PROMPT}]


@register_validator(name="no-overlap", data_type="list")
class NoOverlap(Validator):
    """One validator for the list costs it less than one for each day."""

    def _validate(self, value: Any, metadata: Any) -> Any:
        for day in value:
            # It hands over plain dicts, and in a stream the last may be unfinished.
            stops = [SimpleNamespace(**stop) for stop in day.get("stops", ()) if "yen" in stop]
            if reason := itinerary.no_overlap(SimpleNamespace(stops=stops)):
                return FailResult(error_message=reason)
        return PassResult()


class Plan(BaseModel):
    days: list[itinerary.Day] = Field(
        json_schema_extra={"validators": [NoOverlap(on_fail="exception")]}
    )


_GUARD = Guard.for_pydantic(Plan)
_ASYNC_GUARD = AsyncGuard.for_pydantic(Plan)


def parse(text: str) -> Any:
    return _days(_GUARD.parse(text))


async def aparse(text: str) -> Any:
    return _days(await _ASYNC_GUARD.parse(text))


class Library:
    def __init__(self, client: Any) -> None:
        self._create = client.chat.completions.create
        schema = {"name": "Plan", "schema": itinerary.Plan.model_json_schema()}
        response_format = {"type": "json_schema", "json_schema": schema}
        self._request = {
            "model": itinerary.MODEL,
            "messages": _MESSAGES,
            "response_format": response_format,
            "temperature": 0,  # It warns without one.
        }

    def call(self) -> Any:
        return _days(_GUARD(self._ask, **self._request))

    async def acall(self) -> Any:
        return _days(await _ASYNC_GUARD(self._aask, **self._request))

    def stream(self) -> Any:
        *_, last = _GUARD(self._ask, stream=True, **self._request)
        return _days(last)

    def _ask(self, *, messages: Any, **options: Any) -> Any:
        reply = self._create(messages=messages, **options)
        return reply if options.get("stream") else reply.choices[0].message.content

    async def _aask(self, *, messages: Any, **options: Any) -> Any:
        reply = await self._create(messages=messages, **options)
        return reply.choices[0].message.content


def _days(outcome: Any) -> Any:
    return outcome.validated_output["days"]
