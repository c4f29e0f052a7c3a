"""Fill the page's template."""

from __future__ import annotations

import calendar
import datetime
import re
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from guardpipe.cli import printable
from guardpipe_trip.facts.countries import country_name
from guardpipe_trip.money import format_money
from guardpipe_trip.schema import PICK_KINDS, SECTION_TITLES, MonthScore, Plan
from guardpipe_trip.wording import duration

# What a traveller opens the page for comes first.
_FIRST = ("overview", "itinerary", "budget", *PICK_KINDS)
_ORDER = (*_FIRST, *(name for name in SECTION_TITLES if name not in _FIRST))


def render(plan: Plan) -> str:
    """Return the whole page. It runs no script, and loads nothing but the plan's photos.

    Every text is escaped, and an address that is not http(s) is left out.
    """
    shown = [name for name in _ORDER if name in plan.cards or _has_content(plan, name)]
    return printable(_template().render(plan=plan, shown=shown, titles=SECTION_TITLES))


def _has_content(plan: Plan, name: str) -> bool:
    if name == "phrases":
        return bool(plan.phrases and plan.phrases.phrases)
    return getattr(plan, name) is not None


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        country=country_name,
        date=_date,
        duration=duration,
        money=format_money,
        month=calendar.month_name.__getitem__,
        temperature_bars=_temperature_bars,
    )
    environment.tests["web_address"] = re.compile(r"(?i)https?://[^\s/]").match
    return environment.get_template("page.html")


def _date(day: datetime.date, weekday: bool = False) -> str:
    return f"{day:%A}, {day.day} {day:%B}" if weekday else f"{day.day} {day:%B %Y}"


def _temperature_bars(months: Sequence[MonthScore]) -> list[tuple[float, float]]:
    """Return where each month's bar starts and how long it is, in percent of the year's range."""
    ranges = [(m.high - 1 if m.low is None else min(m.low, m.high - 1), m.high) for m in months]
    coldest = min(low for low, _ in ranges)
    scale = 100 / (max(high for _, high in ranges) - coldest)
    return [
        (round((low - coldest) * scale, 1), round((high - low) * scale, 1)) for low, high in ranges
    ]
