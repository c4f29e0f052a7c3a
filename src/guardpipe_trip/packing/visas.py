"""Entry rules from a Passport Index table."""

from __future__ import annotations

import re
from pathlib import Path

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import VisaRule
from guardpipe_trip.names import fold
from guardpipe_trip.packing.tables import Row, read_table

_COLUMNS = {"passport": (), "destination": (), "requirement": ()}
_WORDING = {
    "visa free": "No visa is needed.",
    "visa on arrival": "A visa is issued on arrival.",
    "eta": "An electronic travel authorisation is needed before travel.",
    "e visa": "An e-visa is needed before travel.",
    "visa required": "A visa is needed before travel.",
    "no admission": "Entry is not allowed.",
}


def read_visas(path: Path, country: str, source: str) -> list[VisaRule]:
    """Return each passport's rule for `country`, from the tidy table with two-letter codes."""
    rules: dict[str, VisaRule] = {}
    for row in read_table(path, _COLUMNS):
        if row["destination"].upper() != country:
            continue
        passport = row["passport"].upper()
        if not re.fullmatch("[A-Z]{2}", passport):
            raise row.fault(
                f"passport is {passport!r}, not a two-letter code. "
                "Some programs blank NA, which is Namibia."
            )
        rule = VisaRule(passport=passport, requirement=_requirement(row), source=source)
        if rules.setdefault(passport, rule) != rule:
            raise row.fault(f"an earlier line gives {passport} another requirement.")
    if not rules:
        raise TripError(
            f"{path} has no row with the destination {country}. "
            "Use the table with two-letter codes, passport-index-tidy-iso2.csv."
        )
    return sorted(rules.values(), key=lambda rule: rule.passport)


def _requirement(row: Row) -> str:
    written = row["requirement"].replace("−", "-")
    if re.fullmatch(r"-1(?:[.,]0+)?", written):
        return "No visa is needed: this is the passport's own country."
    if days := re.fullmatch(r"([1-9]\d{0,2})(?:[.,]0+)?", written):
        return f"No visa is needed for a stay of up to {days[1]} days."
    if fold(written) not in _WORDING:
        known = ", ".join(_WORDING).replace("e visa,", "e-visa,")
        raise row.fault(f"requirement is {written!r}. Write a number of days, -1, or: {known}.")
    return _WORDING[fold(written)]
