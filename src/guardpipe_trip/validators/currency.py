"""Currency integrity: every price is in the destination's currency, by a verified rate."""

from __future__ import annotations

import re

from guardpipe_trip.brief import Brief
from guardpipe_trip.money import rounded
from guardpipe_trip.schema import Price
from guardpipe_trip.validators.rewriting import S, changed, rewrite, strip_prose

_CODE = (
    r"(?<![A-Za-z])(?i:usd|eur|gbp|jpy|cad|aud|nzd|chf|cny|hkd|sgd|mxn|brl|inr|krw|thb|vnd|idr|sek|nok|dkk|pln"
    r"|czk|huf|zar|aed)(?![A-Za-z])"
)
_SIGN = rf"(?:[$£¥円元\u20a0-\u20bf]|{_CODE})"
_UNIT = (
    r"(?i:dollar|buck|cent|euro|pound|quid|yen|yuan|peso|franc|rupee|rupiah|baht|dong|dirham"
    r"|dinar|krona|krone|kroner|lira|rand|reais|ringgit|shekel|shilling|zloty|forint|koruna)s?\b"
)
_NUMBER = (
    r"(?i:\d|\b(?:half an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand)\b)"
)
_FREE = (
    r"(?i:\b(?:entry|entrance|admission) is free\b|\bfree (?:entry|entrance|admission|of charge))"
)
_PRICE = re.compile(
    rf"{_SIGN}\s?\d|\d\s?(?:{_SIGN}|won\b)|{_NUMBER}k?[\s-]?(?:\w+\s)?{_UNIT}|{_FREE}"
)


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
