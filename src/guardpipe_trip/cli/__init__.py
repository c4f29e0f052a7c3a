"""The `guardpipe-trip` command.

Each command is a module with `add_arguments(parser)` and `run(args)`, which returns the exit code.
Its docstring is its help. It imports what is heavy inside `run`, so that `--help` is quick.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from guardpipe import ModelError, UsageError
from guardpipe.cli import printable, run_command
from guardpipe_trip.errors import TripError

COMMANDS = ("plan", "edit", "trips", "show", "history", "diff", "undo", "demo", "pack")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code."""
    args = _parser().parse_args(arguments)
    try:
        return run_command(lambda: args.run(args))
    except (TripError, UsageError, ModelError) as error:
        print(printable(f"guardpipe-trip: {error}"), file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="guardpipe-trip", description="Plan a trip in which the model never states a fact."
    )
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"guardpipe_trip.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0].split("`: ")[-1]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser
