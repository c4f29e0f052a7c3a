"""What the commands on saved trips have in common."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from guardpipe_trip.versions import Version

_STYLES = {"  +": "green", "  -": "red", "  ~": "cyan"}


def add_trip(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("trip", help="a name that `guardpipe-trip trips` lists")


def show_changes(lines: Iterable[str]) -> None:
    from rich.console import Console

    from guardpipe_trip.terminal import text

    console = Console(soft_wrap=True)
    for line in lines:
        console.print(text(line, _STYLES.get(line[:3], "bold")))


def stamp(version: Version) -> list[str]:
    """A version's number and local time, as two columns."""
    return [f"version {version.number}", f"{version.saved.astimezone():%Y-%m-%d %H:%M}"]
