"""What differs between two plans, in a traveller's words."""

from __future__ import annotations

from collections.abc import Iterator

from guardpipe_trip.money import format_money
from guardpipe_trip.schema import PICK_KINDS, Day, Plan, Row


def changes(before: Plan, after: Plan) -> list[str]:
    """Return a line for each difference, or none if the plans are equal.

    A row's line starts with "+" if it is new, "-" if it is gone, and "~" if only its photo or
    road time changed. A day that only moved takes one line.
    """
    old, new = (plan.itinerary.days if plan.itinerary else [] for plan in (before, after))
    was, now = _totals(before), _totals(after)
    lines = [*_days(old, new)]
    lines += [f"{name}: {was[name]} → {now[name]}" for name in was if was[name] != now[name]]
    lines += [
        f"Photos: {name}" for name in PICK_KINDS if _photos(before, name) != _photos(after, name)
    ]
    return lines or ["Details changed, such as links"] * (before != after)


def _days(old: list[Day], new: list[Day]) -> Iterator[str]:
    sources = _sources(old, new)
    for index, day in enumerate(new):
        if index not in sources:
            yield f"Day {index + 1} is new"
            yield from _rows(Day(rows=[]), day)
            continue
        source = sources[index]
        lines = list(_rows(old[source], day))
        if source != index:
            date = f", and moves from {old[source].date} to {day.date}"
            yield f"Day {index + 1} was day {source + 1}{date * (old[source].date != day.date)}"
        elif lines:
            yield f"Day {index + 1}"
        yield from lines
    for index, day in enumerate(old):
        if index not in sources.values():
            yield f"The old day {index + 1} is gone"
            yield from _rows(day, Day(rows=[]))


def _sources(old: list[Day], new: list[Day]) -> dict[int, int]:
    """Map new days to old ones: first those that share most stops, then those in the same place."""
    was, now = ([_stops(day) for day in days] for days in (old, new))
    pairs = [
        (-len(a & b), abs(i - j), j, i)
        for i, a in enumerate(was)
        for j, b in enumerate(now)
        if a & b or i == j
    ]
    sources: dict[int, int] = {}
    for *_, index, source in sorted(pairs):
        if index not in sources and source not in sources.values():
            sources[index] = source
    return sources


def _stops(day: Day) -> set[str]:
    return {row.place for row in day.rows if row.is_stop}


def _rows(old: Day, new: Day) -> Iterator[str]:
    was, now = ({_line(row): row for row in day.rows} for day in (old, new))
    if old.title != new.title:
        titles = (("-", old.title), ("+", new.title))
        yield from (f"  {sign} Title: {title}" for sign, title in titles if title)
    yield from (f"  - {line}" for line in was if line not in now)
    for line, row in now.items():
        found = _looked_up(row, was.get(line))
        if line not in was or found:
            yield f"  {'~' if line in was else '+'} {line}{f' ({found})' if found else ''}"


def _line(row: Row) -> str:
    what = f"{row.kind} {'to' if row.kind in ('journey', 'flight') else 'at'} {row.name}"
    return f"{row.start}–{row.end} {what}{f': {row.note}' if row.note else ''}"


def _looked_up(row: Row, was: Row | None) -> str:
    parts = []
    if row.road_minutes != (was and was.road_minutes):
        parts += ["no road time" if row.road_minutes is None else f"{row.road_minutes} min by road"]
    if was and row.photo != was.photo:
        parts += [f"new photo by {row.photo.credit}" if row.photo else "no photo"]
    return ", ".join(parts)


def _totals(plan: Plan) -> dict[str, object]:
    budget = plan.budget
    return {
        "Days": len(plan.itinerary.days) if plan.itinerary else 0,
        "Travellers": plan.request.travellers or 1,
        "Start": plan.request.start or "no date",
        "Estimated total": format_money(budget.total, budget.currency) if budget else "none",
    }


def _photos(plan: Plan, name: str) -> list[object]:
    section = getattr(plan, name)
    return [pick.photo for pick in section.picks] if section else []
