"""The Ray example on a local cluster. `make ray` runs it in an environment that has Ray."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

PROGRAM = """
import json, os, runpy, signal, sys
from pathlib import Path

import ray

example = runpy.run_path(sys.argv[1])
died = Path("died").resolve()

def model(messages):
    ticket = messages[-1]["content"]
    if ticket == "b 25" and not died.exists():
        died.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return json.dumps({"team": "billing", "summary": ticket})

ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=80 * 2**20)
assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
example["run_files"](example["triage"], model, list(Path().glob("*.jsonl")), Path("rows"))
ray.shutdown()
"""


@pytest.mark.slow
def test_every_prompt_gets_one_row_even_if_a_worker_is_killed(tmp_path):
    pytest.importorskip("ray")
    tickets = {name: [f"{name} {n}" for n in range(50)] for name in "abc"}
    for name, prompts in tickets.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, prompts)))
    # Without this file in its home, Ray asks cloud metadata servers where it is running, even
    # with usage statistics off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    example = Path(__file__).parents[1] / "examples" / "ray_batch.py"

    # Ray's sockets need a shorter path than `tmp_path`.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        settings = {
            "HOME": str(tmp_path),
            "RAY_TMPDIR": scratch,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to loopback, on Linux too.
        }
        command = [sys.executable, "-c", PROGRAM, example]
        subprocess.run(command, cwd=tmp_path, env=os.environ | settings, timeout=300, check=True)

    assert (tmp_path / "died").exists()
    for name, prompts in tickets.items():
        rows = map(json.loads, (tmp_path / "rows" / f"{name}.jsonl").read_text().splitlines())
        assert sorted(row["value"]["summary"] for row in rows) == sorted(prompts)
