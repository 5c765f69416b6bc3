"""From a table to a matrix of values, by what was learned about its columns."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import reduce
from operator import ior
from types import MappingProxyType
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput, RidgebeamError
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.levels import LevelLookup
from ridgebeam.tables.cells.text import hashes
from ridgebeam.tables.column import UNSEEN, Column
from ridgebeam.tables.converting import Quantities, across_columns, missing_marks
from ridgebeam.tables.formats.json import JsonTable
from ridgebeam.tables.formats.memory import from_records
from ridgebeam.tables.table import Table, find_column, listed, name_key, near_names, quoted, tidy_names
from ridgebeam.tables.typed_json import TypedJson

_LAYOUTS_KEPT = 4  # of each JSON shape


class Rows(Struct):
    values: Floats  # (n, len(columns)); perhaps read-only, and in either memory order
    problems: list[RidgebeamError]  # one for each skipped row, in order
    skipped: Sequence[int] = ()  # those rows' places in `values`, where they are all NaN


class Reader:
    def __init__(self, columns: Sequence[Column], defaults: Mapping[str, Any] = MappingProxyType({})) -> None:
        self.columns = columns
        self._names = [column.name for column in columns]
        self._lookups = {n: LevelLookup(c) for n, c in enumerate(columns) if c.type == "category"}
        self._numbers = [n for n, column in enumerate(columns) if column.type == "number"]
        self._plain = not any(columns[n].missing or columns[n].convention == "," for n in self._numbers)
        # A mark such as -999 may stand among JSON numbers, which the typed way takes as they are.
        marked = any(map(str.isdigit, "".join(mark for column in columns for mark in column.missing)))
        self._typable = bool(columns) and not marked and all(column.type != "text" for column in columns)
        self._typed: dict[str, list[TypedJson]] = defaultdict(list)
        self._defaults: dict[int, float] = {}
        for name, cell in defaults.items():
            index = find_column(self._names, name, "named in defaults")
            self._defaults[index] = _default(columns[index], cell)

    def __reduce__(self) -> tuple[Any, ...]:
        defaults = {self._names[n]: self.columns[n].show(value) for n, value in self._defaults.items()}
        return Reader, (self.columns, defaults)

    def read(self, table: Table, *, allow_missing: bool = False, skip_bad: bool = False) -> Rows:
        """The values of a held table. Under `skip_bad`, a row with a bad cell is a problem, not an error."""
        if isinstance(table, JsonTable) and (values := self._read_typed(table, allow_missing)) is not None:
            return Rows(self._with_defaults(values), [])
        return self._read_cells(table, allow_missing, skip_bad)

    def _read_typed(self, table: JsonTable, allow_missing: bool) -> Floats | None:
        """By the keys that earlier requests had, or else by those of its first row."""
        if not self._typable or table.reading.missing:
            return None
        known = self._typed[table.shape]
        for typed in known:
            if (allow_missing or typed.complete) and (values := typed.read(table)) is not None:
                return values
        names = table.first_keys()
        if not names or any(typed.names == set(names) for typed in known):
            return None
        places = self._places(tidy_names(names, table.limits), allow_missing=True)
        try:
            typed = TypedJson(self.columns, self._lookups, names, places, table)
        except ValueError:  # a name that needs escaping
            return None
        typed.complete = all(place is not None or n in self._defaults for n, place in enumerate(places))
        self._typed[table.shape] = [typed, *known[: _LAYOUTS_KEPT - 1]]
        return typed.read(table) if allow_missing or typed.complete else None

    def _places(self, names: list[str], allow_missing: bool) -> list[int | None]:
        exact = dict(zip(names, range(len(names)), strict=True))
        places = list(map(exact.get, self._names))
        if None not in places:
            return places
        by_key = {name_key(name): place for name, place in exact.items()}
        places = [by_key.get(name_key(name)) for name in self._names]
        lacking = [self._names[n] for n, at in enumerate(places) if at is None and n not in self._defaults]
        if lacking and not allow_missing:
            spare = [names[place] for place in sorted(set(range(len(names))).difference(places))]
            near = [(name, near_names(spare, name)) for name in lacking[:8]]
            pairs = [f"{quoted(sent[0])} for {quoted(name)}" for name, sent in near if sent]
            hint = f" Did you mean {', '.join(pairs)}?" if pairs else ""
            detail = (
                f"The model needs {listed(lacking)}, which the table lacks.{hint} "
                "To treat what is lacking as missing values, say allow_missing=true."
            )
            raise InvalidInput("missing_column", detail, column=lacking[0])
        return places

    def _read_cells(self, table: Table, allow_missing: bool, skip_bad: bool) -> Rows:
        places = self._places(table.names, allow_missing)
        plain = self._read_plain(table, places)
        if plain is not None and len(self._numbers) == len(places):
            return Rows(self._with_defaults(plain), [])
        values, pending = np.empty((len(places), table.rows)), list(range(len(places)))
        if plain is not None:
            values[self._numbers], pending = plain.T, sorted(set(pending) - set(self._numbers))

        def start(index: int) -> Quantities | None:
            column, place = self.columns[index], places[index]
            marks = missing_marks(table, column.missing)
            if place is None:
                values[index] = np.nan
            elif column.type == "text":
                values[index] = hashes(table.column(place), marks)
            elif column.type == "category":
                same = marks == column.missing
                lookup = self._lookups[index] if same else LevelLookup(replace(column, missing=marks))
                values[index] = lookup.read(table.column(place))
            else:
                return Quantities(table, place, column)
            return None

        started = {n: q for n, q in zip(pending, across_columns(start, pending, table), strict=True) if q}
        departures: dict[str, set[str]] = {"number": set(), "date": set()}
        for quantities in started.values():
            departures[quantities.column.type] |= quantities.proven - {quantities.column.convention}

        def settle(index: int) -> dict[int, Quantities]:
            """Fill in a column, and give its bad rows."""
            quantities = started[index]
            values[index] = quantities.settle(departures[quantities.column.type])
            if (read := np.isfinite(values[index])).all():
                return {}
            values[index, ~read] = np.nan  # rows are hashed by their bits, so there is one NaN
            rows = np.flatnonzero(~(read | quantities.readings.blank))
            return dict.fromkeys(rows[: None if skip_bad else 1].tolist(), quantities)

        bad = reduce(ior, across_columns(settle, list(started), table)[::-1], dict[int, Quantities]())
        skipped = sorted(bad)
        if skipped and not skip_bad:
            first = bad[skipped[0]]
            raise first.problem(skipped[0], first.strays())
        filled = self._with_defaults(values.T)
        if skipped:
            filled[skipped] = np.nan
        return Rows(filled, [bad[row].problem(row) for row in skipped], skipped)

    def _read_plain(self, table: Table, places: list[int | None]) -> Floats | None:
        """All the columns of numbers together, where nothing can make 1.250 other than one and a quarter."""
        found = [place for n in self._numbers if (place := places[n]) is not None]
        if table.separator == ";" or table.reading.missing or table.reading.decimal:
            return None
        return table.plain_numbers(found) if self._plain and len(found) == len(self._numbers) else None

    def _with_defaults(self, values: Floats) -> Floats:
        if not self._defaults:
            return values
        fill = np.full(len(self.columns), np.nan)
        fill[list(self._defaults)] = list(self._defaults.values())
        return np.where(np.isnan(values), fill, values)


def _default(column: Column, cell: Any) -> float:
    value, table = None, from_records([{column.name: cell}], Limits.model_construct())
    with suppress(InvalidInput):
        value = float(Reader([column]).read(table).values[0, 0])
    if value is None or (column.type == "category" and value == UNSEEN):
        kind = "level that the column has" if column.type == "category" else f"clear {column.type}"
        detail = f"The default for {quoted(column.name)}, {quoted(str(cell))}, is not a {kind}."
        raise InvalidInput("invalid_default", detail, column=column.name)
    return value
