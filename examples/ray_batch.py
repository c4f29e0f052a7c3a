"""Sort support tickets on a Ray cluster: one resumable batch for each file of prompts.

    python examples/ray_batch.py --model openai:gpt-5-mini --output rows/ tickets/*.jsonl

Ray schedules the files, and runs one again if its worker dies. `run_batch` then picks up where
that worker stopped. Set RAY_ADDRESS to use a running cluster, all of whose machines must see the
files under the same paths.
"""

import argparse
from pathlib import Path
from typing import Literal

import ray
from pydantic import BaseModel, Field

from guardpipe import Pipeline
from guardpipe.batch import Progress, run_batch
from guardpipe.models import ModelLike


class Triage(BaseModel):
    team: Literal["billing", "delivery", "product"]
    summary: str = Field(description="One sentence")


def is_brief(triage: Triage) -> str | None:
    words = len(triage.summary.split())
    return f"The summary has {words} words; write at most 20." if words > 20 else None


triage = Pipeline(Triage, checks=[is_brief])


@ray.remote(max_retries=3)
def run_file(pipeline: Pipeline, model: ModelLike, source: Path, output: Path) -> Progress:
    return run_batch(pipeline, model, source, output)


def run_files(
    pipeline: Pipeline, model: ModelLike, sources: list[Path], folder: Path
) -> list[Progress]:
    """Write each source's rows to the file of the same name in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    tasks = [
        run_file.remote(pipeline, model, source.resolve(), folder.resolve() / source.name)
        for source in sources
    ]
    # One file's failure must not end the program while the others are under way.
    ray.wait(tasks, num_returns=len(tasks))
    return ray.get(tasks)


def main() -> None:
    parser = argparse.ArgumentParser(description="Sort support tickets on a Ray cluster.")
    parser.add_argument("sources", nargs="+", type=Path, help="JSON Lines files of prompts")
    parser.add_argument("--model", required=True, help="such as openai:gpt-5-mini")
    parser.add_argument("--output", required=True, type=Path, help="a folder for the rows")
    options = parser.parse_args()
    # A model's name travels better than its client: each worker makes its own.
    done = run_files(triage, options.model, options.sources, options.output)
    for source, progress in zip(options.sources, done, strict=True):
        print(f"{source}: {progress.ok} ok, {progress.refused} refused")


if __name__ == "__main__":
    main()
