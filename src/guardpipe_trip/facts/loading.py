"""Find and read destination packs."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts.types import Pack

_SHIPPED = Path(__file__).with_name("packs")
_MAX_BYTES = 100_000_000


def data_folder() -> Path:
    """Where the user's packs, trips and log live: `GUARDPIPE_TRIP_HOME`, or the XDG default."""
    if chosen := os.environ.get("GUARDPIPE_TRIP_HOME"):
        return Path(chosen)
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return Path(data) / "guardpipe-trip"


def load_pack(location: str | Path) -> Pack:
    """Read a shipped pack by its name ("kyoto"), or a pack file. Raises `TripError`."""
    path = _shipped().get(location, Path(location)) if isinstance(location, str) else location
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise TripError(f"The pack {path} is over the limit of {_MAX_BYTES // 10**6} MB.")
        return Pack.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise TripError(f"Cannot read the pack {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise TripError(f"The pack {path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValidationError as error:
        faults = [
            f"- {'/'.join(map(str, fault['loc'])) or 'the file'}: {fault['msg']}"
            for fault in error.errors()[:5]
        ]
        raise TripError("\n".join([f"The pack {path} is not valid:", *faults])) from error


def load_packs(files: Iterable[str | Path] = ()) -> dict[str, Pack]:
    """Read `files`, the user's packs and the shipped ones, keyed by what `load_pack` takes.

    Of two packs for a destination of the same name, the earlier is kept.
    """
    paths = [*map(Path, files), *sorted((data_folder() / "packs").glob("*.json"))]
    packs: dict[str, tuple[str, Pack]] = {}
    for location in [*(str(path.resolve()) for path in paths), *_shipped()]:
        pack = load_pack(location)
        packs.setdefault(pack.destination.name.casefold(), (location, pack))
    return dict(packs.values())


def _shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.json"))}
