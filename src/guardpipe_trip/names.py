"""Match a name that a model wrote to a verified one, never fuzzily."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from anyascii import anyascii

PARTICLES = frozenset(
    """a al am an and au aux d da das de degli dei del della delle dem den der des di do dos du e el
    en et i il l la las le les lo los of on sur the und van von y zu zum zur""".split()  # noqa: SIM905
)
"""Words that join the parts of a name and name nothing alone."""

_ELIDED = re.compile(r"['’](?<=\b[dlDL].)")
_PLURAL = re.compile(r"(?:es(?<=ches)|s(?<=\S\Ss))(?= |$)")


def fold(name: str) -> str:
    """Return the name's words without case, accents or punctuation, one space between them.

    Other scripts are not transliterated: two names that only sound alike stay different.
    """
    return " ".join(_ELIDED.sub(" ", name).translate(_FOLDED).split())


def keywords(texts: Iterable[str]) -> str:
    """Fold the texts into one, without plural endings."""
    return _PLURAL.sub("", fold(" ".join(texts)))


def _fold_character(character: str) -> str:
    if character in "'’‘`´ʼʻ" or unicodedata.category(character) == "Cf":
        return ""
    if character == "&":
        return " and "
    if unicodedata.category(character)[0] not in "LMN":
        return " "
    if (parts := unicodedata.normalize("NFKD", character).casefold()) != character:
        return parts.translate(_FOLDED)
    if "\u0300" <= character <= "\u036f":
        return ""
    is_latin = unicodedata.name(character, "").startswith("LATIN")
    return "".join(filter(str.isalpha, anyascii(character).lower())) if is_latin else character


class _Folded(dict[int, str]):
    """A table for `str.translate` that learns each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, _fold_character(chr(code)))


_FOLDED = _Folded()


class Names:
    """An index of verified names. Build it once: a match then does not scan them.

    With a `base`, it holds that one's names too, and does not index them again.
    """

    def __init__(self, names: Iterable[str], base: Names | None = None) -> None:
        self._written: set[str] = set(base._written) if base else set()
        # Keyed without spaces, because a hyphen may be written as a space or as nothing.
        self._whole: dict[str, str] = dict(base._whole) if base else {}
        by_word: defaultdict[str, list[str]] = defaultdict(list)
        for name in names:
            self._written.add(name)
            folded = fold(name)
            key = folded.replace(" ", "")
            if key and key not in self._whole:
                self._whole[key] = name
                for word in set(folded.split()):
                    by_word[word].append(folded)
        known = base._by_word if base else {}
        self._by_word: dict[str, tuple[str, ...]] = known | {
            w: (*known.get(w, ()), *more) for w, more in by_word.items()
        }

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
        candidates = min((self._by_word.get(word, ()) for word in folded.split()), key=len)
        longer = list(islice((other for other in candidates if f" {folded} " in f" {other} "), 2))
        return self._whole[longer[0].replace(" ", "")] if len(longer) == 1 else None
