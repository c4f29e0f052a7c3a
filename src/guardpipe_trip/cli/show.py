"""`guardpipe-trip show`: print a saved trip, or write its page."""

from __future__ import annotations

import argparse

from guardpipe_trip.cli import options, saved


def add_arguments(parser: argparse.ArgumentParser) -> None:
    saved.add_trip(parser)
    parser.add_argument("version", type=int, nargs="?", help="default: the latest")
    options.add_output(parser)


def run(args: argparse.Namespace) -> int:
    from guardpipe_trip.versions import Trips

    options.write_plan(Trips().get(args.trip, args.version).plan, args)
    return 0
