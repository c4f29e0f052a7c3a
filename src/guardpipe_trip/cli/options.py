"""The options that several commands share, each beside what acts on it."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from guardpipe_trip.errors import TripError

if TYPE_CHECKING:
    from rich.console import Console

    from guardpipe.log import SQLiteLog
    from guardpipe.models import ModelLike
    from guardpipe_trip.schema import Plan

# Enough for the longest itinerary in one reply.
_LOCAL_REPLY_TOKENS = 5000


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add `--model` and `--no-log`."""
    parser.add_argument(
        "--model",
        default=os.environ.get("GUARDPIPE_MODEL") or "local",
        help="local, local:NAME, ollama:NAME, openai:NAME or anthropic:NAME; "
        "default: $GUARDPIPE_MODEL, or else local, which runs on this machine",
    )
    parser.add_argument("--no-log", action="store_true", help="do not record what fired")


def add_output(parser: argparse.ArgumentParser) -> None:
    """Add `--json` and `--html`."""
    parser.add_argument("--json", action="store_true", help="print the plan as JSON")
    parser.add_argument("--html", type=_page_path, metavar="FILE", help="also write it as a page")


def model_of(args: argparse.Namespace) -> ModelLike:
    """Return the chosen model, with its weights loaded if it runs here."""
    from guardpipe.models import LocalModel, as_model

    is_default = args.model == "local"
    model = LocalModel(max_tokens=_LOCAL_REPLY_TOKENS) if is_default else as_model(args.model)
    if isinstance(model, LocalModel):
        model.load()
    return model


def log_of(args: argparse.Namespace) -> SQLiteLog | None:
    from guardpipe.log import SQLiteLog
    from guardpipe_trip.facts import data_folder

    return None if args.no_log else SQLiteLog(data_folder() / "log.sqlite")


def remarks() -> Console:
    """Return the console for everything but the plan, so that a pipe carries only the plan."""
    from rich.console import Console

    return Console(stderr=True)


def write_plan(plan: Plan, args: argparse.Namespace) -> None:
    """Print the plan as text or JSON, and write its page if one was asked for."""
    from rich.console import Console

    from guardpipe.cli import printable
    from guardpipe_trip.terminal import show_plan, text

    if args.json:
        print(printable(plan.model_dump_json(indent=2)))
    else:
        show_plan(plan, Console())
    if args.html:
        from guardpipe_trip.page import render

        try:
            args.html.write_text(render(plan), encoding="utf-8")
        except OSError as error:
            raise TripError(f"Cannot write {args.html}: {error.strerror}.") from error
        remarks().print(text(f"Wrote {args.html}"), soft_wrap=True)


def _page_path(written: str) -> Path:
    # Found out now, and not after minutes of planning.
    path = Path(written)
    if os.path.isdir(path) or not os.path.isdir(path.parent):
        raise argparse.ArgumentTypeError(f"{written!r} is not a file in a folder that exists")
    return path
