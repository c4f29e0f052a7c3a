"""Print figures as Markdown, ready for docs/performance.md."""

import os
import platform
from collections.abc import Iterable


def heading(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(number: float) -> str:
    """Three significant digits at most, unless they stand before the point."""
    return (
        f"{number:,.0f}" if number >= 100 else f"{number:.3g}" if number >= 1 else f"{number:.2g}"
    )


def machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"Python {platform.python_version()}, {system}, {os.cpu_count()} cores."


def chosen(names: Iterable[str], words: list[str]) -> list[str]:
    """The names that hold one of the words, or all of them if there are no words."""
    names = list(names)
    for word in words:
        if not any(word in name for name in names):
            raise SystemExit(f"Nothing matches {word!r}. Choose from: {', '.join(names)}.")
    return [name for name in names if not words or any(word in name for word in words)]
