"""A plan in the terminal. Text from a model or a pack is never read as markup or control codes."""

from __future__ import annotations

import calendar
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from guardpipe.cli import printable
from guardpipe_trip.facts import Source
from guardpipe_trip.money import format_money
from guardpipe_trip.schema import (
    SECTION_TITLES,
    BestTime,
    Budget,
    Day,
    Flights,
    Itinerary,
    Overview,
    Phrases,
    Picks,
    Plan,
    Price,
    Row,
    Visa,
)
from guardpipe_trip.wording import duration

_Blocks = Iterator[RenderableType]
_ROW_WORDS = {
    "meal": "Meal at",
    "journey": "Journey to",
    "flight": "Flight to",
    "night": "Night at",
}


def text(words: str, style: str = "") -> Text:
    """Make any string safe to print."""
    return Text(printable(words), style)


def table(rows: Iterable[Iterable[str]], right: Iterable[int] = ()) -> Table:
    """Line up plain strings in columns, those at the indexes in `right` flush right."""
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*map(text, row))
    for index, column in enumerate(grid.columns):
        column.overflow, column.justify = "fold", "right" if index in right else "left"
    return grid


def show_plan(plan: Plan, console: Console) -> None:
    """Print every section, or its card."""
    console.print(text(plan.title + (" (partial)" if plan.partial else ""), "bold"))
    for note in plan.notes:
        console.print(text(note, "yellow"))
    for name, title in SECTION_TITLES.items():
        section = getattr(plan, name)
        card = [text(plan.cards[name], "yellow")] if name in plan.cards else []
        blocks = card if section is None else list(_BLOCKS[type(section)](section))
        if blocks:
            console.print(text(f"\n{title}", "bold cyan"))
        for block in blocks:
            console.print(Padding(block, (0, 0, 0, 2), expand=False))
    console.print(text("\nEvery price is an estimate. Links are in --html and --json.", "dim"))
    console.print(text(f"Sources: {'; '.join(map(_source, plan.sources))}", "dim"))


def _overview(overview: Overview) -> _Blocks:
    yield text(overview.summary)


def _best_time(section: BestTime) -> _Blocks:
    if section.months:
        yield text(f"Best months: {', '.join(calendar.month_name[m] for m in section.best)}")
        months = [
            [calendar.month_abbr[m.month], f"{m.high:.1f}", f"{m.rain:.0f}", str(m.score), m.label]
            for m in section.months
        ]
        yield table([["", "High °C", "Rain mm", "Score", ""], *months], right=(1, 2, 3))
    yield from _note(section.note)


def _visa(visa: Visa) -> _Blocks:
    for entry in visa.entries:
        yield text(f"{entry.country}: {entry.requirement}")
        yield from _note(f"Source: {_source(entry.source)}" if entry.source else "")
    yield from _note(visa.note)


def _phrases(section: Phrases) -> _Blocks:
    if section.phrases:
        yield table([p.english, p.local, p.pronunciation] for p in section.phrases)


def _flights(flights: Flights) -> _Blocks:
    if flights.minutes_out and flights.minutes_back:
        out, back = duration(flights.minutes_out), duration(flights.minutes_back)
        yield text(f"{flights.origin} to {flights.airport}: {out} out, {back} back")
    if flights.fare:
        yield text(f"Return fare for one: {_price(flights.fare)}. {flights.fare.note}")
    yield from _note(flights.note)
    yield from _note(flights.disclaimer)


def _picks(section: Picks) -> _Blocks:
    if section.picks:
        yield table(([p.name, p.summary, _price(p.price)] for p in section.picks), right=(2,))
    yield from _note(section.note)


def _itinerary(itinerary: Itinerary) -> _Blocks:
    for day in itinerary.days:
        yield text(_heading(day), "bold")
        yield table(map(_row, day.rows), right=(2,)) if day.rows else text("In the air")


def _heading(day: Day) -> str:
    date = f", {day.date:%a} {day.date.day} {day.date:%b %Y}" if day.date else ""
    return f"Day {day.number}{date}{f': {day.title}' if day.title else ''}"


def _row(row: Row) -> list[str]:
    later = f" {row.end_day:+}" if row.end_day else ""
    what = f"{_ROW_WORDS.get(row.kind, '')} {row.name}".strip()
    if row.road_minutes is not None:
        what += f" ({row.road_minutes} min by road)"
    return [f"{row.start}–{row.end}{later}", f"{what}\n{row.note}".strip(), _price(row.cost)]


def _budget(budget: Budget) -> _Blocks:
    rows = []
    for line in budget.lines:
        daily = f" ({line.quantity} × {_price(line)})" if line.quantity > 1 else ""
        flag = " (clamped: the amount was absurd)" if line.clamped else ""
        rows.append((f"{line.label}{daily}{flag}", line.total))
    rows += [
        ("Subtotal", budget.subtotal),
        (f"Contingency, {budget.contingency_percent}%", budget.contingency),
        ("Estimated total", budget.total),
    ]
    yield table(([label, format_money(total, budget.currency)] for label, total in rows), (1,))
    yield from _note(budget.note)


def _note(note: str) -> _Blocks:
    if note:
        yield text(note, "dim")


def _price(price: Price | None) -> str:
    if price is None:
        return ""
    return f"about {format_money(price.amount, price.currency)}" if price.amount else "free"


def _source(source: Source) -> str:
    return f"{source.name}, {source.date}"


_BLOCKS: dict[type, Callable[[Any], _Blocks]] = {
    Overview: _overview,
    BestTime: _best_time,
    Visa: _visa,
    Phrases: _phrases,
    Flights: _flights,
    Picks: _picks,
    Itinerary: _itinerary,
    Budget: _budget,
}
