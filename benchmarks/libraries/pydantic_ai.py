# mypy: ignore-errors
"""pydantic-ai, with the check as an output validator.

Prompted output costs it less than native or tool output. A stream keeps the default debounce, so
the days so far are checked ten times a second and not on every chunk.
"""

from typing import Any

from pydantic_ai import Agent, ModelRetry, PromptedOutput
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.itinerary import MODEL, PROMPT, Day, Plan, no_day_overlaps


async def _check(plan: Plan) -> Plan:  # A plain function would cost it a thread.
    if reason := no_day_overlaps(plan):
        raise ModelRetry(reason)
    return plan


class Library:
    needs_async_client = True

    def __init__(self, client: Any) -> None:
        model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client))
        self._agent = Agent(model, output_type=PromptedOutput(Plan))
        self._agent.output_validator(_check)

    def call(self) -> list[Day]:
        return self._agent.run_sync(PROMPT).output.days

    async def acall(self) -> list[Day]:
        return (await self._agent.run(PROMPT)).output.days

    def stream(self) -> list[Day]:
        *_, plan = self._agent.run_stream_sync(PROMPT).stream_output()
        return plan.days

    async def astream(self) -> list[Day]:
        async with self._agent.run_stream(PROMPT) as result:
            *_, plan = [plan async for plan in result.stream_output()]
        return plan.days
