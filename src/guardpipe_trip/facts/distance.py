"""How far apart two places are."""

from __future__ import annotations

import math
from typing import Protocol


class Located(Protocol):
    @property
    def lat(self) -> float: ...
    @property
    def lon(self) -> float: ...


def kilometres(a: Located, b: Located) -> float:
    """Return the great-circle distance."""
    lat_a, lat_b, lon = map(math.radians, (a.lat, b.lat, a.lon - b.lon))
    chord = math.sin((lat_a - lat_b) / 2) ** 2
    chord += math.cos(lat_a) * math.cos(lat_b) * math.sin(lon / 2) ** 2
    return 2 * 6371 * math.asin(min(1, math.sqrt(chord)))
