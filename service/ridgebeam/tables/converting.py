"""From one column's cells to its values, and why a cell has none."""

import re
from collections.abc import Callable, Iterable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.threads import across_cores
from ridgebeam.errors import InvalidInput
from ridgebeam.tables.cells.dates import DOTTED, read_dates
from ridgebeam.tables.cells.levels import LevelLookup
from ridgebeam.tables.cells.numbers import NO_UNIT, is_measure, usual_decimal
from ridgebeam.tables.cells.text import as_text, texts
from ridgebeam.tables.column import Column
from ridgebeam.tables.table import Table, listed, quoted

# The option that settles each type, and its values in the order of Readings.
CONVENTIONS = {"number": ("decimal", (".", ",")), "date": ("date_order", ("dmy", "mdy"))}

MOST_STRAYS, _LISTED = 100, 9
_YES_NO = LevelLookup(Column("", "category", levels=("no", "yes"), yes_no=True))
_WHOLE_PROOFS: WeakKeyDictionary[Table, dict[int, set[str]]] = WeakKeyDictionary()


def across_columns[T](work: Callable[[int], T], indices: Sequence[int], table: Table) -> list[T]:
    """Arrow and NumPy let go of the interpreter on long columns. A cell of text costs ten floats."""
    long_text = table.rows >= 20_000 and table.separator is not None
    return across_cores(work, indices, 10 * table.rows * len(indices) * long_text)


def missing_marks(table: Table, stored: tuple[str, ...] = ()) -> tuple[str, ...]:
    if not table.reading.missing:
        return stored
    return tuple(sorted({*stored, *(mark.strip().lower() for mark in table.reading.missing)}))


def proven(kind: str, proofs: Iterable[int]) -> set[str]:
    return {way for way, count in zip(CONVENTIONS[kind][1], proofs, strict=True) if count}


class Quantities:
    """A column of numbers or dates in a held table, read in both conventions and yet to be settled."""

    def __init__(self, table: Table, index: int, column: Column) -> None:
        self.table, self.index, self.column = table, index, column
        marks = missing_marks(table, column.missing)
        if column.type == "date":
            self.readings = read_dates(table.column(index), marks)
        else:
            self.readings = table.numbers(index, marks)
        self.proven = proven(column.type, self.readings.proofs())
        # A column of bare numbers may be sent with a sign, but 90 m² is no answer to one that may be in feet.
        units = self.readings.units
        signs = (unit for unit in units if unit != NO_UNIT and not is_measure(unit))
        self.unit = column.unit or max(signs, key=lambda unit: len(units[unit]), default=None)
        currency = (self.unit or "").partition("/")[0]  # $50 will do for $50/mo
        self.odd_units = units.keys() - {self.unit, currency, NO_UNIT}

    def written_as(self, way: str) -> Floats:
        return self.readings.first if way == CONVENTIONS[self.column.type][1][0] else self.readings.second

    def settle(self, others: set[str]) -> Floats:
        """The values, with NaN for a cell that cannot be read.

        `others` are the conventions in which the table's other columns depart from the model's.
        """
        (first, second, blank, units), (option, ways) = self.readings, CONVENTIONS[self.column.type]
        if first is second:
            values = first
        elif given := getattr(self.table.reading, option):
            values = self.written_as(given)
        elif self.proven == {ways[0]} and not self.column.yes_no:
            values = first
        else:
            values = self.readings.either()
            if (ambiguous := self.readings.ambiguous()).any():
                way = self._convention(others, self._text(int(ambiguous.argmax())))
                values = np.where(ambiguous, self.written_as(way) if way else np.nan, values)
        if self.column.yes_no and (words := np.isnan(values) & ~blank).any():
            answers = _YES_NO.read(self.table.column(self.index))
            values = np.where(words & (answers >= 0), answers, values)
        for unit in self.odd_units:
            values = values.copy()
            values[units[unit]] = np.nan
        return values

    def _convention(self, others: set[str], cell: str) -> str | None:
        """The column's own cells come first, then the rest of the table, then the model, then custom."""
        if found := self.proven or self._proven_in_other_batches(cell) or others:
            return next(iter(found)) if len(found) == 1 else None
        if self.column.type == "date":
            settled = self.column.dotted and self.column.convention
            return (settled or "dmy") if re.match(DOTTED, cell) else self.column.convention
        return self.column.convention or usual_decimal(cell, self.table.separator)

    def _proven_in_other_batches(self, cell: str) -> set[str]:
        whole = self.table.whole()
        if whole is self.table or self.column.convention == "." == usual_decimal(cell, self.table.separator):
            return set()
        known = _WHOLE_PROOFS.setdefault(whole, {})
        if self.index not in known:
            proofs = (Quantities(batch, self.index, self.column).proven for batch in whole.batches())
            known[self.index] = next(filter(None, proofs), set())
        return known[self.index]

    def _text(self, row: int) -> str:
        return texts(self.table.column(self.index)[row : row + 1])[0]

    def strays(self) -> list[str]:
        """The different cells that no convention can read."""
        unread = np.isnan(self.readings.either()) & ~self.readings.blank
        words = texts(as_text(self.table.column(self.index).filter(unread)).unique()[:MOST_STRAYS])
        return [word for word in words if not (self.column.yes_no and _YES_NO[word] >= 0)]

    def problem(self, row: int, strays: Sequence[str] = ()) -> InvalidInput:
        """Why a cell that is not blank has no value. A word is named with its fellow `strays`."""
        text, kind, (option, ways) = self._text(row), self.column.type, CONVENTIONS[self.column.type]
        values, code = np.array([self.written_as(way)[row] for way in ways]), f"not_a_{kind}"
        if np.isinf(values).any():
            code, cause = "not_finite", "is not a finite number."
        elif odd := [unit for unit in self.odd_units if row in self.readings.units[unit]]:
            code, cause = "mixed_units", f"has {odd[0]} but the column has {self.unit or NO_UNIT}."
            cause += " Units are not converted, so write it in the column's own"
        elif np.isnan(values).all():
            cause = _not_a(kind, [text, *strays])
        elif np.isnan(values).any():
            own, other = ways if np.isnan(values[1]) else ways[::-1]
            cause = f"is written as {option}={own} but the column is read as {option}={other}"
        else:
            code = f"ambiguous_{kind}"
            cause = f"can be read in two ways. Say which, with {option}={ways[0]} or {option}={ways[1]}"
        return self.table.error(code, row, self.column.name, f"{quoted(text)} {cause}")


def _not_a(kind: str, strays: list[str]) -> str:
    words = list({word.lower(): word for word in strays}.values())
    marks = " and ".join(f"missing={word[:80]}" for word in words[:_LISTED])
    if len(words) == 1:
        return f"is not a {kind}. If it marks a missing cell, say {marks}"
    others = listed(words[1:_LISTED]) + " and more" * (len(words) > _LISTED)
    return f"is not a {kind}, nor is {others}. If they mark missing cells, say {marks}"
