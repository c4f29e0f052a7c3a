"""Find the capitalised names in prose that are venues, and are not verified.

Every such name is taken for a venue, unless its words or its neighbours show it to be something
else: a person, a dish, a time, a brand or a heading.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from guardpipe.builtin import drop_sentences, split_sentences
from guardpipe_trip.names import PARTICLES, Names, fold
from guardpipe_trip.prose.words import (
    BUSINESSES,
    CITIES,
    COUNTRIES,
    DEMONYMS,
    DISHES,
    FUNCTION_WORDS,
    GENERIC,
    LEADING_KINDS,
    NOT_VENUES,
    SIGHTS,
    TITLES,
    VERBS,
)

_KINDS = SIGHTS | BUSINESSES | LEADING_KINDS
_PLAIN = _KINDS | GENERIC | DISHES | NOT_VENUES | FUNCTION_WORDS | VERBS | PARTICLES
_JOINERS = PARTICLES - {"a", "am", "an", "and", "i", "on"} | {"n", "&"}
_GEOGRAPHY = COUNTRIES | CITIES
_LONGEST_NAME = 12
_CONTEXT = 70

_TOKEN = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f]|['’.-](?=[^\W_]))*+(?:(?<=s)['’](?= ))?|&")
_ELISION = re.compile(r"^[a-z]{1,4}['’-]")
_POSSESSIVE = re.compile(r"['’][sS]$|['’]$")
_ADJECTIVE_OR_CODE = re.compile(r"\w{3,}(?:ian|ean|can|ese|ist|ish|ic|esque|ism)s?|\w*\d\w*|i+")
_PAST = r"""(?:(?!named|called|located|tucked|hidden|situated|opened|closed|followed|loved)
    [a-z]{2,}[^e\W]ed|was\ (?:born|an?|the)|did|built|wrote|drank|ate|made|knew|spent|grew|took|gave
    |began|became|led|won|sang|fought|met|slept|came|brought|taught|drew|rests|\w+\ buried)\b"""
_ART = r"""(?:painting|sculpt|fresco|mural|masterpiece|works\b|novel|poe[mt]|portrait|canvas|statue
    |tomb|grave|design|mosaic|legacy|birthplace|symphon|plays\b|architecture)"""

# These two overrule every sign that a name is harmless.
_AT = re.compile(
    r"(?i)(?:(?<!look )(?<!marvel )(?<!gaze )\b(?:at|inside|into|visit|book|recommend|called)"
    r"|\b(?:breakfast|lunch|dinner|drinks|accommodation|stay|attractions?):)(?: the)? $"
)
_DESCRIBED = re.compile(
    rf"""(?ix)\ (?:serves|pours|bakes|brews|sells|roasts|hosts\ (?!are)|opens|is\ our)
    | (?:[,:]|\ is|\ \(|\ [-–—])\ ?(?:an?|the|one\ of)\ (?:[\w'’-]+,?\ ){{0,4}}
      (?:{"|".join(sorted(_KINDS))}|café|spot|place|stall|favou?rite)s?\b"""
)
_HARMLESS_BEFORE = re.compile(
    rf"""(?ix)\b(?:
      # A person.
        (?:{"|".join(sorted(TITLES))})s?,? | (?:(?!followed)\w+ed|built|many)\ by | about | meet
      | (?:home|dedicated|tribute|homage|footsteps|life|reign|story|god|goddess)\ (?:to|of)
      | {_ART}\w*\ (?:of|by|like|such\ as)
      # A dish, or anything else that there are many of.
      | an? | some | your | local | fresh | classic | traditional | authentic | say | download
      | (?:order|sip|taste|sample|eat|drink|share|sell|serve|savou?r|offer|have)(?:s|ing)?(?:\ the)?
      | (?:bowl|plate|glass|cup|slice|pint|bottle|fill)s?\ of | (?:feast|snack|dine)\ on
      | (?:dish|food|speciali?t|snack|dessert|drink|treat)\w*,?\ (?:like|such\ as|is|includ\w+)
      | (?:lunch|dinner|dessert|breakfast),\ try | try\ the | (?:known|famous)\ for(?:\ its)?
      # A time, a way to travel or pay, or a landscape.
      | (?:during|celebrat\w+|until|via|(?:fly|pay|down)\ with)(?:\ the)?
      | (?:along|across|cross(?:es)?|over|overlook\w+|(?:views?|banks?|shores?)\ of)\ the
    )\ $"""
)
_HARMLESS_AFTER = re.compile(
    rf"""(?x)(?:(?:,|,?\ and|,?\ or)(?:\ [A-Z][\w'’-]*+)++)*+\ (?:
        (?:(?:both|once|later|first|also|\w+ly)\ )?{_PAST} | (?:\w+\ )?{_ART} | (?:at|à)\ [A-Z]
      | (?:{"|".join(sorted(NOT_VENUES | TITLES))})s?\b
      | (?:is|are)\ (?:\w+\ ){{0,3}}(?:spoken|dish|speciali?t|served|celebrated|staple|must\ )
    )"""
)
_HISTORY = re.compile(rf"(?x)(?<!\ is)(?<!ve)(?<!has)(?<![Ww]e)\ {_PAST}\ (?:the|here|by\b|[A-Z])")
_IN = re.compile(r"(?i)\b(?:in|to|near|from|like|beside|opposite|outside)(?: the)? $")
_NOUN = re.compile(r" (?!early|late|first|ahead|again|downtown)([a-z]+)\b(?! (?:an? |the |[A-Z]))")
_PREDICATE = re.compile(
    r"(?: also| never| still)? (?:has|does|offers|makes|sits|stays|comes|\w+[^i]s (?:an?|the|its)"
    r"|is (?:worth|open|famous|known|perfect|ideal|great|the|an? \w+ (?:choice|option|bet)))\b"
)
_LISTED = re.compile(r"(?:,|,? (?:and|or|with|à))(?: the)? ")


class _Word(NamedTuple):
    text: str
    folded: str
    start: int
    end: int

    @property
    def is_capitalised(self) -> bool:
        return _ELISION.sub("", self.text)[0].isupper()


def unknown_venues(text: str, known: Iterable[str] | Names) -> list[str]:
    """Return the venues named in `text` that match no known name, once each and as written."""
    names = _index(known)
    found = (name for sentence in split_sentences(text) for name in _unknown(sentence, names))
    return list(dict.fromkeys(found))


def strip_unknown_venues(text: str, known: Iterable[str] | Names) -> str:
    """Remove each sentence that names an unknown venue, and leave the others as they are."""
    names = _index(known)
    return drop_sentences(text, lambda sentences: (any(_unknown(s, names)) for s in sentences))


def _index(known: Iterable[str] | Names) -> Names:
    return known if isinstance(known, Names) else Names(known)


def _unknown(sentence: str, names: Names) -> Iterator[str]:
    words = [_Word(m[0], fold(m[0]), *m.span()) for m in _TOKEN.finditer(sentence)]
    # In a title capitals say nothing, and in a sentence about the past they are for people.
    title = [w for w in words if w.folded not in FUNCTION_WORDS]
    label_end = sentence.find(":")
    is_title = not any(w.text.islower() for w in title) and not sentence.rstrip().endswith(".")
    is_title = is_title and any(_is_plain(w.folded) for w in title if w.start > label_end)
    expects_capitals = is_title or _HISTORY.search(sentence)
    excused = 0
    for first, last in _runs(sentence, words, names):
        run, start, end = words[first:last], words[first].start, words[last - 1].end
        before = sentence[max(0, start - _CONTEXT) : start].replace("*", "")
        after = sentence[end : end + _CONTEXT].replace("*", "")
        parts = fold(_POSSESSIVE.sub("", _text(run))).split()
        placed = bool(_AT.search(before) or _DESCRIBED.match(after))
        # Any word is capitalised at the start of a sentence: "Admire Kinkaku-ji".
        opens = not placed and not re.search(r"[\w,&] *$", before)
        if _is_known(run, names) or (opens and _is_known(run[1:], names)):
            continue
        is_sure = placed or (len(parts) > 1 and any(map(_is_kind, parts)))
        harmless = not is_sure and (
            (excused and _LISTED.fullmatch(sentence, excused, start))
            or (expects_capitals and not _IN.search(before))
            or (opens and len(run) == 1 and not _PREDICATE.match(after))
            or _is_something_else(run, before, after)
        )
        if harmless or _names_nothing(parts, is_sure, after):
            excused = 0 if opens and after[:1] == "," else end
            continue
        name = sentence[start:end]
        owns_next = last < len(words) and words[last].folded not in FUNCTION_WORDS
        yield _POSSESSIVE.sub("", name) if owns_next and after[:1] == " " else name


def _is_something_else(run: list[_Word], before: str, after: str) -> bool:
    """Tell whether the name is shown to be of a person, a dish, a time or a brand."""
    if run[0].folded in TITLES or run[-1].folded in DISHES or re.fullmatch("[A-Z]{,4}", _text(run)):
        return True
    if len(run) == 1 and re.search(r"(?i)\b(?:ride|take|catch|board) the $", before):
        return True
    # One word before a noun only describes it: "with Berber musicians".
    if len(run) == 1 and re.search("[a-z] $", before) and not _IN.search(before):
        noun = None if _POSSESSIVE.search(run[0].text) else _NOUN.match(after)
        if noun and noun[1] not in FUNCTION_WORDS | _KINDS and not _PREDICATE.match(after):
            return True
    return bool(_HARMLESS_BEFORE.search(before) or _HARMLESS_AFTER.match(after))


def _names_nothing(parts: list[str], is_sure: bool, after: str) -> bool:
    """Tell ordinary words, the label of a cost, and the name of an area, a service or a time."""
    heads = (part for part, then in pairwise([*parts, "of"]) if then in ("of", "i", "ii"))
    if not NOT_VENUES.isdisjoint(heads) and not _is_kind(parts[0]):
        return True
    if re.match(r": \W?\d(?!.*night)", after) and not _is_kind(parts[-1]):
        return parts[0] not in LEADING_KINDS
    # "the Italian Kitchen" is a name, and "Buddhist Temples" is not.
    if is_sure and len(parts) > 1 and not parts[-1].endswith("s"):
        return _PLAIN.issuperset(parts)
    return all(map(_is_plain, parts))


def _runs(sentence: str, words: list[_Word], names: Names) -> Iterator[tuple[int, int]]:
    """Yield the bounds of each run of capitalised words that may be one name."""
    first = 0
    while first < len(words):
        word = words[first]
        if not word.is_capitalised or word.folded in FUNCTION_WORDS or word.folded in VERBS:
            first += 1
            continue
        last = _run_end(sentence, words, first, names)
        # A verified name may hold any word or sign: "Broadway at the Beach".
        for longer in range(min(first + _LONGEST_NAME, len(words)), last, -1):
            if names.exact(_text(words[first:longer])):
                last = _run_end(sentence, words, longer - 1, names)
                break
        yield first, last
        first = last


def _run_end(sentence: str, words: list[_Word], first: int, names: Names) -> int:
    last = first + 1
    for index in range(first + 1, min(first + _LONGEST_NAME, len(words))):
        previous, word = words[index - 1], words[index]
        if sentence[previous.end : word.start] not in (" ", "\xa0", ". "):
            break
        if _POSSESSIVE.search(previous.text) and _is_known(words[first:index], names):
            break
        lowered = word.text.lower()
        joins = lowered in _JOINERS and (word.text == lowered or lowered in FUNCTION_WORDS)
        if joins and (lowered != "the" or previous.folded in _JOINERS):
            continue
        numbered = word.text.isdigit() and previous.folded in BUSINESSES | {"no"}
        plain = word.folded in FUNCTION_WORDS and word.text != "No"
        if not numbered and (plain or not word.is_capitalised):
            break
        last = index + 1
    return last


def _is_known(run: list[_Word], names: Names) -> bool:
    if not run:
        return False
    if _is_verified(run, names) or fold(_POSSESSIVE.sub("", _text(run))) in _GEOGRAPHY:
        return True
    *head, kind = run
    if head and kind.folded in SIGHTS and _is_verified(head, names):
        # "Uffizi Gallery" is the Uffizi, but "Kyoto Tower" is not Kyoto.
        return fold(_text(head)) not in _GEOGRAPHY and not any(w.folded in _KINDS for w in head)
    for index, word in enumerate(run):
        if word.text.lower() in ("of", "&") and not all(w.folded in _PLAIN for w in run[:index]):
            return _is_known(run[:index], names) and _is_known(run[index + 1 :], names)
    return False


def _is_verified(run: list[_Word], names: Names) -> bool:
    name = _text(run)
    return any(map(names.match, (name, _POSSESSIVE.sub("", name))))


def _is_kind(word: str) -> bool:
    return word in _KINDS or (word.endswith(("eria", "erie", "aria")) and len(word) > 8)


def _is_plain(word: str) -> bool:
    forms = (word, word.removesuffix("s"))
    return any(f in _PLAIN or f in DEMONYMS or _ADJECTIVE_OR_CODE.fullmatch(f) for f in forms)


def _text(run: list[_Word]) -> str:
    return " ".join(word.text for word in run)
