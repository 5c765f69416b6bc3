"""The quick way from JSON to values: decode it straight into the types of a model's columns.

It takes only plain numbers, nulls, ISO dates and levels, and gives up on anything else. The converters that
every format shares then read the table, or say what is wrong with it.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from functools import reduce
from itertools import chain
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
from ridgebeam.tables.formats.json import JsonTable, check_keys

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
        self.names, self._width = set(names), len(columns)
        longest = table.limits.max_cell_length
        text: Any = Annotated[str, msgspec.Meta(max_length=longest)]
        # msgspec finds a key soonest when the fields are in the request's order.
        order = sorted(range(len(columns)), key=lambda index: places[index] or 0)
        self._back = None if order == sorted(order) else np.argsort(order)
        self._converters: dict[int, Callable[[Any], float]] = {}
        members: list[tuple[int | None, Any]] = []
        for at, index in enumerate(order):
            column, kind = columns[index], float
            if column.type == "date":
                kind, self._converters[at] = text, _date
            elif index in lookups and lookups[index].worded:
                kind = _codes(lookups[index], longest)
            elif index in lookups:
                kind = text | int | float | (bool if column.yes_no else None)
                self._converters[at] = lookups[index].__getitem__
            members.append((places[index], kind))
        members += [(place, text | float | bool) for place in sorted(set(range(len(names))) - set(places))]
        self._has_extras = len(members) > len(columns)

        fields: list[Any] = []
        for at, (place, kind) in enumerate(members):
            if place is None:
                fields.append((f"f{at}", None, msgspec.field(default=None, name=f"\x7f{at}")))
            else:
                cells = GenericAlias(list, kind | None) if table.shape == "columns" else kind | None
                fields.append((f"f{at}", cells, msgspec.field(name=names[place])))
        row = msgspec.defstruct("Row", fields, kw_only=True, forbid_unknown_fields=True, gc=False)
        decoder = msgspec.json.Decoder(GenericAlias(list, row) if table.shape == "records" else row)
        self._decode: Any = decoder.decode if table.shape in ("records", "columns") else decoder.decode_lines

    def read(self, table: JsonTable) -> Floats | None:
        body, by_column = table.body, table.shape == "columns"
        try:
            if by_column:
                values = self._from_columns(astuple(self._decode(body)))
            elif len(body) < _SLICE_BYTES or table.shape != "records":
                values = self._from_records(self._decode(body)).astype(float, copy=False)
            else:
                parts = map(self._from_records, map(self._decode, _slices(memoryview(body))))
                values = np.concatenate(list(parts), dtype=float)
        except ValueError, RecursionError:
            return None
        if not 0 < len(values) <= table.limits.max_rows:
            return None
        check_keys(body, table.shape, len(self.names) * (1 if by_column else len(values)))
        return values if self._back is None else values.take(self._back, axis=1)

    def _from_records(self, records: list[Any]) -> Floats:
        rows, width = list(map(astuple, records)), self._width
        if not (self._converters or self._has_extras):
            return _floats(rows, width)
        cells: list[Any] = reduce(iadd, (row[:width] for row in rows), [])
        for at, convert in self._converters.items():
            cells[at::width] = map(convert, cells[at::width])
        return _floats([cells], len(cells)).reshape(-1, width)

    def _from_columns(self, columns: tuple[Any, ...]) -> Floats:
        (rows,) = {len(cells) for cells in columns if cells is not None}
        values = np.full((self._width, rows), np.nan)
        for at, cells in enumerate(columns[: self._width]):
            if cells is not None:
                convert = self._converters.get(at)
                values[at] = _floats([list(map(convert, cells)) if convert else cells], rows)
        return values.T


def _codes(lookup: LevelLookup, longest: int) -> Any:
    """A type that msgspec decodes from a level to its code, with no string made on the way."""

    class Codes(Enum):
        @classmethod
        def _missing_(cls, cell: Any) -> float | None:
            return lookup[cell] if len(cell) <= longest else None

    # msgspec hands over whatever this table holds, and real members are slow to make and to unwrap.
    known: dict[Any, Any] = {level: lookup[level] for level in ("", *lookup.levels) if len(level) <= longest}
    Codes._value2member_map_.update(known)
    return Codes


def _slices(body: memoryview) -> Iterator[bytes]:
    """An array of records as arrays that fit the processor's cache. One cut inside a string is not JSON."""
    start, opening = 0, b""
    while gap := _BETWEEN_RECORDS.search(body, start + _SLICE_BYTES):
        yield b"".join([opening, body[start : gap.start()], b"}]"])
        start, opening = gap.end() - 1, b"["
    yield opening + body[start:]


def _floats(rows: Sequence[Sequence[float | None]], width: int) -> Floats:
    """A matrix in either byte order. MessagePack unwraps floats far sooner than NumPy, if none is null."""
    if len(rows) * width < 100:
        return np.array(rows, float)
    packed, start, step = msgspec.msgpack.encode(rows), _header(len(rows)), _header(width) + 9 * width
    if len(packed) == start + len(rows) * step:  # each float is a tag and eight bytes
        return np.ndarray((len(rows), width), ">f8", packed, start + _header(width) + 1, (step, 9))
    return np.fromiter(chain.from_iterable(rows), float, len(rows) * width).reshape(-1, width)


def _header(items: int) -> int:
    """The bytes that start a MessagePack array."""
    return 1 if items < 1 << 4 else 3 if items < 1 << 16 else 5


def _date(cell: str | None) -> float:
    return math.nan if cell is None else iso_days(cell)
