"""The report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from guardpipe.log.records import OUTCOMES
from guardpipe.log.report import wording

_CHART_DAYS = 60


def render(report: Mapping[str, Any]) -> str:
    """Return the page for what `read_report` gave."""
    templates = Environment(
        loader=PackageLoader("guardpipe.log.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    days = {day["day"]: day for day in report["days"]}
    return templates.get_template("report.html").render(
        report=report, days=days, calendar=_calendar(list(days)), say=wording, outcomes=OUTCOMES
    )


def _calendar(days: list[str]) -> list[str]:
    """List the days that the charts show: the latest, with the idle ones between them."""
    if not days:
        return []
    first, last = date.fromisoformat(days[0]), date.fromisoformat(days[-1])
    span = min((last - first).days + 1, _CHART_DAYS)
    return [(last - timedelta(days=back)).isoformat() for back in reversed(range(span))]
