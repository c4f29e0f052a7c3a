"""Each command from start to exit, on small inputs. `plan` and `edit` get a scripted model."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks import tables
from benchmarks.wide.trip import REQUEST, write_places
from benchmarks.worker import WrongResult
from tests.trip.loopback import serve
from tests.trip.mock_services import osrm, wikipedia

_ROUNDS = 5
_MODULE = """
from pydantic import BaseModel

class Stop(BaseModel):
    city: str

def model(messages):
    return '{"city": "Kyoto"}'
"""
# Each command, and something that it must print. A round runs them in this order, in a new folder.
_COMMANDS = {
    "python -c pass": "",
    "guardpipe --help": "report",
    "guardpipe schema stops:Stop": "city",
    "guardpipe check stops:Stop reply.json": "Kyoto",
    "guardpipe check schema.json reply.json": "Kyoto",
    "guardpipe run stops:Stop --model stops:model --log runs.db Where": "Kyoto",
    "guardpipe report runs.db": "Stop",
    "guardpipe-trip --help": "undo",
    "guardpipe-trip demo": "3 days in Kyoto",
    "guardpipe-trip plan REQUEST": "10 of 10 sections",
    "guardpipe-trip plan REQUEST LOOKUPS": "10 min by road",
    "guardpipe-trip edit kyoto add two days": "Days: 5 → 7",
    "guardpipe-trip trips": "7 days in Kyoto",
    "guardpipe-trip show kyoto": "7 days in Kyoto",
    "guardpipe-trip history kyoto": "add two days",
    "guardpipe-trip diff kyoto": "Days: 5 → 7",
    "guardpipe-trip undo kyoto": "Days: 7 → 5",
    "guardpipe-trip pack CITY --places places.csv": "Places   200",
}
_CITY = "Kyoto --country JP --currency JPY --timezone Asia/Tokyo"


def print_times(folder: Path) -> None:
    with serve(osrm()) as roads, serve(wikipedia()) as wiki:
        lookups = f"--osrm {roads.url} --wikipedia {wiki.url}"
        rounds = [_round(folder / str(number), lookups) for number in range(_ROUNDS)]
    tables.heading("Command", "CPU ms")
    for command, *times in zip(_COMMANDS, *rounds, strict=True):
        tables.row(f"`{command}`", tables.figure(1000 * median(times)))


def _round(folder: Path, lookups: str) -> list[float]:
    folder.mkdir()
    (folder / "stops.py").write_text(_MODULE)
    (folder / "schema.json").write_text('{"properties": {"city": {"type": "string"}}}')
    (folder / "reply.json").write_text('{"city": "Kyoto"}')
    write_places(folder / "places.csv", 1)
    times = []
    for command, expected in _COMMANDS.items():
        line = command.replace("REQUEST", REQUEST).replace("LOOKUPS", lookups)
        start = _spent_by_children()
        output = _run(line.replace("CITY", _CITY).split(), folder)
        times.append(_spent_by_children() - start)
        if expected not in output:
            raise WrongResult(f"`{command}` did not print {expected!r}:\n{output}")
    return times


def _run(words: list[str], folder: Path) -> str:
    program = [str(Path(sys.executable).with_name(words[0]))]
    if words[1] in ("plan", "edit"):
        program = [sys.executable, "-m", "benchmarks.wide.scripted_trip"]
    variables = {
        "HOME": str(folder),
        "GUARDPIPE_TRIP_HOME": str(folder),
        "PATH": os.defpath,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "COLUMNS": "100",
    }
    done = subprocess.run(
        [*program, *words[1:]], cwd=folder, env=variables, check=True, capture_output=True
    )
    return (done.stdout + done.stderr).decode()


def _spent_by_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
