"""Each ready-made rule, in a pipeline. The facts grow with the reply."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.wide.inputs import PLAIN, TICKETS, Replies, Work, Workload, as_text, has_all, inbox
from guardpipe import builtin

_BODIES = "tickets/*/body"
_REFUNDS = "tickets/*/refund"
_HOSTS = ["help.example.com"]

Tickets = list[dict[str, Any]]


def _with(kind: str, make: Callable[[Tickets], Any], outcome: str = "passed") -> Workload:
    def workload(scale: int, folder: Path) -> Work:
        data = inbox(TICKETS * scale)
        for item in data["tickets"][::5]:
            item["body"] += " Write to zoe@example.com, or see https://help.example.com/a."
        rule, text = make(data["tickets"]), as_text(data)
        pipeline, runs = PLAIN.replace(**{kind: [rule]}), itertools.count()

        def work() -> bool:
            result = pipeline.parse(text, context=next(runs))
            return has_all(result, TICKETS * scale) and result.firings[-1].outcome == outcome

        return work

    return workload


def _source(tickets: Tickets) -> str:
    return "\n".join(f"{ticket['body']} We paid {ticket['refund']:,}." for ticket in tickets)


def _quotes_in_new_source(tickets: Tickets) -> Any:
    """Pay for indexing in every run, as a pipeline does that reads a new document each time."""
    source = _source(tickets)
    return builtin.quotes_in_source(_BODIES, lambda run: f"{source} {run}")


def _terms(tickets: Tickets) -> list[str]:
    return [f"parcel {ticket['id']}" for ticket in tickets]


_VERDICT = Replies({"reason": "It is civil.", "passes": True})
_STEPS: dict[str, Callable[[Tickets], Any]] = {
    "strip_sentences": lambda _: builtin.strip_sentences("printer"),
    "strip_links": lambda _: builtin.strip_links(["other.example"]),
    "redact": lambda _: builtin.redact(),
    "clean_text": lambda _: builtin.clean_text(str.upper, _BODIES),
    "set_total": lambda _: builtin.set_total("total", of="tickets/*/start"),
}
_CHECKS: dict[str, Callable[[Tickets], Any]] = {
    "quotes_in_source": lambda tickets: builtin.quotes_in_source(_BODIES, _source(tickets)),
    "numbers_in_source": lambda tickets: builtin.numbers_in_source(_REFUNDS, _source(tickets)),
    "item_count": lambda tickets: builtin.item_count("tickets", len(tickets)),
    "unique": lambda _: builtin.unique("tickets/*"),
    "no_overlap": lambda _: builtin.no_overlap("tickets"),
    "total_matches": lambda _: builtin.total_matches("total", of=_REFUNDS),
    "allowed_links": lambda _: builtin.allowed_links(_HOSTS),
    "banned_terms": lambda tickets: builtin.banned_terms(_terms(tickets)),
    "check_text": lambda _: builtin.check_text(lambda text: "Too long." if text[999:] else None),
    "judge": lambda _: builtin.judge(_VERDICT, "It is civil."),
}

WORKLOADS: dict[str, Workload] = {
    "rule `only_known`": _with(
        "steps", lambda tickets: builtin.only_known("tickets/*/id", {t["id"] for t in tickets})
    ),
    **{f"rule `{name}`": _with("steps", make, "changed") for name, make in _STEPS.items()},
    **{f"rule `{name}`": _with("checks", make) for name, make in _CHECKS.items()},
    "rule `quotes_in_source`, a new source each run": _with("checks", _quotes_in_new_source),
}
