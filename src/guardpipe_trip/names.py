"""Match a name that a model wrote to a verified one, never fuzzily."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from anyascii import anyascii

PARTICLES = frozenset(
    """a al am an and au aux d da das de degli dei del della delle dem den der des di do dos du e el
    en et i il l la las le les lo los of on sur the und van von y zu zum zur""".split()  # noqa: SIM905
)
"""Words that join the parts of a name and name nothing alone."""

_ELIDED = re.compile(r"(?i)\b([dl])['’]")


def fold(name: str) -> str:
    """Return the name's words without case, accents or punctuation, one space between them.

    Other scripts are not transliterated: two names that only sound alike stay different.
    """
    return " ".join("".join(map(_fold_character, _ELIDED.sub(r"\1 ", name))).split())


@cache
def _fold_character(character: str) -> str:
    if character in "'’‘`´ʼʻ" or unicodedata.category(character) == "Cf":
        return ""
    if character == "&":
        return " and "
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    if (parts := unicodedata.normalize("NFKD", character).casefold()) != character:
        return "".join(map(_fold_character, parts))
    if "\u0300" <= character <= "\u036f":
        return ""
    is_latin = unicodedata.name(character, "").startswith("LATIN")
    return "".join(filter(str.isalpha, anyascii(character).lower())) if is_latin else character


class Names:
    """An index of verified names. Build it once: a match then does not scan them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._written: set[str] = set()
        # Keyed without spaces, because a hyphen may be written as a space or as nothing.
        self._whole: dict[str, str] = {}
        self._by_word: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        for name in names:
            self._written.add(name)
            folded = fold(name)
            key = folded.replace(" ", "")
            if key and key not in self._whole:
                self._whole[key] = name
                for word in set(folded.split()):
                    self._by_word[word].append((f" {folded} ", name))

    def exact(self, name: str) -> str | None:
        """Return the verified name that differs at most in case, accents and punctuation."""
        if name in self._written:
            return name
        return self._whole.get(fold(name).replace(" ", ""))

    def match(self, name: str) -> str | None:
        """Return the verified name that `name` stands for, or `None`.

        That is the same name after folding, or else the only one that holds all of its words,
        whole and side by side. A name that adds a word to a verified one never matches.
        """
        if same := self.exact(name):
            return same
        folded = fold(name)
        if PARTICLES.issuperset(folded.split()):
            return None
        candidates = min((self._by_word.get(word, []) for word in folded.split()), key=len)
        longer = (written for words, written in candidates if f" {folded} " in words)
        first = next(longer, None)
        return first if next(longer, None) is None else None
