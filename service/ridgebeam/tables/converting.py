"""From one column's cells to its values, and why a cell has none."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput
from ridgebeam.tables.cells.dates import read_dates, usual_order
from ridgebeam.tables.cells.levels import LevelLookup
from ridgebeam.tables.cells.numbers import usual_decimal
from ridgebeam.tables.cells.readings import Readings
from ridgebeam.tables.cells.text import EXACT, as_text
from ridgebeam.tables.column import Column
from ridgebeam.tables.table import Table, quoted

T = TypeVar("T")

# The option that settles each type, and its values in the order of Readings.
CONVENTIONS = {"number": ("decimal", (".", ",")), "date": ("date_order", ("dmy", "mdy"))}

_YES_NO = LevelLookup(Column("", "category", levels=("no", "yes"), yes_no=True))
_WHOLE_PROOFS: WeakKeyDictionary[Table, dict[int, set[str]]] = WeakKeyDictionary()


def across_columns(work: Callable[[int], T], indices: Iterable[int], table: Table) -> list[T]:
    """Arrow and NumPy let go of the interpreter, so the long columns of a text file share the cores."""
    if table.rows < 20_000 or table.separator is None:
        return list(map(work, indices))
    with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
        return list(pool.map(work, indices))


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

    def written_as(self, way: str) -> Floats:
        return self.readings.first if way == CONVENTIONS[self.column.type][1][0] else self.readings.second

    def settle(self, others: set[str]) -> Floats:
        """The values, with NaN for a cell that cannot be read.

        `others` are the conventions in which the table's other columns depart from the model's.
        """
        (first, second, blank), (option, ways) = self.readings, CONVENTIONS[self.column.type]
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
        return values

    def _convention(self, others: set[str], cell: str) -> str | None:
        """The column's own cells come first, then the rest of the table, then the model, then custom."""
        if found := self.proven or self._proven_in_other_batches(cell) or others:
            return next(iter(found)) if len(found) == 1 else None
        if self.column.type == "date":
            return self.column.convention or usual_order(cell)
        return self.column.convention or usual_decimal(cell, self.table.separator)

    def _proven_in_other_batches(self, cell: str) -> set[str]:
        whole = self.table.whole()
        if whole is self.table or (
            self.column.convention == "." == usual_decimal(cell, self.table.separator)
        ):
            return set()
        known = _WHOLE_PROOFS.setdefault(whole, {})
        if self.index not in known:
            proofs = (Quantities(batch, self.index, self.column).proven for batch in whole.batches())
            known[self.index] = next(filter(None, proofs), set())
        return known[self.index]

    def _text(self, row: int) -> str:
        return str(as_text(self.table.column(self.index)[row : row + 1])[0]).strip().removesuffix(EXACT)

    def problem(self, row: int) -> InvalidInput:
        """Why a cell that is not blank has no value."""
        return _problem(self.table, row, self.column, self._text(row), self.readings)


def _problem(table: Table, row: int, column: Column, text: str, readings: Readings) -> InvalidInput:
    (option, ways), kind, cell = CONVENTIONS[column.type], column.type, quoted(text)
    reads = [not np.isnan(values[row]) for values in readings[:2]]
    if np.isinf(readings.first[row]) or np.isinf(readings.second[row]):
        return table.error("not_finite", row, column.name, f"{cell} is not a finite number.")
    if all(reads):
        cause = f"{cell} can be read in two ways. Say which, with {option}={ways[0]} or {option}={ways[1]}"
        return table.error(f"ambiguous_{kind}", row, column.name, cause)
    if any(reads):
        own, other = ways if reads[0] else ways[::-1]
        cause = f"{cell} is written as {option}={own} but the column is read as {option}={other}"
        return table.error(f"not_a_{kind}", row, column.name, cause)
    cause = f"{cell} is not a {kind}. If it marks a missing cell, say missing={text[:80]}"
    return table.error(f"not_a_{kind}", row, column.name, cause)
