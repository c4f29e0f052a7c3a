"""Counts and lengths of time, as a traveller reads them."""


def counted(count: int, unit: str) -> str:
    """Write "1 day" or "2 days"."""
    return f"{count} {unit}{'' if count == 1 else 's'}"


def duration(minutes: int) -> str:
    """Write "45 min", "2 h" or "1 h 35 min"."""
    hours, rest = divmod(minutes, 60)
    return " ".join(f"{n} {unit}" for n, unit in ((hours, "h"), (rest, "min")) if n) or "0 min"
