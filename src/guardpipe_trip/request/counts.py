"""How many days and travellers an English sentence speaks of.

Each finder returns its readings, or `None` if the sentence speaks of the matter in a way that
patterns cannot settle. The model's reading then stands.
"""

from __future__ import annotations

import re

from guardpipe_trip.facts.countries import countries

_SMALL = re.findall(
    r"\w+",
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
)
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_NUMBER_WORDS = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:[ -]({'|'.join(_SMALL[1:10])}))?|({'|'.join(_SMALL)}))\b"
)
_DAYS_IN = {"day": 1, "night": 1, "week": 7, "fortnight": 14, "month": 30}
_ADJECTIVE = r"(?:full|whole|long|short|slow|busy|lazy|quiet|easy|fun|[a-z]+(?:ed|ing|ful|ic)) "
_LENGTH = re.compile(rf"(\bin )?\b(\d+)[ -]?(?:{_ADJECTIVE})?(day|night|week|month)s?\b(?![ -]old)")
_VAGUE_LENGTH = re.compile(
    r"(?:^|\b(?:for|spend|spending|plan|have|about|us|me) |, )an? (?:full |whole )?"
    r"(day|night|week|fortnight|month)\b"
)
_WEEKS_AND_DAYS = re.compile(r"\b(\d+) weeks?,? (?:and )?(\d+) days?\b")
_NAMED_LENGTHS = {"long weekend": 3, "weekend": 2, "week-long": 7}
_LOOSE_LENGTHS = {"day trip": 1, "fortnight": 14, "week in": 7}
_UNCLEAR_LENGTH = re.compile(
    r"\bhalf\b|\d[.,]\d+ ?(?:day|week)|(?:mon|tues|wednes|thurs|fri|satur|sun)day (?:to|until|-)"
)
_ADULTS = r"people|persons?|adults?|travell?ers?|guests|passengers|friends|students"
_CHILDREN = r"kids?|child|children|teens?|teenagers?|toddlers?"
_PARTNER = r"wife|husband|partner|spouse|(?:girl|boy)friend"
_ALONE = r"solo|alone|by myself|on my own|just me"
_OTHERS = (
    r"couples?|honeymoon|friend|mum|mom|dad|mother|father|(?:grand)?parents|sons?|daughters?"
    r"|brothers?|sisters?|seniors?|infants?|baby|girls|boys|guys|colleagues?"
)

# An edit's count is taken only from a request that says no more: any further word may alter it.
_OPENING = r"please|let['’]s|(?:can|could) (?:we|you|i)|(?:we|i)(?: want| would like|['’]d like) to"
_POLITELY = rf"(?:(?:{_OPENING}) )*(?:{{}})(?:,? please)?\W*"
_UNIT = r"(\d+) (?:more |extra |additional )?(day|night|week)s?"
_EXTEND = r"extend (?:it |the trip |the stay )?"
_SAYS_MORE = r"(?=.*\b(?:more|extra|additional|longer)\b)"
_EXTRA = _POLITELY.format(
    rf"(?:add|another|{_EXTEND}by) {_UNIT}"
    rf"|(?:stay (?:for )?|make it )?{_SAYS_MORE}{_UNIT}(?: longer| more)?"
)
_IN_ALL = _POLITELY.format(rf"(?:make (?:it|the trip)|{_EXTEND}to) (\d+) (day|night|week)s?")
_PARTY_NOW = _POLITELY.format(
    r"(?:.*\bso )?(?:we are|we['’]re) (?:now |(?=.* now\W*$))(\d+)(?: people)?(?: now)?"
    r"|we(?: will|['’]ll) be (\d+)(?: people)?"
)


def find_days(text: str) -> list[int] | None:
    text = _in_digits(text)
    if _UNCLEAR_LENGTH.search(text):
        return None
    text = _WEEKS_AND_DAYS.sub(lambda found: f"{7 * int(found[1]) + int(found[2])} days", text)
    found = _LENGTH.findall(text)
    # "In two weeks" says when, but "Kyoto in two days" says how long.
    lengths = [
        *(("1", unit) for unit in _VAGUE_LENGTH.findall(text)),
        *((count, unit) for after_in, count, unit in found if not after_in),
    ] or [(count, unit) for _, count, unit in found if unit == "day"]
    counted = [_length(count, unit) for count, unit in lengths]
    return [*_named(_NAMED_LENGTHS, text), *counted] or _named(_LOOSE_LENGTHS, text)


def find_travellers(text: str) -> list[int] | None:
    text = _in_digits(text)
    if whole := re.findall(r"\b(?:family|group|party) of (\d+)\b|\b(\d+) of us\b", text):
        return [int(a or b) for a, b in whole]
    nationals = "|".join(f"{word}s".lower() for c in countries().values() for word in c.demonyms)
    children = re.findall(rf"\b(\d+) (?:young |small )?(?:{_CHILDREN})\b", text)
    counted = re.findall(rf"\b(with (?:my )?|me and )?(\d+) (?:{_ADULTS}|{nationals})\b", text)
    bare = r"\b(?:for|we are|we're) (\d+)(?=[,.;!]\D|[.!]?$| (?:in|from|with|on|next|this)\b)"
    adults = [
        *(int(count) + bool(others) for others, count in counted),
        *(2 for _ in re.findall(rf"\b(?:my (?:{_PARTNER})|couple|honeymoon)\b", text)),
        *(1 for _ in re.findall(rf"\b(?:{_ALONE})\b", text)),
    ]
    anyone = rf"\b(?:{_ADULTS}|{_CHILDREN}|{_PARTNER}|{_ALONE}|{_OTHERS})\b|\d (?:{nationals})\b"
    mentions = len(re.findall(anyone, text))
    if not mentions:
        return [int(count) for count in re.findall(bare, text)]
    if len(adults) == 1 and mentions == 1 + len(children):
        return [adults[0] + sum(map(int, children))]
    return None


def find_added_days(text: str, days: int) -> int | None:
    """Return how many days a trip of `days` gains, if that is all that an edit says."""
    text = re.sub(r"\ban?(?= (?:extra |additional )?(?:day|night|week)\b)", "1", _in_digits(text))
    text = re.sub(r"\banother(?= (?:day|night|week)\b)", "1 more", text)
    if found := _whole(_EXTRA, text):
        count, unit = found
        return int(count) * _DAYS_IN[unit] or None
    if found := _whole(_IN_ALL, text):
        return max(_length(*found) - days, 0) or None
    return None


def find_new_party(text: str) -> int | None:
    """Return the party's size, if that is all that an edit says, or follows its "so"."""
    found = _whole(_PARTY_NOW, _in_digits(text))
    return (int(found[0]) or None) if found else None


def _whole(pattern: str, text: str) -> list[str]:
    found = re.fullmatch(pattern, text)
    return list(filter(None, found.groups())) if found else []


def _length(count: str, unit: str) -> int:
    """Four nights make a trip of five days."""
    return int(count) * _DAYS_IN[unit] + (unit == "night")


def _named(lengths: dict[str, int], text: str) -> list[int]:
    return [days for words, days in lengths.items() if words in text][:1]


def _in_digits(text: str) -> str:
    return re.sub(r"\bcouple of\b", "2", _NUMBER_WORDS.sub(_digits, text.lower()))


def _digits(words: re.Match[str]) -> str:
    tens = 10 * (_TENS.index(words[1]) + 2) if words[1] else 0
    return str(tens + _SMALL.index(words[2] or words[3] or "zero"))
