"""Amounts of money: `Decimal`, in each currency's minor units."""

from __future__ import annotations

from decimal import ROUND_HALF_UP, Context, Decimal

_DECIMALS = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
}

# Roughly how many units buy a US dollar. It says what is absurd, and never converts a price.
_UNITS_PER_DOLLAR = {
    "0.4": "BHD KWD OMR",
    "3": "AED BYN FJD GEL ILS MYR PEN PGK PLN QAR RON SAR TMT TND TOP WST XCD",
    "10": "BOB BRL BWP CNY DKK ERN GHS GTQ HKD LYD MAD MOP MVR NOK SBD SCR SEK TJS TTD",
    "25": "CZK HNL LSL MDL MRU MXN MUR NAD NIO SRD STN SZL THB TWD UAH UYU ZAR ZMW ZWG",
    "60": "AFN BTN DOP EGP GMD INR KGS MKD MZN PHP RUB TRY ALL",
    "150": "BDT CUP CVE DJF DZD ETB GYD HTG ISK JMD JPY KES LRD NPR RSD VUV XPF YER",
    "400": "AMD CRC HUF KMF KZT LKR PKR SDG SOS VES XAF XOF",
    "1500": "AOA ARS CLP IQD KPW KRW MMK MWK NGN RWF",
    "4000": "BIF CDF COP KHR MGA MNT SSP TZS UGX",
    "10000": "GNF PYG SYP UZS",
    "20000": "IDR LAK VND",
    "100000": "IRR LBP",
}


def rounded(amount: Decimal, currency: str) -> Decimal:
    """Round half up to the currency's minor unit: whole yen, cents of a euro."""
    places = next((n for n, codes in _DECIMALS.items() if currency in codes.split()), 2)
    return amount.quantize(Decimal(10) ** -places, ROUND_HALF_UP, Context(prec=60))


def about_dollars(dollars: int, currency: str) -> Decimal:
    """Return an amount of about that size in the currency. For bounds only."""
    scales = (scale for scale, codes in _UNITS_PER_DOLLAR.items() if currency in codes.split())
    return rounded(dollars * Decimal(next(scales, "1")), currency)


def format_money(amount: Decimal, currency: str) -> str:
    """Write "1,300 JPY" or "18.00 EUR"."""
    return f"{rounded(amount, currency):,} {currency}"
