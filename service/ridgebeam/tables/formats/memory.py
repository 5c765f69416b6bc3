"""Tables that are already in memory: arrays, frames, records and dicts of columns."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from itertools import chain
from operator import iadd
from typing import Any

import numpy as np
import pyarrow as pa

from ridgebeam.core.arrays import Floats
from ridgebeam.core.threads import across_cores
from ridgebeam.errors import InvalidInput
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.readings import Readings
from ridgebeam.tables.cells.text import Cells, from_objects, joined
from ridgebeam.tables.table import (
    ArrowTable,
    Table,
    check_grid,
    check_rows,
    given_twice,
    name_key,
    tidy_names,
)


class ArrayTable(Table):
    """X of shape (n, p) and perhaps y of shape (n,), all numbers and never copied."""

    def __init__(self, x: Floats, y: Floats | None, limits: Limits) -> None:
        super().__init__(limits)
        self.x, self.y = x, y
        self.names, self.rows = list(_array_names(x.shape[1], y is not None, limits)), len(x)
        check_rows(len(x), limits)
        with np.errstate(all="ignore"):  # at the speed of memory; NaN and overflow only cost the shortcut
            flat = x.ravel("K")
            parts = [flat[: x.size // 2], flat[x.size // 2 :], flat[:0] if y is None else y]
            self.finite = math.isfinite(sum(across_cores(np.add.reduce, parts, x.size)))

    def column(self, index: int) -> Cells:
        return pa.array(self.take([index])[:, 0], from_pandas=True)

    def numbers(self, index: int, marks: tuple[str, ...]) -> Readings:
        return super().numbers(index, marks) if marks else Readings.certain(self.take([index])[:, 0])

    def plain_numbers(self, indices: list[int]) -> Floats | None:
        return self.take(indices) if self.finite else None

    def take(self, indices: list[int]) -> Floats:
        """These columns, as a view where one will do."""
        width = self.x.shape[1]
        if self.y is not None and width in indices:
            if len(indices) == 1:
                return self.y[:, None]
            values = self.x.take(indices, axis=1, mode="clip")
            values[:, np.equal(indices, width)] = self.y[:, None]
            return values
        if indices and indices == list(range(indices[0], indices[-1] + 1)):
            return self.x[:, indices[0] : indices[-1] + 1]
        return self.x.take(np.array(indices, np.intp), axis=1)


@lru_cache(16)
def _array_names(width: int, has_y: bool, limits: Limits) -> list[str]:
    return tidy_names([f"x{number}" for number in range(1, width + 1)] + ["y"] * has_y, limits)


def from_xy(x: Any, y: Any, limits: Limits) -> Table:
    """Columns x1, x2, ... and y. A frame keeps its own names."""
    y = None if y is None else _flat(y)
    if is_frame(x):
        table = from_frame(x, limits)
        names, columns = table.names, table.columns
    else:
        x = _matrix(x)
        if x.dtype.kind in "fiub" and (y is None or (y.shape == (len(x),) and y.dtype.kind in "fiu")):
            table = ArrayTable(np.asarray(x, float), None if y is None else np.asarray(y, float), limits)
            table.default_target = None if y is None else "y"
            return table
        names, columns = _array_names(x.shape[1], False, limits), [_cells(cells, limits) for cells in x.T]
    if y is None:
        return ArrowTable(names, columns, limits)
    table = ArrowTable([*names, "y"], [*columns, _cells(y, limits)], limits)
    table.default_target = "y"
    return table


def _flat(y: Any) -> Any:
    if isinstance(y, list | tuple):
        y = _matrix(y)
    y = np.asarray(y)
    return y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y


def _matrix(x: Any) -> np.ndarray[Any, Any]:
    if isinstance(x, list | tuple):
        rows = [row if isinstance(row, list | tuple | np.ndarray) else [row] for row in x]
        for number, row in enumerate(rows):
            if len(row) != len(rows[0]):
                detail = f"Row {number} has {len(row)} values, and the first row has {len(rows[0])}."
                raise InvalidInput("ragged_array", detail, number)
        cells = list(chain.from_iterable(rows))
        array = from_objects(cells) if set(map(type, cells)) <= {int, float} else None
        typed = array is not None and array.type != pa.string()
        flat = np.asarray(array) if typed else np.fromiter(cells, object)
        return flat.reshape(len(rows), len(rows[0]) if rows else 1)
    matrix = np.ma.filled(x.astype(float), np.nan) if isinstance(x, np.ma.MaskedArray) else np.asarray(x)
    if matrix.ndim not in (1, 2):
        raise InvalidInput("not_a_table", "X must be an array of rows, each an array of values.")
    return matrix[:, None] if matrix.ndim == 1 else matrix


def is_frame(source: Any) -> bool:
    return hasattr(source, "columns") or isinstance(source, pa.RecordBatchReader)


def from_frame(frame: Any, limits: Limits) -> Table:
    if hasattr(frame, "iloc"):  # pandas, whose columns may mix types
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        return ArrowTable(list(frame.columns), [_cells(cells, limits) for _, cells in frame.items()], limits)
    table = pa.table(frame)
    return ArrowTable(table.column_names, [_cells(cells, limits) for cells in table.columns], limits)


def from_columns(columns: Any, limits: Limits) -> ArrowTable:
    if not isinstance(columns, Mapping) or not all(map(is_column, columns.values())):
        raise InvalidInput("not_a_table", "`columns` must map each column's name to an array of its values.")
    return ArrowTable(list(columns), [_cells(cells, limits) for cells in columns.values()], limits)


def is_column(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes | Mapping)


def from_records(records: Sequence[Any], limits: Limits) -> ArrowTable:
    """A key that a record lacks is a missing cell."""
    if not set(map(type, records)) <= {dict}:
        for row, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise InvalidInput("not_a_record", f"Row {row} is not an object of names and values.", row)
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_grid(len(records), len(keys), limits)
    flat: list[Any] = reduce(iadd, (map(record.get, keys) for record in records), [])
    names: dict[str, Any] = {}
    columns: dict[Any, list[Any]] = {}
    for place, key in enumerate(keys):
        name = names.setdefault(name_key(str(key)), key)
        cells = columns.setdefault(name, flat[place :: len(keys)])
        for row, record in enumerate(() if name is key else records):  # a name that is spelled in two ways
            if key in record:
                if name in record or cells[row] is not None:
                    raise given_twice(str(name), row)
                cells[row] = record[key]
    if not columns:  # rows with no cells still count, under allow_missing
        return ArrowTable([""], [pa.nulls(len(records))], limits)
    return from_columns(columns, limits)


def _cells(cells: Any, limits: Limits) -> Cells:
    if isinstance(cells, list | tuple | range):
        array = from_objects(cells)
        if array.type == pa.string():
            check_depth(cells, limits)
        return array
    if getattr(cells, "ndim", 1) != 1:
        raise InvalidInput("not_a_table", "A column must be a flat array, with one value for each row.")
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        try:
            if getattr(cells, "dtype", None) == np.dtype(object):
                return _cells(list(cells), limits)
            cells = pa.array(cells, from_pandas=True)
        except pa.ArrowException, TypeError:
            return from_objects(list(cells))
    return plain(cells)


def plain(cells: Cells) -> Cells:
    """Arrow has many ways to hold the same cells; the converters need to know only a few."""
    kind = cells.type
    if isinstance(kind, pa.BaseExtensionType | pa.RunEndEncodedType) or pa.types.is_nested(kind):
        return from_objects(cells.to_pylist())
    if pa.types.is_dictionary(kind):
        if kind.value_type in (pa.string(), pa.large_string()):
            return cells
        if kind.value_type == pa.string_view():
            return cells.cast(pa.dictionary(kind.index_type, pa.large_string()))
        return plain(joined(cells).dictionary_decode())
    if kind == pa.string_view() or kind == pa.null():
        return cells.cast(pa.large_string())
    if kind == pa.float16():
        return cells.cast(pa.float64())
    if pa.types.is_duration(kind):
        return pa.array(np.asarray(cells) / np.timedelta64(1, "s"), from_pandas=True)
    return cells


def check_depth(values: Any, limits: Limits) -> None:
    """`values` lie two levels down, as the cells of records do."""
    for _ in range(max(limits.max_json_depth - 1, 1)):
        if not {list, dict} & set(map(type, values)):
            return
        nested = (value for value in values if type(value) in (list, dict))
        values = list(chain.from_iterable(v.values() if type(v) is dict else v for v in nested))
    raise too_deep(limits)


def too_deep(limits: Limits) -> InvalidInput:
    detail = f"The JSON is nested deeper than the limit of {limits.max_json_depth} levels (max_json_depth)."
    return InvalidInput("json_too_deep", detail)
