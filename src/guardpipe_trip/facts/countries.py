"""The countries that issue passports, and what English calls them and their people."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import NamedTuple


class Country(NamedTuple):
    names: list[str]
    demonyms: list[str]


@cache
def countries() -> dict[str, Country]:
    """Return the countries by ISO code. The usual name is the first."""
    lines = Path(__file__).with_name("countries.txt").read_text(encoding="utf-8").splitlines()
    return {
        code: Country(names.split(","), demonyms.split(",") if demonyms else [])
        for code, names, demonyms in (line.split("|") for line in lines)
    }


def country_name(code: str) -> str:
    """Return the country's usual name, or the code if it is unknown."""
    return countries()[code].names[0] if code in countries() else code
