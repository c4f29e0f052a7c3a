"""A traveller's words, made ready to read."""

import re

from guardpipe_trip.errors import TripError

_MAX_CHARACTERS = 1000
_DENIED = re.compile(r"\b(?:not|never|except|(?:do|does)n['’]?t)\b(?:(?! but )[^,.;])*", re.I)


def one_line(request: str) -> str:
    """Return it with single spaces and no stray bytes. Raises `TripError` if it is too long."""
    if len(request) > _MAX_CHARACTERS:
        raise TripError(f"A request can have at most {_MAX_CHARACTERS} characters.")
    return " ".join(request.encode(errors="replace").decode().split())


def without_denials(request: str) -> str:
    """Drop each clause such as "not in August"."""
    return _DENIED.sub("", request)
