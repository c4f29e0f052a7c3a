"""Each command from start to exit, on small inputs."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks import tables
from benchmarks.wide.trip import demo_plan
from guardpipe_trip.versions import Trips, Turn

_ROUNDS = 5
_MODULE = """
from pydantic import BaseModel

class Stop(BaseModel):
    city: str

def model(messages):
    return '{"city": "Kyoto"}'
"""
_COMMANDS = [
    "python -c pass",
    "guardpipe --help",
    "guardpipe schema stops:Stop",
    "guardpipe check stops:Stop reply.json",
    "guardpipe check schema.json reply.json",
    "guardpipe run stops:Stop --model stops:model --log runs.db Where",
    "guardpipe report runs.db",
    "guardpipe-trip --help",
    "guardpipe-trip demo",
    "guardpipe-trip trips",
    "guardpipe-trip show TRIP",
    "guardpipe-trip history TRIP",
    "guardpipe-trip diff TRIP 1 2",
]


def print_times(folder: Path) -> None:
    (folder / "stops.py").write_text(_MODULE)
    (folder / "schema.json").write_text('{"properties": {"city": {"type": "string"}}}')
    (folder / "reply.json").write_text('{"city": "Kyoto"}')
    trips, plan = Trips(folder / "trips.db"), demo_plan()
    first = trips.create(plan)
    trips.save(first, plan.model_copy(update={"notes": []}), Turn("Drop the notes", "Done"))
    tables.heading("Command", "CPU ms")
    for command in _COMMANDS:
        words = command.replace("TRIP", first.trip).split()
        seconds = median(_time(words, folder) for _ in range(_ROUNDS))
        tables.row(f"`{command}`", tables.figure(1000 * seconds))


def _time(words: list[str], folder: Path) -> float:
    program = Path(sys.executable).with_name(words[0])
    variables = {"HOME": str(folder), "GUARDPIPE_TRIP_HOME": str(folder), "PATH": os.defpath}
    start = _spent_by_children()
    subprocess.run(
        [program, *words[1:]], cwd=folder, env=variables, check=True, capture_output=True
    )
    return _spent_by_children() - start


def _spent_by_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
