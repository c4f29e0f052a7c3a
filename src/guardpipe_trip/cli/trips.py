"""`guardpipe-trip trips`: list the saved trips."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def run(args: argparse.Namespace) -> int:
    from rich.console import Console

    from guardpipe_trip.cli import options, saved
    from guardpipe_trip.terminal import table, text
    from guardpipe_trip.versions import Trips

    if versions := Trips().latest():
        Console().print(table([v.trip, v.plan.title, *saved.stamp(v)] for v in versions))
    else:
        options.remarks().print(text("No trips yet. `guardpipe-trip plan` saves one."))
    return 0
