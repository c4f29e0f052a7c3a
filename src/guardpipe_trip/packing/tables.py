"""Read a CSV file as people save it, or say what is wrong and on which line."""

from __future__ import annotations

import csv
import datetime
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TypeVar

from attrs import frozen
from pydantic import ValidationError

from guardpipe_trip.errors import TripError
from guardpipe_trip.facts import Source
from guardpipe_trip.names import fold

T = TypeVar("T")

Columns = Mapping[str, Sequence[str]]
"""Each column's name, and the other headings that it goes by."""

_MAX_BYTES = 50_000_000
_HEADER_WITHIN = 30
_MISSING = frozenset(["", "-", "–", "—", "n/a", "#n/a", "null"])
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d{1,2})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,' ’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


@frozen
class Row:
    """One row. A column that the file lacks, or a cell such as `N/A`, reads as empty."""

    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        cell = " ".join(self.cells.get(column, "").split())
        return "" if cell.lower() in _MISSING else cell

    def fault(self, what: str) -> TripError:
        return TripError(f"{self.path}, line {self.line}: {what}")

    def number(self, column: str, text: str | None = None) -> Decimal:
        """Read a number too small to have thousands, so that a comma is a decimal comma."""
        text = self[column] if text is None else text
        plain = text.replace("−", "-").removesuffix("°")
        if not _PLAIN_NUMBER.fullmatch(plain):
            raise self.fault(f"{column} is {text!r}. Write a plain number, such as 12.5.")
        return Decimal(plain.replace(",", "."))

    def amount(self, column: str, text: str) -> Decimal:
        """Read a number that may have thousands, and refuse one that reads two ways."""
        if not (grouped := _GROUPED.fullmatch(text)):
            return self.number(column, text)
        if re.fullmatch(r"\d+[.,]\d{3}", text):
            raise self.fault(
                f"{column} is {text!r}, which could be thousands or decimals. "
                f"Write {text.replace(grouped[1], '')} or {text}0."
            )
        return self.number(column, text.replace(grouped[1], ""))

    def build(self, record: Callable[..., T], **fields: object) -> T:
        """Make a record, and blame this line for a value that it refuses."""
        try:
            return record(**fields)
        except ValidationError as error:
            raise self.fault(describe(error)) from error


def describe(error: ValidationError) -> str:
    """Name the first value that a record refused, and why."""
    fault = error.errors()[0]
    return f"{fault['loc'][0]} is {str(fault['input'])!r}. {fault['msg']}."


def file_source(path: Path, name: str) -> Source:
    """Credit a file that holds no date with the day on which it was last saved."""
    saved = datetime.date.fromtimestamp(path.stat().st_mtime)
    return Source(name=f"{name} ({path.name})", date=saved)


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> list[Row]:
    """Return the rows under the header, which may follow a title. There is at least one.

    The file is UTF-8, gzipped if its name ends in `.gz`. Cells are separated by commas,
    semicolons, tabs or bars. Headings match whatever their case, spacing and order.
    """
    text = _read_text(path)
    columns = {**required, **(optional or {})}
    headings = {_key(name): column for column in columns for name in (column, *columns[column])}
    delimiter, header_line, header = _find_header(path, text, headings, required)
    names = [headings.get(_key(cell), cell) for cell in header]
    if twice := [column for column in columns if names.count(column) > 1]:
        raise TripError(f"{path} has two columns for {twice[0]}. Remove one.")
    rows = []
    for line, cells in _records(path, text, delimiter, strict=True):
        if line <= header_line or cells == header or not "".join(cells).strip():
            continue
        row = Row(path, line, dict(zip(names, chain(cells, repeat("")), strict=False)))
        if "".join(cells[len(names) :]).strip():
            raise row.fault(f"there are more cells than headings. Quote any with a {delimiter!r}.")
        rows.append(row)
    if not rows:
        raise TripError(f"{path} has a header and no rows.")
    return rows


def _read_text(path: Path) -> str:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise TripError(f"{path} is over the limit of {_MAX_BYTES // 10**6} MB.")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise TripError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise TripError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from error


def _find_header(
    path: Path, text: str, headings: Mapping[str, str], required: Columns
) -> tuple[str, int, list[str]]:
    missing = list(required)
    for delimiter in ",;\t|":
        for line, cells in islice(_records(path, text, delimiter, strict=False), _HEADER_WITHIN):
            found = {headings.get(_key(cell)) for cell in cells}
            missing = min(missing, [name for name in required if name not in found], key=len)
            if not missing:
                return delimiter, line, cells
    raise TripError(
        f"{path} has no column for {', '.join(missing)}. "
        f"It needs a header row with: {', '.join(required)}."
    )


def _records(
    path: Path, text: str, delimiter: str, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise TripError(f"{path}, line {line}: check the quotation marks ({error}).") from error


def _key(heading: str) -> str:
    return fold(heading[:100]).replace(" ", "")
