"""Text from a user or a model, made safe to print."""

from __future__ import annotations

import re
import sys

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
