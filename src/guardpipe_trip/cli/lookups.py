"""The options that name the servers for look-ups. With none named, nothing is contacted."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guardpipe_trip.repairs import Lookups


def add_lookups(parser: argparse.ArgumentParser) -> None:
    """Add `--osrm`, `--wikipedia` and `--contact`."""
    group = parser.add_argument_group("look-ups (each can also be set as GUARDPIPE_TRIP_<NAME>)")
    for name, metavar, purpose in [
        ("osrm", "URL", "an OSRM server, for road times"),
        ("wikipedia", "URL", "for photos, such as 'https://{lang}.wikipedia.org/w/api.php'"),
        ("contact", "EMAIL", "your address for the User-Agent, as public servers ask"),
    ]:
        default = os.environ.get(f"GUARDPIPE_TRIP_{name.upper()}", "")
        group.add_argument(f"--{name}", metavar=metavar, default=default, help=purpose)


def lookups_of(args: argparse.Namespace) -> Lookups:
    from guardpipe_trip.lookups.osrm import Osrm
    from guardpipe_trip.lookups.service import Service
    from guardpipe_trip.lookups.wikimedia import Wikimedia
    from guardpipe_trip.repairs import Lookups

    return Lookups(
        Osrm(Service(args.osrm, contact=args.contact)) if args.osrm else None,
        Wikimedia(args.wikipedia, contact=args.contact) if args.wikipedia else None,
    )
