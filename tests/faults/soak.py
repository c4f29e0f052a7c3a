"""The soak's client: `python -m tests.faults.soak URL RUNS SEED`. It prints a report as JSON.

It has a process to itself, so that any thread, task or descriptor left over is its own.
"""

import asyncio
import gc
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from random import Random
from typing import NamedTuple

from guardpipe import Limits, ModelError, Pipeline, UsageError, each, repair
from guardpipe.events import Finished
from tests.core.plans import Trip, add_up, add_url, page_after, short_enough
from tests.faults.clients import connect
from tests.faults.server import eventually
from tests.models.providers import Anthropic, OpenAI

DEADLINE_SECONDS = 5
TASKS, THREADS = 150, 50
RULE_FAULTS = [
    *product(["step", "check", "repair"], ["raises", "hangs", "waits"]),
    *[("check", "mutates"), ("step", "breaks"), ("repair", "breaks"), ("repair", "mutates")],
]

release = threading.Event()


class Bug(Exception):
    """What a faulty rule raises."""


class Case(NamedTuple):
    """One run, and the context of its rules."""

    number: int
    wire: type
    has_async_client: bool
    by_item: bool
    reads_events: bool
    fault: tuple[str, str] | None
    leaves_after: float | None

    @classmethod
    def draw(cls, seed, number, is_async):
        random = Random(f"{seed} case {number}")
        return cls(
            number,
            wire=random.choice([OpenAI, Anthropic]),
            has_async_client=is_async == (random.random() < 0.8),
            by_item=random.random() < 0.6,
            reads_events=random.random() < 0.5,
            fault=random.choice(RULE_FAULTS) if random.random() < 0.2 else None,
            leaves_after=random.random() ** 3 if random.random() < 0.1 else None,
        )


def faulty(kind):
    """Return a sync and an async rule, which go wrong if that is the case's fault."""

    def blocking(plan, case):
        if case.fault == (kind, "raises"):
            plan.days.clear()
            raise Bug
        if case.fault == (kind, "hangs"):
            release.wait()
            plan.days.clear()
        if case.fault == (kind, "mutates"):
            plan.days[0].hours = 20
        if case.fault == (kind, "breaks"):
            plan.days[0].hours = -1
        return None if kind == "check" else plan

    async def waiting(plan, case):
        if case.fault == (kind, "waits"):
            await asyncio.Event().wait()
        return None if kind == "check" else plan

    blocking.__name__, waiting.__name__ = f"blocking_{kind}", f"waiting_{kind}"
    return [blocking, waiting]


def all_short_enough(plan):
    return [reason for day in plan.days for reason in short_enough(day)]


def add_urls(plan):
    plan.days = list(map(add_url, plan.days))
    return plan


def pipeline(step, check):
    return Pipeline(
        Trip,
        steps=[step, *faulty("step"), add_up],
        checks=[check, *faulty("check")],
        repairs=[repair(rule, timeout=0.5) for rule in faulty("repair")],
        limits=Limits(seconds=DEADLINE_SECONDS),
    )


class Soak:
    def __init__(self, url, seed):
        self.seed = seed
        self.responses, self.outcomes = [], []
        self.pipelines = {
            True: pipeline(each("days", add_url), each("days", short_enough)),
            False: pipeline(add_urls, all_short_enough),
        }
        self.clients = {
            (wire, is_async, in_task): connect(wire, url, is_async, self.responses, max_retries=1)
            # An async client belongs to one loop, and the sync verbs have one of their own.
            for wire, is_async, in_task in product([OpenAI, Anthropic], *[[False, True]] * 2)
        }

    def prepare(self, number, in_task):
        case = Case.draw(self.seed, number, in_task)
        model = case.wire.adapter("soak", self.clients[case.wire, case.has_async_client, in_task])
        return case, self.pipelines[case.by_item], (model, str(number))

    def in_thread(self, numbers):
        for number in numbers:
            case, pipeline, args = self.prepare(number, in_task=False)
            start, events = time.monotonic(), []
            try:
                if case.reads_events:
                    most = None if case.leaves_after is None else int(case.leaves_after * 5)
                    with pipeline.stream(*args, context=case, early=True) as stream:
                        events.extend(islice(stream, most))
                    ending = events[-1].result if _is_finished(events) else "left"
                else:
                    ending = pipeline.run(*args, context=case)
            except (Bug, ModelError, UsageError) as error:
                ending = type(error).__name__
            self.note(case, ending, events, start)

    async def in_task(self, numbers):
        async def run():
            if not case.reads_events:
                return await pipeline.arun(*args, context=case)
            async with pipeline.astream(*args, context=case, early=True) as stream:
                async for event in stream:
                    events.append(event)
            return stream.result

        for number in numbers:
            case, pipeline, args = self.prepare(number, in_task=True)
            start, events = time.monotonic(), []
            try:
                ending = await asyncio.wait_for(run(), case.leaves_after)
            except TimeoutError:
                if case.leaves_after is None:
                    raise
                ending = "left"
            except (Bug, ModelError, UsageError) as error:
                ending = type(error).__name__
            self.note(case, ending, events, start)

    def note(self, case, ending, events, start):
        outcome = {"number": case.number, "fault": case.fault, "seconds": time.monotonic() - start}
        days = []
        if isinstance(ending, str):
            outcome["ending"] = ending
        elif ending.ok:
            outcome |= {"ending": "ok", "value": ending.value.model_dump()}
            days = ending.value.days
        else:
            outcome["ending"] = ending.problems[-1].rule
        if case.reads_events and case.by_item and ending != "left":
            outcome["page_differs"] = page_after(events) != {
                f"/days/{index}": day for index, day in enumerate(days)
            }
        self.outcomes.append(outcome)

    async def run(self, runs):
        """Make the runs, and return how many tasks outlived them."""
        split = runs * THREADS // (TASKS + THREADS)
        for_threads, for_tasks = iter(range(split)), iter(range(split, runs))
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(THREADS) as pool:
            await asyncio.gather(
                *(loop.run_in_executor(pool, self.in_thread, for_threads) for _ in range(THREADS)),
                *(self.in_task(for_tasks) for _ in range(TASKS)),
            )
        tasks = len(asyncio.all_tasks()) - 1
        release.set()
        await asyncio.to_thread(eventually, lambda: not self.open_responses())
        for (_, is_async, in_task), client in self.clients.items():
            if is_async and in_task:
                await client.close()
        return tasks

    def open_responses(self):
        """An SDK that is cancelled in an error's body closes the socket but not the response."""
        streams = [r.extensions["network_stream"] for r in self.responses if not r.is_closed]
        return sum(stream.get_extra_info("socket").fileno() != -1 for stream in streams)

    def close(self):
        """Close the other clients, and return how many tasks are left on the sync verbs' loop."""

        async def on_their_loop(value):
            for (_, is_async, in_task), client in self.clients.items():
                if is_async and not in_task:
                    await client.close()
            await asyncio.get_running_loop().shutdown_default_executor()  # The SDKs use it.
            return len(asyncio.all_tasks()) - 1

        for (_, is_async, _), client in self.clients.items():
            if not is_async:
                client.close()
        return Pipeline(int, steps=[on_their_loop]).verify(0).value


async def _pass_on(value):
    return value


def _is_finished(events):
    return bool(events) and isinstance(events[-1], Finished)


def _threads():
    """Name the threads, but for the main one and the one loop that serves the sync verbs."""
    names = [thread.name for thread in threading.enumerate()]
    for name in ("MainThread", "guardpipe-loop"):
        names.remove(name)
    return names


def _descriptors():
    return len(os.listdir("/dev/fd"))


def main(url, runs, seed):
    Pipeline(int, steps=[_pass_on]).verify(0)  # This starts the sync verbs' loop, which lasts.
    descriptors = _descriptors()
    soak = Soak(url, seed)

    tasks = asyncio.run(soak.run(runs))
    leaks = {"responses": soak.open_responses(), "tasks": tasks + soak.close()}
    eventually(lambda: not _threads() and _descriptors() <= descriptors)
    leaks["threads"] = _threads()
    leaks["descriptors"] = _descriptors() - descriptors
    gc.collect()  # Whatever was dropped unclosed now warns.

    hung = Pipeline(int, repairs=[repair(lambda value: threading.Event().wait(), timeout=0.01)])
    assert hung.verify(1).ok
    assert asyncio.run(hung.averify(1)).ok
    print(json.dumps({"outcomes": soak.outcomes, "leaks": leaks, "ended": time.time()}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3])
