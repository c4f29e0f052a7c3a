"""The passports that an English sentence names. "Mexican food" and "from Singapore" name none."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache

from guardpipe_trip.facts.countries import countries
from guardpipe_trip.names import fold


def find_passports(text: str) -> tuple[list[str], str]:
    """Return the countries' codes, and the sentence without the words that named them."""
    codes, country, mention = _patterns()
    names = (name for words in mention.finditer(text) for name in country.findall(words[0]))
    return list(dict.fromkeys(codes[fold(name)] for name in names)), mention.sub(",", text)


@cache
def _patterns() -> tuple[dict[str, str], re.Pattern[str], re.Pattern[str]]:
    words = {word: code for code, c in countries().items() for word in (*c.names, *c.demonyms)}
    demonym = _any_of(word for country in countries().values() for word in country.demonyms)
    country = rf"(?<!\w)(?!(?<=of )us\b|(?<=for )us\b)({_any_of(words)})s?(?!\w)"
    several = rf"{country}(?:(?: ?[/&-] ?|,? and | or )(?:(?:an?|one|two|the) )?{country}){{0,3}}"
    # A comma joins only adjectives: in "Kyoto, Japan, Irish passports" there is one passport.
    listed = rf"(?:(?:{demonym}|(?<!the )(?-i:US|UK)), ){{0,4}}(?<!in )(?<!from )(?<!to ){several}"
    forms = [
        rf"\b{listed} (?:passport|citizen|national(?:s|ity)?\b(?! [pm])|travell?er|couple\b)",
        rf"(?:passports?|citizens?|nationality):? (?:(?:from|of|is|are) )?(?:the )?{several}",
        r"\b(?:i['’]?m|i am|we['’]re|we are|s?he['’]s|(?:s?he|wife|husband|partner) is|as an?|both)"
        rf" (?:an? |both |all )?(?=(?:{demonym})s?\b){several}",
        rf"(?:^|[,\d] |\b(?:for|as|two|three|four|five|six) )(?:{demonym})s\b",
    ]
    codes = {fold(word): code for word, code in words.items()}
    return codes, re.compile(country, re.I), re.compile("|".join(forms), re.I)


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
