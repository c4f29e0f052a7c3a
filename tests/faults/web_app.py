"""A web service that guards its model: `python -m tests.faults.web_app PROVIDER_URL SOCKET_FD`."""

import socket
import sys

import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask

from guardpipe.events import ItemAccepted
from guardpipe.models import OpenAIModel
from tests.core.plans import Trip, add_up, by_day

app = FastAPI()
model = OpenAIModel("some-model", base_url=sys.argv[1])
planner = by_day(steps=[add_up])


@app.get("/sync/plan")
def plan(wish: str) -> Trip:
    return planner.run(model, wish).value


@app.get("/async/plan")
async def async_plan(wish: str) -> Trip:
    return (await planner.arun(model, wish)).value


@app.get("/sync/days")
def days(wish: str):
    def lines():
        with planner.stream(model, wish, early=True) as events:
            for event in events:
                if isinstance(event, ItemAccepted):
                    yield f"{event.item.city}\n"

    # When a reader disconnects, Starlette leaves any sync generator to the collector.
    body = lines()
    return StreamingResponse(body, background=BackgroundTask(body.close))


@app.get("/async/days")
async def async_days(wish: str):
    async def lines():
        async with planner.astream(model, wish, early=True) as events:
            async for event in events:
                if isinstance(event, ItemAccepted):
                    yield f"{event.item.city}\n"

    return StreamingResponse(lines())


if __name__ == "__main__":
    config = uvicorn.Config(app, log_level="warning")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[2]))])
