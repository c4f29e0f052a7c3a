"""The `guardpipe` command."""

from guardpipe.cli.program import main
from guardpipe.cli.terminal import printable, run_command

__all__ = ["main", "printable", "run_command"]
