"""From a traveller's sentence to a checked request."""

from guardpipe_trip.request.clues import Clues, find_clues
from guardpipe_trip.request.reading import REQUEST, pack_for

__all__ = ["REQUEST", "Clues", "find_clues", "pack_for"]
