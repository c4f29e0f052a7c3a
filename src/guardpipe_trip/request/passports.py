"""The passports that an English sentence names. "Mexican food" and "from Singapore" name none."""

from __future__ import annotations

import re
from collections.abc import Iterable

from guardpipe_trip.facts.countries import countries
from guardpipe_trip.names import fold


def find_passports(text: str) -> tuple[list[str], str]:
    """Return the countries' codes, and the sentence without the words that named them."""
    lowered = _lower(text)
    words = {word: code for code, c in countries().items() for word in (*c.names, *c.demonyms)}
    codes = {fold(word): code for word, code in words.items() if _lower(word) in lowered}
    demonyms = (word for country in countries().values() for word in country.demonyms)
    country, mention = _patterns(_any_of(words, lowered), _any_of(demonyms, lowered))
    names = (name for found in mention.finditer(text) for name in country.findall(found[0]))
    return list(dict.fromkeys(codes[fold(name)] for name in names)), mention.sub(",", text)


def _patterns(word: str, demonym: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    country = rf"(?<!\w)(?!(?<=of )us\b|(?<=for )us\b)({word})s?(?!\w)"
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
    return re.compile(country, re.I), re.compile("|".join(forms), re.I)


def _lower(text: str) -> str:
    """Fold case at least as far as `re.I` does, to which Turkish's dotted and dotless i are one."""
    return text.replace("İ", "i").replace("ı", "i").casefold()


def _any_of(words: Iterable[str], lowered: str) -> str:
    # Listing every country would make the patterns slow to compile, so only those in the text are.
    present = sorted((word for word in words if _lower(word) in lowered), key=len, reverse=True)
    return "|".join(map(re.escape, present)) or "(?!)"
