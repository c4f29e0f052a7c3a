"""Numbers as people write them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Literal, NamedTuple

DecimalMark = Literal[".", ","]

# A number is taken whole, so that 20 is never found in 120, 20.5 or 1,200.
_WRITTEN = re.compile(
    r"(?P<minus>(?<![\w%)-])[-−–](?:[$€£¥₹] ?)?|(?<=[$€£¥₹])[-−])?(?P<open>\([$€£¥₹]?)?"
    r"(?P<digits>(?:(?<![\w.])\.)?\d++(?:[.,]\d++|['’\u00a0\u202f\u2009 ]\d{3}(?!\d))*+)"
    r"(?P<close>\)|-(?!\S))?"
)
_GROUPED = {
    mark: re.compile(
        rf"(?P<whole>\d*+|[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})++|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}})"
        rf"(?:[{mark}](?P<fraction>\d++))?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}
_MAX_EXPONENT = 100


class Written(NamedTuple):
    """A number in a text.

    Attributes:
        values: What it can mean; text for a date or version such as 1.2.3.
        parts: The separate numbers that it may be instead, as in `2 150` or `1,2,3`.
    """

    text: str
    values: tuple[Decimal | str, ...]
    parts: tuple[Decimal | str, ...] = ()


def written_numbers(text: str, decimal: DecimalMark) -> Iterator[Written]:
    """Find each number. `decimal` settles only what is ambiguous, such as 1,234."""
    for found in _WRITTEN.finditer(text):
        digits = found["digits"]
        whole = _read(digits, decimal)
        if whole is None:
            yield Written(digits, (digits,), _parts(digits, " " if " " in digits else ",", decimal))
        elif found["minus"]:
            yield Written(f"-{digits}", (whole.copy_negate(),))
        else:
            # Accounts write a negative number as (5.00) or 5.00-, but so may prose a positive one.
            maybe_negative = found["close"] == "-" or (found["open"] and found["close"])
            values = (whole, whole.copy_negate()) if maybe_negative else (whole,)
            # `2 150` may be two numbers, but `2 050` is one.
            maybe_several = " " in digits and " 0" not in digits
            yield Written(digits, values, _parts(digits, " ", decimal) if maybe_several else ())


def as_decimal(value: object) -> Decimal | None:
    """Read a number, or a plain numeral, as it prints. Gives `None` for anything else."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | str):
        return None
    try:
        number = Decimal(repr(value) if type(value) is float else value)
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) <= _MAX_EXPONENT else None


def _read(digits: str, decimal: DecimalMark) -> Decimal | None:
    if digits.isdecimal():
        return Decimal(digits)
    for mark in (decimal, "," if decimal == "." else "."):
        if found := _GROUPED[mark].fullmatch(digits):
            whole = "".join(filter(str.isdecimal, found["whole"]))
            return Decimal(f"{whole}.{found['fraction'] or ''}")
    return None


def _parts(digits: str, separator: str, decimal: DecimalMark) -> tuple[Decimal | str, ...]:
    pieces = digits.split(separator)
    return tuple(p if (number := _read(p, decimal)) is None else number for p in pieces)
