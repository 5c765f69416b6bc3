"""A table of cells as they were written, whatever its format."""

import difflib
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ridgebeam.core.arrays import Floats
from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.schemas.options import ReadOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.numbers import plain_floats, read_numbers
from ridgebeam.tables.cells.readings import Readings
from ridgebeam.tables.cells.text import Cells, as_text, is_text, joined, texts

NO_OPTIONS = ReadOptions.model_construct()


class Table:
    """Rows with named columns. Only a held table has `rows` and cells; any table has held batches."""

    names: list[str]
    rows: int
    held = True
    reading = NO_OPTIONS
    default_target: str | None = None
    separator: str | None = None  # of a delimited file

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.options: dict[str, Any] = {}
        self.warnings: list[dict[str, Any]] = []
        self._numbers: dict[tuple[int, tuple[str, ...]], Readings] = {}

    def column(self, index: int) -> Cells:
        raise NotImplementedError

    @property
    def columns(self) -> list[Cells]:
        return [self.column(index) for index in range(len(self.names))]

    def partitions(self) -> list[Table]:
        return [self]

    def batches(self) -> Iterator[Table]:
        yield self

    def whole(self) -> Table:
        """The table that this is a batch of."""
        return self

    def locate(self, row: int) -> tuple[int, int | None]:
        """A row's number in the whole table, and its line if it comes from a file of lines."""
        return row, None

    def cells(self, name: str) -> Cells:
        return joined(self.column(find_column(self.names, name, "id")))

    def cell(self, row: int, name: str) -> str:
        """One cell as it was written."""
        return texts(self.column(find_column(self.names, name, "cell"))[row : row + 1])[0]

    def numbers(self, index: int, marks: tuple[str, ...]) -> Readings:
        """A column read as numbers, kept so that learning its type and using it share one parse."""
        if (index, marks) not in self._numbers:
            self._numbers[index, marks] = read_numbers(self.column(index), marks, self.reading.decimal)
        return self._numbers[index, marks]

    def plain_numbers(self, indices: list[int]) -> Floats | None:
        """These columns at one stroke, if they are all plain numbers and that is quicker than one by one."""
        if self.rows > 1000 or self._numbers or self.whole() is not self:
            return None
        columns = [joined(self.column(index)) for index in indices]
        if len({cells.type for cells in columns}) != 1:
            return None
        values = plain_floats(pa.concat_arrays(columns))
        return None if values is None or np.isinf(values).any() else values.reshape(len(indices), -1).T

    def error(self, code: str, row: int, name: str, cause: str) -> InvalidInput:
        row, line = self.locate(row)
        where = f"Row {row}" if line is None else f"Row {row} (line {line})"
        return InvalidInput(code, f"{where}, column {quoted(name)}: {cause}", row, name, line)

    def to_arrow(self) -> pa.Table:
        return pa.table(self.columns, self.names)


class ArrowTable(Table):
    """Columns held as Arrow arrays. `lines` gives the line of each row, at some cost."""

    sparse = False  # whether a column with no cells may go unnamed, as in records

    def __init__(
        self,
        names: Sequence[Any],
        columns: list[Cells],
        limits: Limits,
        lines: Callable[[int], int | None] | None = None,
    ) -> None:
        super().__init__(limits)
        self.names, self._columns, self.lines = tidy_names(names, limits), columns, lines
        if len(sizes := dict(zip(map(len, columns), self.names, strict=True))) > 1:
            ends = ", ".join(f"{quoted(sizes[n])} has {n}" for n in (min(sizes), max(sizes)))
            raise InvalidInput("ragged_columns", f"The columns differ in length: {ends}.")
        self.rows = max(sizes, default=0)
        check_rows(self.rows, limits)

    def column(self, index: int) -> Cells:
        return self._columns[index]

    def locate(self, row: int) -> tuple[int, int | None]:
        return row, self.lines(row) if self.lines else None

    def check_cells(self) -> None:
        limit = self.limits.max_cell_length
        for name, cells in zip(self.names, self._columns, strict=True):
            text = joined(cells).dictionary if pa.types.is_dictionary(cells.type) else cells
            large = is_text(text.type) and text.get_total_buffer_size() > limit
            if large and (pc.max(pc.binary_length(text)).as_py() or 0) > limit:
                for row in np.flatnonzero(np.asarray(pc.utf8_length(as_text(cells))) > limit):
                    cause = f"the cell is longer than the limit of {limit:,} characters (max_cell_length)."
                    raise self.error("cell_too_long", int(row), name, cause)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(map(quoted, names[:most])) + (f" and {len(names) - most:,} more" if names[most:] else "")


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def tidy_names(names: Sequence[Any], limits: Limits, line: int | None = None) -> list[str]:
    """Names without padding. A blank one is named as pandas would name it."""
    check_columns(len(names), limits)
    tidy: dict[str, str] = {}
    taken = set(map(str, names))
    for index, written in enumerate(names):
        name = " ".join(str(written).split()) or f"Unnamed: {index}" + ".1" * (f"Unnamed: {index}" in taken)
        if len(name) > limits.max_cell_length:
            detail = f"The name {quoted(name)} is past max_cell_length."
            raise InvalidInput("cell_too_long", detail, line=line)
        if (key := name_key(name)) in tidy:
            where = f"Line {line}: two" if line else "Two"
            detail = f"{where} columns are named {quoted(name)}. Rename or remove one."
            raise InvalidInput("duplicate_column", detail, column=name, line=line)
        tidy[key] = name
    return list(tidy.values())


def find_column(names: Sequence[str], wanted: str, role: str) -> int:
    """The place of a name, in any case or padding. `role` is what it is wanted as, such as "target"."""
    if wanted in names:
        return names.index(wanted)
    keys = list(map(name_key, names))
    if name_key(wanted) in keys:
        return keys.index(name_key(wanted))
    detail = f"The table has no column {quoted(wanted)} ({role}).{suggestion(names, wanted)}"
    raise InvalidInput("unknown_column", detail, column=wanted)


def near_names(names: Sequence[str], wanted: str) -> list[str]:
    """The name that is spelled most like `wanted`, or else those that hold it or are part of it."""
    by_key, key = {name_key(name[:80]): name for name in names}, name_key(wanted[:80])
    parts = (name for name in by_key if (key[2:] and key in name) or (name[2:] and name in key))
    return [by_key[name] for name in difflib.get_close_matches(key, by_key, 1) or parts]


def suggestion(names: Sequence[str], wanted: str) -> str:
    near = near_names(names, wanted)
    return f" Did you mean {listed(near, 3)}?" if near else f" It has {listed(names)}."


def check_columns(columns: int, limits: Limits) -> None:
    if columns > limits.max_columns:
        detail = f"The table has {columns:,} columns; the limit is {limits.max_columns:,} (max_columns)."
        raise TooLarge("too_many_columns", detail)


def check_rows(rows: int, limits: Limits) -> None:
    if rows > (limit := limits.max_rows):
        raise TooLarge("too_many_rows", f"The table has more than the limit of {limit:,} rows (max_rows).")


def check_grid(rows: int, columns: int, limits: Limits) -> None:
    """A few cells far apart make a small file and a vast grid."""
    if rows * columns > (limit := limits.max_document_bytes // 16):
        raise TooLarge(
            "too_many_cells",
            f"The table spans {rows:,} rows and {columns:,} columns; the limit is {limit:,} cells "
            "(a sixteenth of max_document_bytes). Send it as CSV or Parquet.",
        )


def given_twice(name: str, row: int | None = None, line: int | None = None) -> InvalidInput:
    where = f"Line {line}" if line else "The JSON" if row is None else f"Row {row}"
    return InvalidInput("duplicate_column", f"{where} gives {quoted(name)} twice.", row, name, line)


def no_rows() -> InvalidInput:
    return InvalidInput("no_rows", "The table has no rows.")
