"""The quick way from JSON to values: decode it straight into the types of a model's columns.

It takes only plain numbers, nulls, ISO dates and levels, and gives up on anything else. The converters that
every format shares then read the table, or say what is wrong with it.
"""

import math
import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import iadd
from types import GenericAlias
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from ridgebeam.core.arrays import Floats
from ridgebeam.tables.cells.dates import iso_days
from ridgebeam.tables.cells.levels import LevelLookup
from ridgebeam.tables.column import Column
from ridgebeam.tables.formats.json import JsonTable

_SLICE_BYTES = 1 << 16
_BETWEEN_RECORDS = re.compile(rb"\},\s*\{")


class TypedJson:
    """Reads tables of one shape whose keys are exactly `names`. `places` finds each column among them."""

    complete = True  # whether those keys are enough without allow_missing

    def __init__(
        self,
        columns: Sequence[Column],
        lookups: Mapping[int, LevelLookup],
        names: Sequence[str],
        places: Sequence[int | None],
        table: JsonTable,
    ) -> None:
        text = Annotated[str, msgspec.Meta(max_length=table.limits.max_cell_length)]
        kinds: dict[str, Any] = {"number": float | None, "date": text | None}
        kinds["category"] = text | int | float | None
        anything = kinds["category"] | bool
        self._by_column = table.shape == "columns"
        self.names = set(names)
        types = [anything if c.yes_no and c.levels else kinds[c.type] for c in columns]
        extras = [(place, anything) for place in set(range(len(names))).difference(places)]
        self._width, self._has_extras = len(columns), bool(extras)
        fields: list[Any] = []
        keys: dict[str, str] = {}
        for number, (place, kind) in enumerate([*zip(places, types, strict=True), *extras]):
            if place is None:
                fields.append((f"f{number}", None, None))
            else:
                fields.append((f"f{number}", GenericAlias(list, kind) if self._by_column else kind))
            keys[f"f{number}"] = f"\x7f{number}" if place is None else names[place]
        row = msgspec.defstruct("R", fields, rename=keys, kw_only=True, forbid_unknown_fields=True, gc=False)
        decoder = msgspec.json.Decoder(GenericAlias(list, row) if table.shape == "records" else row)
        self._decode: Any = decoder.decode_lines if table.shape == "lines" else decoder.decode
        self._converters: dict[int, Callable[[Any], float]] = {
            index: lookups[index].__getitem__ if column.type == "category" else _date
            for index, column in enumerate(columns)
            if column.type != "number"
        }

    def read(self, table: JsonTable) -> Floats | None:
        try:
            if self._by_column:
                values = self._from_columns(astuple(self._decode(table.body)))
            elif len(table.body) < _SLICE_BYTES or table.shape == "lines":
                values = self._from_records(self._decode(table.body))
            else:
                values = np.vstack(
                    [self._from_records(self._decode(s)) for s in _slices(memoryview(table.body))]
                )
        except (ValueError, RecursionError):
            return None
        return values if 0 < len(values) <= table.limits.max_rows else None

    def _from_records(self, records: list[Any]) -> Floats:
        width = self._width
        rows = map(astuple, records)
        cells: list[Any] = reduce(iadd, (row[:width] for row in rows) if self._has_extras else rows, [])
        for index, convert in self._converters.items():
            cells[index::width] = map(convert, cells[index::width])
        return _floats(cells).reshape(len(records), width)

    def _from_columns(self, columns: tuple[Any, ...]) -> Floats:
        (rows,) = {len(cells) for cells in columns if cells is not None}
        values = np.full((self._width, rows), np.nan)
        for index, cells in enumerate(columns[: self._width]):
            if cells is not None:
                convert = self._converters.get(index)
                values[index] = _floats(list(map(convert, cells)) if convert else cells)
        return values.T


def _slices(body: memoryview) -> Iterator[bytes]:
    """An array of records as arrays that fit the processor's cache. One cut inside a string is not JSON."""
    start, opening = 0, b""
    while gap := _BETWEEN_RECORDS.search(body, start + _SLICE_BYTES):
        yield b"".join([opening, body[start : gap.start()], b"}]"])
        start, opening = gap.end() - 1, b"["
    yield opening + body[start:]


def _floats(cells: list[float | None]) -> Floats:
    try:
        return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))  # three times as fast as NumPy
    except struct.error:
        return np.fromiter(cells, float, len(cells))


def _date(cell: str | None) -> float:
    return math.nan if cell is None else iso_days(cell)
