"""Many runs at once while everything goes wrong. `make soak` runs it.

`SOAK_SEED` fixes each run's faults, though not how the runs interleave.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from random import Random

import pytest

from tests.core.plans import entries
from tests.faults.server import Answer, Server
from tests.faults.soak import DEADLINE_SECONDS

pytestmark = pytest.mark.slow

RUNS = int(os.environ.get("SOAK_RUNS", "10000"))
SEED = os.environ.get("SOAK_SEED", "1")
# A hang is for ever, so these can allow for a process that is short of CPU.
LATENESS_SECONDS = 3
EXIT_SECONDS = 10


def days_of(number):
    random = Random(f"{SEED} days {number}")
    count = random.randint(2, 6)
    return [{"city": f"{number}-{n}", "hours": random.randint(1, 12)} for n in range(count)]


class Chaos:
    """The server's script. It keeps what it answered to each run."""

    def __init__(self):
        self.answers = defaultdict(list)

    def __call__(self, body):
        number = int(next(m["content"] for m in body["messages"] if m["role"] == "user"))
        random = Random(f"{SEED} answer {number} {len(self.answers[number])}")
        days = days_of(number)
        if random.random() < 0.25:
            random.choice(days)["hours"] = random.choice([20, -1, "many"])
        schema = json.dumps(body.get("response_format") or body["output_config"])
        listed = entries(*enumerate(days)) if '"index"' in schema else {"days": days}
        text = json.dumps({"title": str(number), **listed, "total": 999})
        cut, sent = text[: random.randint(0, len(text))], random.choice([0, random.random()])
        weights = {
            Answer(text): 55,
            Answer(f"<think>{cut}</think>\n```json\n{text}\n```"): 5,
            Answer(text, pause=0.005): 5,
            Answer(cut, "token_limit"): 8,
            Answer(cut, None): 3,
            Answer(text, None): 2,
            Answer(cut): 3,
            Answer(text, sent=random.uniform(0.01, 0.8)): 2,
            Answer(text, sent=sent, then="drop"): 5,
            Answer(text, sent=sent, then="stall"): 3,
            Answer("No.", "refusal"): 1,
            Answer(status=429, retry_after=random.choice([0.01, 1, DEADLINE_SECONDS + 1])): 4,
            Answer(status=500): 4,
        }
        [answer] = random.choices(list(weights), list(weights.values()))
        self.answers[number].append(answer)
        return answer


@pytest.fixture(scope="module")
def report():
    chaos, start = Chaos(), time.time()
    with Server(chaos) as server:
        command = [sys.executable, "-W", "error", "-m", "tests.faults.soak", server.url]
        done = subprocess.run(
            [*command, str(RUNS), SEED], capture_output=True, text=True, timeout=60 + RUNS / 20
        )
        exited = time.time()
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    outcomes, exit_seconds = report["outcomes"], exited - report["ended"]
    print(f"\n{len(outcomes)} runs and {len(server.requests)} requests in {exited - start:.0f} s")
    print(f"Longest run {max(o['seconds'] for o in outcomes):.2f} s; exit {exit_seconds:.2f} s")
    print(dict(Counter(outcome["ending"] for outcome in outcomes).most_common()))
    return report | {"answers": chaos.answers, "stderr": done.stderr, "exit": exit_seconds}


def ending(report, name):
    return [outcome for outcome in report["outcomes"] if outcome["ending"] == name]


def test_every_run_ends_and_every_kind_of_ending_is_met(report):
    endings = {outcome["ending"] for outcome in report["outcomes"]}

    assert len(report["outcomes"]) == RUNS
    assert len(ending(report, "ok")) > RUNS / 3
    assert endings >= {"left", "Bug", "UsageError", "ModelError", "seconds", "schema", "refusal"}
    assert endings >= {"no_finish", "token_limit", "truncated", "short_enough"}


def test_every_ok_value_is_whole_settled_and_the_runs_own(report):
    for outcome in ending(report, "ok"):
        number = outcome["number"]
        days = [day | {"url": f"https://maps.example/{day['city']}"} for day in days_of(number)]
        total = sum(day["hours"] for day in days)
        last = report["answers"][number][-1]

        assert outcome["value"] == {"title": str(number), "days": days, "note": "", "total": total}
        assert (last.status, last.finish, last.then, last.sent) == (200, "stop", "end", 1)
        assert outcome["fault"] is None or outcome["fault"][0] == "repair"


def test_only_a_faulty_step_or_check_raises_anything_but_a_model_error(report):
    assert {tuple(o["fault"]) for o in ending(report, "UsageError")} == {("check", "mutates")}
    assert {o["fault"][0] for o in ending(report, "Bug")} == {"step", "check"}


def test_the_events_leave_a_page_with_the_results_items(report):
    assert [outcome for outcome in report["outcomes"] if outcome.get("page_differs")] == []


def test_no_run_outlives_its_deadline(report):
    assert max(o["seconds"] for o in report["outcomes"]) < DEADLINE_SECONDS + LATENESS_SECONDS


def test_no_task_thread_or_connection_leaks(report):
    assert report["leaks"] == {"responses": 0, "tasks": 0, "threads": [], "descriptors": 0}


def test_nothing_warns(report):
    assert report["stderr"] == ""


def test_the_process_exits_promptly_with_a_hung_repair(report):
    assert report["exit"] < EXIT_SECONDS
