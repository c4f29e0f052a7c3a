"""The `guardpipe` command."""

from guardpipe.cli.terminal import printable

__all__ = ["printable"]
