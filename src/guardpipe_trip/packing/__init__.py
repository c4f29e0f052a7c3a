"""Build a destination pack from real sources. A fact with no source is absent."""

from guardpipe_trip.packing.builder import PackBuilder, save_pack
from guardpipe_trip.packing.places import Position

__all__ = ["PackBuilder", "Position", "save_pack"]
