"""The SDK, one `model_validate_json` and the check. A stream is checked only at its end."""

from typing import Any

from benchmarks.itinerary import MODEL, PROMPT, Day, Plan, no_day_overlaps


def parse(text: str) -> list[Day]:
    plan = Plan.model_validate_json(text)
    if reason := no_day_overlaps(plan):
        raise ValueError(reason)
    return plan.days


class Library:
    def __init__(self, client: Any) -> None:
        self._create = client.chat.completions.create
        schema = {"name": "Plan", "schema": Plan.model_json_schema()}
        self._request = {
            "model": MODEL,
            "messages": [{"role": "user", "content": PROMPT}],
            "response_format": {"type": "json_schema", "json_schema": schema},
        }

    def call(self) -> list[Day]:
        return parse(self._create(**self._request).choices[0].message.content)

    async def acall(self) -> list[Day]:
        return parse((await self._create(**self._request)).choices[0].message.content)

    def stream(self) -> list[Day]:
        return parse("".join(map(_text, self._create(**self._request, stream=True))))

    async def astream(self) -> list[Day]:
        chunks = await self._create(**self._request, stream=True)
        return parse("".join([_text(chunk) async for chunk in chunks]))


def _text(chunk: Any) -> str:
    return (chunk.choices[0].delta.content or "") if chunk.choices else ""
