"""The dates and months that an English sentence names."""

from __future__ import annotations

import re
from datetime import date, timedelta

from guardpipe_trip.errors import TripError

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_DAY = (
    r"\b(\d\d?)(?:st|nd|rd|th)?\b"
    r"(?![ -](?:days?|nights?|weeks?|of us|people|adults?|kids|children|friends|travell?ers)\b)"
)
_UNTIL = r" ?(?:[-–—]|to|until|till|through|and) ?(?:the )?"
_ENDING = r"\b(?:ending|until|by|returning|back) (?:on )?(?:the )?"
_THEN_ENDING = rf",? (?:and )?(?:{_ENDING}|leaving (?:on )?(?:the )?)"
_FURTHEST_DAYS = 5 * 366
_DATE = re.compile(
    rf"\b(\d{{4}})-(\d\d)-(\d\d)\b|(?:{_DAY} (?:of )?({_MONTH})|\b({_MONTH})\.? (?:the )?{_DAY})"
    r"(?:,? (20\d\d)\b)?",
    re.I,
)
_MONTH_THEN_DAYS = re.compile(rf"\b({_MONTH}) {_DAY}{_UNTIL}{_DAY}(?! {_MONTH})", re.I)
_DAYS_THEN_MONTH = re.compile(rf"(?<!-){_DAY}{_UNTIL}{_DAY} (?:of )?({_MONTH})", re.I)
_MONTH_ALONE = re.compile(rf"(\b(?:in|during|this|next|early|mid|late|of)[ -])?\b({_MONTH})", re.I)

CALENDAR_WORD = re.compile(
    rf"\b(?:{_MONTH}|(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|christmas\b|easter\b)", re.I
)


def find_months(text: str) -> list[int]:
    """Return the months named. "May" and "march" count only where they cannot be verbs."""
    months = []
    for found in _MONTH_ALONE.finditer(text):
        is_name = found[2].istitle() and not re.match(" (?:I|we)\\b", text[found.end() :])
        if found[1] or (is_name and found[2] != "Mar") or len(found[2]) > len("march"):
            months.append(_month(found[2]))
    return months


def find_dates(text: str, today: date) -> list[tuple[date | None, date | None]]:
    """Return each first and last day, either of which may be unsaid. No year means the next."""
    if written := re.search(r"\b\d\d?[/.]\d\d?[/.]\d\d+\b", text):
        raise TripError(f"Write the date {written[0]} with its month's name, or as YYYY-MM-DD.")
    # Give both ends of "12-16 May" and "May 12-16" their month.
    text = _DAYS_THEN_MONTH.sub(r"\1 \3 to \2 \3", _MONTH_THEN_DAYS.sub(r"\1 \2 to \1 \3", text))
    spans: list[tuple[date | None, date | None]] = []
    dates = list(_DATE.finditer(text))
    while dates:
        first = dates.pop(0)
        is_range = dates and re.fullmatch(
            f"{_UNTIL}|{_THEN_ENDING}", text[first.end() : dates[0].start()], re.I
        )
        last = dates.pop(0) if is_range else None
        # A year written once, at the end, fixes the start too.
        start = _date(
            first, max(_date(last, today), today) - timedelta(364) if last and last[8] else today
        )
        if not today <= start <= today + timedelta(_FURTHEST_DAYS):
            raise TripError(f"{first[0]} is in the past, or more than five years away.")
        if not last and re.search(f"{_ENDING}$", text[: first.start()], re.I):
            spans.append((None, start))
        else:
            spans.append((start, last and _date(last, start)))
    return spans


def _month(name: str) -> int:
    return "janfebmaraprmayjunjulaugsepoctnovdec".index(name[:3].lower()) // 3 + 1


def _date(found: re.Match[str], earliest: date) -> date:
    year = found[1] or found[8]
    month = int(found[2]) if found[2] else _month(found[5] or found[6])
    day = int(found[3] or found[4] or found[7])
    has_passed = (month, day) < (earliest.month, earliest.day)
    following = earliest.year + has_passed
    if (month, day) == (2, 29):
        following += -following % 4
    try:
        return date(int(year) if year else following, month, day)
    except ValueError:
        raise TripError(f"There is no such date as {found[0]}.") from None
