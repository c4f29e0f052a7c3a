"""Currency integrity: every price is in the destination's currency, by a verified rate."""

from __future__ import annotations

import re
from typing import TypeVar

from pydantic import BaseModel

from guardpipe_trip.brief import Brief
from guardpipe_trip.money import rounded
from guardpipe_trip.schema import Price
from guardpipe_trip.validators.rewriting import changed, rewrite, strip_prose

S = TypeVar("S", bound=BaseModel)

_SIGN = r"(?:[$£¥円元\u20a0-\u20bf]|(?<![A-Za-z])[A-Z]{3}(?![A-Za-z]))"
_UNIT = (
    r"(?i:dollar|buck|cent|euro|pound|quid|yen|yuan|peso|franc|rupee|rupiah|baht|dong|dirham"
    r"|dinar|krona|krone|kroner|lira|rand|reais|ringgit|shekel|shilling|zloty|forint|koruna)s?\b"
)
_NUMBER = r"(?i:\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten)|teen|ty|hundred|thousand)"
_PRICE = re.compile(rf"{_SIGN}\s?\d|\d\s?(?:{_SIGN}|won\b)|{_NUMBER}k?[\s-]?(?:\w+\s)?{_UNIT}")


def currency_integrity(section: S, brief: Brief) -> S:
    """Convert each price in another currency, or drop it if the pack has no rate.

    A price in a model's prose has no source to convert from, so its sentence is dropped.
    """
    currency = brief.destination.currency
    rates = {rate.currency: rate.rate for rate in brief.pack.rates}

    def settle(price: Price) -> Price | None:
        written = price.currency.strip().upper()
        if written == currency:
            return changed(price, currency=currency)
        if written not in rates:
            return None
        amount = rounded(price.amount * rates[written], currency)
        note = f"Converted from {written}. {price.note}".strip()
        return changed(price, amount=amount, currency=currency, note=note)

    return rewrite(strip_prose(section, _PRICE.search), Price, settle)
