"""What differs between two values, and what was lost on the way."""

from guardpipe.changes.comparing import compare, diff, trace
from guardpipe.changes.matching import Identity, Key, match
from guardpipe.changes.records import Change, Changes

__all__ = ["Change", "Changes", "Identity", "Key", "compare", "diff", "match", "trace"]
