"""Whether two unequal items are one item, reworded.

Words say what an item is. Numbers, times and categories only describe it, so they add to the
evidence of words and stand alone only where there are none. In doubt, two items are different:
that reports a loss, where the opposite mistake would hide one.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

_ALIKE = 0.4
_DETAIL_WEIGHT = 0.2
_CANDIDATES = 4
_VOTES = 1000

_CATEGORY = re.compile(r"(?i)(kind|type|category|status|state|currency|unit|mode|level|priority)$")
_MEASURE = re.compile(r"(?i)\W*+\d(?:[\W\d]|(?<=\d)[tz])*+(?:[ap]\.?m\.?|h|mins?|minutes|hours?)?")
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_PUNCTUATION = ".,;:!?()[]{}\"'“”‘’«»*_-–—。、"
_FILLER = re.compile(
    "an?|and|are|a[st]|b[ey]|but|can|for|from|ha(s|ve)|i[nst]|into|its|o[fnr]|our|so|th(e|at|en|is)"
    "|to|was|we|will|with|your?"
)

_Field = tuple[str, bool]
"""A path within an item, without list indexes, and whether it holds words."""
_Profile = dict[_Field, frozenset[str]]


def alike(old: Mapping[int, Any], new: Mapping[int, Any], usual: Usual) -> list[tuple[int, int]]:
    """List the pairs of an old and a new index whose items are alike, the likest first."""
    olds = {index: usual.without(_profile(item)) for index, item in old.items()}
    holders: dict[tuple[_Field, str], list[int]] = defaultdict(list)
    for index, profile in olds.items():
        for feature in _features(profile):
            holders[feature].append(index)
    in_place = dict(zip(new, old, strict=False))
    scored = []
    for index, item in new.items():
        profile = usual.without(_profile(item))
        candidates = _candidates([holders[f] for f in _features(profile) if f in holders])
        if index in in_place:
            candidates.add(in_place[index])
        for origin in candidates:
            if (score := _score(olds[origin], profile, usual)) >= _ALIKE:
                scored.append((-round(score, 6), abs(origin - index), origin, index))
    return [(origin, index) for _, _, origin, index in sorted(scored)]


class Usual:
    """What the items of a list have in common, which is therefore no evidence."""

    def __init__(self, sample: Iterable[Any]) -> None:
        profiles = {frozenset(_profile(item).items()) for item in sample}
        features = Counter(feature for p in profiles for feature in _features(dict(p)))
        self._shared: dict[_Field, set[str]] = defaultdict(set)
        for (field, token), count in features.items():
            if count > max(1, len(profiles) / 2):
                self._shared[field].add(token)
        self.repeats = Counter(entry for p in profiles for entry in self.without(dict(p)).items())

    def without(self, profile: _Profile) -> _Profile:
        return {field: tokens - self._shared[field] for field, tokens in profile.items()}


def _candidates(holders: list[list[int]]) -> set[int]:
    """Choose the few old items that share the most rare features, at a bounded cost."""
    holders.sort(key=len)
    votes: Counter[int] = Counter()
    budget = _VOTES
    for indexes in holders:
        budget -= len(indexes)
        if budget < 0:
            break
        votes.update(indexes)
    rarest = holders[0][:_CANDIDATES] if holders else []
    return {*rarest, *sorted(votes, key=votes.__getitem__, reverse=True)[:_CANDIDATES]}


def _score(old: _Profile, new: _Profile, usual: Usual) -> float:
    words = word_weight = details = detail_count = 0.0
    for field, was in old.items():
        now = new.get(field)
        if now is None or not (was or now):
            continue
        if field[1]:
            weight = 1 / max(1, usual.repeats[field, was])
            words += weight * _overlap(was, now)
            word_weight += weight
        elif was:
            details += len(was & now) / len(was | now)
            detail_count += 1
    agreement = details / detail_count if detail_count else 0.0
    if word_weight:
        return words / word_weight + _DETAIL_WEIGHT * agreement
    # Half of the details are enough, but such a pair ranks below one that shares its words.
    return _ALIKE + _DETAIL_WEIGHT * (agreement - 0.5)


def _overlap(was: frozenset[str], now: frozenset[str]) -> float:
    shared, shorter = len(was & now), min(len(was), len(now))
    # One word in common is chance ("Nijo Castle", "Osaka Castle"), unless it is all there is.
    if not shared or shared == 1 < shorter:
        return 0.0
    overlap = shared / shorter / 2 + shared / (len(was) + len(now))
    return overlap if overlap >= _ALIKE else 0.0


def _features(profile: _Profile) -> list[tuple[_Field, str]]:
    # Sorted, since the order of a set of strings differs from one process to the next.
    return [(field, token) for field, tokens in profile.items() for token in sorted(tokens)]


def _profile(item: Any) -> _Profile:
    found: dict[_Field, set[str]] = defaultdict(set)
    for path, leaf in _leaves(item, ""):
        if not isinstance(leaf, str):
            found[path, False].add(str(leaf).removesuffix(".0"))
        elif _MEASURE.fullmatch(leaf) or _is_category(path):
            found[path, False].add(leaf)
        else:
            found[path, True].update(_words(leaf))
    return {field: frozenset(tokens) for field, tokens in found.items()}


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _leaves(part, f"{path}/{name}")
    elif isinstance(value, list):
        for part in value:
            yield from _leaves(part, path)
    elif value is not None and value != "":
        yield path, value


@lru_cache(maxsize=256)
def _is_category(path: str) -> bool:
    return bool(_CATEGORY.search(path))


def _words(text: str) -> list[str]:
    words: list[str] = []
    for word in text.casefold().split():
        if not word.isascii() and _UNSPACED_SCRIPT.search(word):
            words += (word[start : start + 2] for start in range(max(1, len(word) - 1)))
        elif (bare := word.strip(_PUNCTUATION)) and not _FILLER.fullmatch(bare):
            words.append(_stem(bare))
    return words or [text]


def _stem(word: str) -> str:
    if len(word) < 5 or not word.isalpha():
        return word
    return word.removesuffix("s").removesuffix("ing").removesuffix("ed").removesuffix("e")
