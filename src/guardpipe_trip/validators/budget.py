"""Budget math: the sums are code's, and no amount is out of all proportion."""

from __future__ import annotations

from decimal import Decimal

from guardpipe_trip.brief import Brief
from guardpipe_trip.money import about_dollars, rounded
from guardpipe_trip.schema import Allowance, Budget, Line
from guardpipe_trip.validators.currency import currency_integrity
from guardpipe_trip.validators.rewriting import changed, rewrite

CONTINGENCY_PERCENT = 10

# In US dollars for one person for one day.
_ALLOWANCE_BOUNDS = (1, 500)
_COST_CEILING = 10_000


def budget_math(budget: Budget, brief: Brief) -> Budget:
    """Clamp and flag absurd amounts, then work out every total from the lines.

    A line in another currency is converted or dropped first, so that like is added to like.
    """
    currency = brief.destination.currency
    person_days = brief.travellers * brief.days

    def settle(line: Line) -> Line:
        is_daily = isinstance(line, Allowance)
        bounds = _ALLOWANCE_BOUNDS if is_daily else (0, _COST_CEILING * person_days)
        low, high = (about_dollars(bound, currency) for bound in bounds)
        bounded = min(max(line.amount, low), high) if line.amount > 0 else Decimal(0)
        amount, quantity = rounded(bounded, currency), person_days if is_daily else 1
        clamped = line.clamped or bounded != line.amount
        # An amount that only gains zeros stays as written, so that a sound line counts as passed.
        return changed(
            line,
            amount=line.amount if amount == line.amount else amount,
            quantity=quantity,
            total=amount * quantity,
            clamped=clamped,
        )

    budget = rewrite(currency_integrity(budget, brief), Line, settle)
    subtotal = rounded(sum((line.total for line in budget.lines), Decimal(0)), currency)
    contingency = rounded(subtotal * CONTINGENCY_PERCENT / 100, currency)
    return changed(
        budget,
        currency=currency,
        subtotal=subtotal,
        contingency_percent=CONTINGENCY_PERCENT,
        contingency=contingency,
        total=subtotal + contingency,
    )
