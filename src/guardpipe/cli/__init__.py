"""The `guardpipe` command."""

from guardpipe.cli.program import main
from guardpipe.cli.terminal import printable

__all__ = ["main", "printable"]
