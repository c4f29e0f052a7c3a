# mypy: ignore-errors
"""instructor, with the check as a pydantic validator.

A call is quickest in the tools mode, on a model that already has instructor's base class. A stream
is read in the JSON Schema mode, whose deltas are plain text.
"""

import logging
from typing import Any, Self

import instructor
from pydantic import model_validator

from benchmarks import itinerary

logging.getLogger("instructor").setLevel(logging.CRITICAL)  # It logs the bad reply.


class Day(itinerary.Day):
    @model_validator(mode="after")
    def no_overlap(self) -> Self:
        if reason := itinerary.no_overlap(self):
            raise ValueError(reason)
        return self


class Plan(instructor.OpenAISchema):
    days: list[Day]


class Library:
    # `create_iterable` names the list itself.
    streamed_list = "tasks"

    def __init__(self, client: Any) -> None:
        self._tools = instructor.from_openai(client, mode=instructor.Mode.TOOLS)
        self._json = instructor.from_openai(client, mode=instructor.Mode.JSON_SCHEMA)

    def call(self) -> list[Day]:
        return self._tools.create(response_model=Plan, **_request()).days

    async def acall(self) -> list[Day]:
        return (await self._tools.create(response_model=Plan, **_request())).days

    def stream(self) -> list[Day]:
        return list(self._json.create_iterable(response_model=Day, **_request()))

    async def astream(self) -> list[Day]:
        return [day async for day in self._json.create_iterable(response_model=Day, **_request())]


def _request() -> dict[str, Any]:
    return {"model": itinerary.MODEL, "messages": [{"role": "user", "content": itinerary.PROMPT}]}
