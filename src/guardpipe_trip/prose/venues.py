"""Find the capitalised names in prose that are venues, and are not verified.

Capitals alone prove nothing: people, dishes, eras and headings have them too. A name counts as a
venue if it holds a kind of venue ("Wexcombe Hotel") or is used as one ("dinner at Sakuraya").
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from guardpipe.builtin import drop_sentences, split_sentences
from guardpipe_trip.names import PARTICLES, Names, fold
from guardpipe_trip.prose.words import (
    BUSINESSES,
    CITIES,
    COUNTRIES,
    DEMONYMS,
    FUNCTION_WORDS,
    GENERIC,
    LEADING_KINDS,
    NOT_VENUES,
    SIGHTS,
    VERBS,
)

_KINDS = SIGHTS | BUSINESSES | LEADING_KINDS
_PLAIN = _KINDS | GENERIC | NOT_VENUES | FUNCTION_WORDS | VERBS | PARTICLES
_JOINERS = PARTICLES - {"a", "am", "an", "and", "i", "on"} | {"n", "&"}
_GEOGRAPHY = COUNTRIES | CITIES
_LONGEST_NAME = 12
_CONTEXT = 70

_TOKEN = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f]|['’.-](?=[^\W_]))*+(?:(?<=s)['’](?= ))?|&")
_ELISION = re.compile(r"^[a-z]{1,4}['’-]")
_POSSESSIVE = re.compile(r"['’][sS]$|['’]$")
_ADJECTIVE = re.compile(r"\w{3,}(?:ian|ean|can|ese|ist|ic)|roman|gothic|baroque|hindu|shinto|zen")

_PLACE = "(?:{}|café|trattoria|spot|joint|stall|stand|venue|place|institution|favou?rite)s?".format(
    "|".join(sorted(BUSINESSES | {"museum", "gallery", "temple", "shrine", "market"}))
)
_LEADS_TO_VENUE = re.compile(
    rf"""(?ix)(?:
        (?<!look\ )(?<!looking\ )(?<!marvel\ )(?<!gaze\ )(?<!wonder\ )\bat
      | \b(?:visit(?:ing|\ to)?|explore|tour|recommend|suggest|book|reserve|check\ out|swear\ by)
      | \b(?:(?:we|i|locals)\ (?:love|like|rate|favou?r)d?|(?:n[o'’]t|never)\ miss|queue\ outside)
      | \b(?:options?|picks?|choices?|bets?|highlight|stop|base)\ (?:include|is|are)s?
      | \b(?:table|room|seat|drinks?|coffee|lunch|dinner)\ (?:inside|outside)
      | \b(?:pop|duck|drop|check|stop|swing|step|slip|settle|head|go|walk|move)(?:s|ing)?
        (?:\ (?:over|on|up|down|back|in))?\ (?:to|into|by|for\ \w+\ to)
      | \b{_PLACE},?\ (?:called|named|like|such\ as|is|include)
      | \b(?:restaurant|caf[eé]|bar|pub|bistro|bakery|hotel|hostel|izakaya|spot|favou?rite)
      | \b(?:favou?rite|best|beloved|top)[\w ]{{0,20}}\ {_PLACE},
      | \b(?:grab|buy|order|pick\ up|rent|hire|coffee|pastries|picnic)\b[\w ]{{0,20}}\ from
      | \bfor\ (?!breakfast|lunch|dinner|dessert|a\ snack)[\w ]{{1,30}},\ try
      | \b(?:breakfast|brunch|lunch|dinner|drinks|accommodation|stay|{_PLACE}|attractions?):
    )(?:\ the)?\W{{0,2}}$"""
)
_FOLLOWS_VENUE = re.compile(
    rf"""(?ix)\W{{0,2}}(?:
        (?:,?\ which|,?\ also)?\ (?:serves|pours|bakes|brews|sells|stocks|roasts|seats|opens|closes
            |speciali[sz]es|dishes\ up|(?:does|makes|has)\ (?:the\ best|great|excellent)
            |is\ (?:open|closed|our\ pick|worth\ (?:a|the))|takes\ (?:reservations|bookings)
            |is\ (?:best\ )?(?:famous|known|loved|renowned)\ for\ its
            |is\ an?\ \w+\ (?:alternative|backup|bet|choice|option)
            |stays\ open|draws\ (?:a\ )?(?:crowd|queue)
            |has\ been\ (?:serv|brew|bak|pour|roast|sell|feed|grill|welcom)ing
            |(?:has|offers)\ (?:[\w-]+\ ){{0,6}}(?:rooms|doubles|dorms|beds|menus?|tables?|terrace))
      | ,\ where\ (?:the\ )?(?:owner|chef|staff|bartender|waiter|menu|kitchen|locals)
      | (?:,|\ is|\ \(|\ [-–—])\ ?(?:an?|the|one\ of)\ (?:[\w'’-]+,?\ ){{0,4}}{_PLACE}\b
    )"""
)
_NEXT_IN_LIST = re.compile(r"(?i)[*_]*(?: and| or|, or| then)(?: the)? [*_]*")
_IN_LIST = re.compile(r",? (?:and|or) (?:the )?[A-Z]|, [A-Z]")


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
    last_venue_end = None
    for first, last in _runs(sentence, words, names):
        run = words[first:last]
        start, end = run[0].start, run[-1].end
        before = sentence[max(0, start - _CONTEXT) : start].replace("*", "")
        after = sentence[end : end + _CONTEXT].replace("*", "")
        described = bool(_FOLLOWS_VENUE.match(after))
        gap = (
            sentence[last_venue_end : min(start, last_venue_end + _CONTEXT)]
            if last_venue_end
            else ""
        )
        listed = _NEXT_IN_LIST.fullmatch(gap) or (gap == ", " and _IN_LIST.match(after))
        used = described or bool(listed) or bool(_LEADS_TO_VENUE.search(before))
        # Any word is capitalised at the start of a sentence: "Admire Kinkaku-ji".
        opens = not described and not before.rstrip(" ")[-1:].isalnum()
        if _is_known(run, names) or (opens and _is_known(run[1:], names)):
            last_venue_end = end if used else None
        elif _is_venue(run, used) and not _labels_a_cost(run, after):
            last_venue_end = end
            name = sentence[start:end]
            owns_next = last < len(words) and words[last].folded not in FUNCTION_WORDS
            yield _POSSESSIVE.sub("", name) if owns_next and after[:1] == " " else name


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
        if word.text.lower() in ("of", "&") and _is_distinctive(run[:index]):
            return _is_known(run[:index], names) and _is_known(run[index + 1 :], names)
    return False


def _is_verified(run: list[_Word], names: Names) -> bool:
    name = _text(run)
    return any(map(names.match, (name, _POSSESSIVE.sub("", name))))


def _is_venue(run: list[_Word], used_as_one: bool) -> bool:
    parts = fold(_POSSESSIVE.sub("", _text(run))).split()
    if not _is_distinctive(run) or (parts[-1] in NOT_VENUES and not _is_kind(parts[0])):
        return False
    if len(parts) > 1 and any(map(_is_kind, parts)):
        return True
    is_code = len(run) == 1 and run[0].text.isupper() and len(run[0].text) <= 3
    return used_as_one and not is_code and not all(map(_is_adjective, parts))


def _labels_a_cost(run: list[_Word], after: str) -> bool:
    """Tell "Spa Treatments: $90" from "Lotus Spa: $90"."""
    last = run[-1].text
    is_plural = last.endswith("s") and not _POSSESSIVE.search(last) and not _is_kind(run[-1].folded)
    return is_plural and run[0].folded in BUSINESSES | SIGHTS and after.startswith(":")


def _is_distinctive(run: list[_Word]) -> bool:
    parts = fold(_text(run)).split()
    return any(part not in _PLAIN for part in parts)


def _is_kind(word: str) -> bool:
    return word in _KINDS or (word.endswith(("eria", "erie", "aria")) and len(word) > 8)


def _is_adjective(word: str) -> bool:
    return word in _PLAIN or word in DEMONYMS or bool(_ADJECTIVE.fullmatch(word))


def _text(run: list[_Word]) -> str:
    return " ".join(word.text for word in run)
