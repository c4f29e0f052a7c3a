"""Text from a user or a model, made safe to print."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Callable

# Control characters other than tab and line feed, which can drive a terminal; the overrides that
# reorder a line; and lone surrogates, which no encoding takes.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Return the text with whatever could drive a terminal written as an escape, like `\u001b`.

    Tabs and line breaks stay. The escapes are JSON's, so JSON text keeps its meaning. Square
    brackets stay too: with rich, print the result as a `Text` or with `markup=False`.
    """
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def show(text: str) -> None:
    """Print a command's result."""
    print(printable(text))


def tell(text: str) -> None:
    """Print a remark or an error, which a pipe does not carry."""
    print(printable(text), file=sys.stderr)


def run_command(command: Callable[[], int]) -> int:
    """Run a command with UTF-8 output. Ctrl-C and a closed pipe end it quietly."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        code = command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return code
