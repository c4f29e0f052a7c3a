"""Exchange rates from a Frankfurter server."""

from __future__ import annotations

import datetime
from contextlib import suppress
from decimal import Context, Decimal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Rate, Source
from guardpipe_trip.lookups.service import Service

# Rates come rounded, so those quoted against a small unit such as the yen have few digits left.
_BASE = "EUR"
_SIX_DIGITS = Context(prec=6)
_HOMEPAGE = "https://frankfurter.dev"


class _Quote(BaseModel):
    date: datetime.date
    base: str = Field(pattern=f"^{_BASE}$")
    quote: str = Field(pattern="^[A-Z]{3}$")
    rate: Decimal = Field(gt=0)


def fetch_rates(service: Service, currency: str) -> tuple[list[Rate], dict[str, Source]]:
    """Return what each other currency buys in `currency`, and a source for each date quoted."""
    reply = service.get("/v2/rates", {"base": _BASE})
    try:
        quotes = {quote.quote: quote for quote in TypeAdapter(list[_Quote]).validate_python(reply)}
    except ValidationError as error:
        raise TripError(f"{service.url} did not answer with Frankfurter's rates.") from error
    if quotes:
        latest = max(quote.date for quote in quotes.values())
        quotes[_BASE] = _Quote(date=latest, base=_BASE, quote=_BASE, rate=Decimal(1))
    if (own := quotes.pop(currency, None)) is None:
        raise TripError(f"{service.url} has no rate for {currency}. Build without --frankfurter.")
    rates, sources = [], {}
    for code, other in sorted(quotes.items()):
        date = min(own.date, other.date)
        key = f"rates-{date}"
        rate = _SIX_DIGITS.divide(own.rate, other.rate)
        # A pack has no room for a rate such as gold's in rials, and no price needs one.
        with suppress(ValidationError):
            rates.append(Rate(currency=code, rate=rate, source=key))
            sources[key] = Source(name="Frankfurter exchange rates", date=date, url=_HOMEPAGE)
    return rates, sources
