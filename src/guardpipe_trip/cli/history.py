"""`guardpipe-trip history`: list a trip's versions, and the request behind each."""

from __future__ import annotations

import argparse

from guardpipe_trip.cli import saved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    saved.add_trip(parser)


def run(args: argparse.Namespace) -> int:
    from rich.console import Console

    from guardpipe_trip.terminal import table
    from guardpipe_trip.versions import Trips

    Console().print(table([*saved.stamp(v), v.request] for v in Trips().history(args.trip)))
    return 0
