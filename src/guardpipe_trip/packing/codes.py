"""Refuse a country or currency code that only looks like one."""

from __future__ import annotations

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Destination
from guardpipe_trip.facts.countries import countries

# The rest of ISO 3166-1: places that issue no passports of their own.
_TERRITORIES = """
    AI AQ AS AW AX BL BM BQ BV CC CK CW CX EH FK FO GF GG GI GL GP GS GU HM IM IO JE KY MF MP MQ MS
    NC NF NU PF PM PN PR RE SH SJ SX TC TF TK UM VG VI WF YT
"""
# ISO 4217, without funds and metals.
_CURRENCIES = """
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP BYN
    BZD CAD CDF CHF CLP CNY COP CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL
    GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF
    KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR
    MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG
    SEK SGD SHP SLE SLL SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD
    UYU UZS VED VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG ZWL
"""


def check_codes(destination: Destination) -> None:
    country, currency = destination.country, destination.currency
    if country not in countries() and country not in _TERRITORIES.split():
        raise TripError(f"{country} is not an ISO 3166 country code. The UK's, for one, is GB.")
    if currency not in _CURRENCIES.split():
        raise TripError(f"{currency} is not an ISO 4217 currency code, such as EUR or GBP.")
