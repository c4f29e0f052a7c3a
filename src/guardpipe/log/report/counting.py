"""Counts the runs in a log. A rule counts once in a run, however often it fired there."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from functools import partial
from typing import NamedTuple

from attrs import Factory, define

from guardpipe.log.records import FIRED
from guardpipe.log.report.selecting import Selection
from guardpipe.log.report.statistics import Rate, wilson

SUMS = ("calls", "input_tokens", "output_tokens", "retry_tokens", "estimated")

_QUERY = """
    SELECT summary, totals.* FROM (
        SELECT pattern, CAST(started / 86400 AS INT) AS day, count(*), {sums}
        FROM runs WHERE {condition} GROUP BY pattern, day
    ) AS totals JOIN patterns ON patterns.id = pattern
"""


class Scope(NamedTuple):
    """Rates are never pooled across these, since each has its own rules and its own traffic."""

    pipeline: str
    section: str


class Rule(NamedTuple):
    scope: Scope
    name: str
    kind: str


class Cell(NamedTuple):
    """The finest group of runs that the report needs."""

    scope: Scope
    model: str
    outcome: str
    day: str


@define
class Counts:
    """The counts of one selection of runs.

    Attributes:
        cells: `runs` and each of `SUMS`.
        declared: The pipelines' own rules, as against the runner's.
        rules: For each rule and day, the runs in which it `ran`, `fired`, had each outcome, or
            had each `(outcome, cause)`.
        judged: For each scope and day, the runs that did not fail before there was a reply.
    """

    cells: defaultdict[Cell, Counter[str]] = Factory(partial(defaultdict, Counter))
    declared: set[Rule] = Factory(set)
    rules: dict[Rule, defaultdict[str, Counter[str | tuple[str, str]]]] = Factory(dict)
    judged: defaultdict[Scope, Counter[str]] = Factory(partial(defaultdict, Counter))

    def total(self, rule: Rule) -> Counter[str | tuple[str, str]]:
        """Add up a rule's counts over all days."""
        total: Counter[str | tuple[str, str]] = Counter()
        for day in self.rules.get(rule, {}).values():
            total.update(day)
        return total

    def chances(self, rule: Rule) -> dict[str, int]:
        """For each day, the runs in which the rule could have fired."""
        if rule in self.declared:
            return {day: seen["ran"] for day, seen in self.rules[rule].items() if seen["ran"]}
        # The runner's own rules, such as `code_fence`, leave no trace when they pass.
        return self.judged[rule.scope]

    def rate(self, rule: Rule, event: str = "fired") -> Rate:
        return wilson(self.total(rule)[event], sum(self.chances(rule).values()))


def count(db: sqlite3.Connection, selection: Selection) -> Counts:
    """Count the selected runs, in time that does not depend on their number of firings."""
    query = _QUERY.format(sums=", ".join(f"sum({name})" for name in SUMS), condition=selection.sql)
    # Lines are counted as text first, so that each distinct one is decoded once.
    sums: defaultdict[tuple[str, int], list[int]] = defaultdict(lambda: [0] * (len(SUMS) + 1))
    lines: defaultdict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    silent: Counter[tuple[str, int]] = Counter()
    for summary, _, day, *numbers in db.execute(query, selection.parameters):
        head, *rules = summary.split("\n")
        sums[head, day] = [a + b for a, b in zip(sums[head, day], numbers, strict=True)]
        seen, runs = lines[head, day], numbers[0]
        for line in rules:
            seen[line] += runs
        if not any(line.endswith("]]") for line in rules):
            silent[head, day] += runs

    counts = Counts()
    for (head, day), numbers in sums.items():
        pipeline, section, model, outcome = json.loads(head)
        when = date(1970, 1, 1) + timedelta(days=day)
        cell = Cell(Scope(pipeline, section), model, outcome, when.isoformat())
        counts.cells[cell].update(dict(zip(("runs", *SUMS), numbers, strict=True)))
        if judged := numbers[0] - (silent[head, day] if outcome == "error" else 0):
            counts.judged[cell.scope][cell.day] += judged
        _count_rules(counts, cell, lines[head, day].items())
    return counts


def _count_rules(counts: Counts, cell: Cell, lines: Iterable[tuple[str, int]]) -> None:
    for line, runs in lines:
        name, kind, declared, *verdicts = json.loads(line)
        rule = Rule(cell.scope, name, kind)
        if declared:
            counts.declared.add(rule)
        seen = counts.rules.setdefault(rule, defaultdict(Counter))[cell.day]
        outcomes = {outcome for outcome, _ in verdicts}
        for event in (*outcomes, *map(tuple, verdicts)):
            seen[event] += runs
        seen["ran"] += runs if outcomes else 0
        seen["fired"] += 0 if outcomes.isdisjoint(FIRED) else runs
