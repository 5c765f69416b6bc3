"""Short ways from a source to its columns and values."""

import csv
import io
import json
from datetime import date

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ridgebeam.errors import RidgebeamError
from ridgebeam.settings import Limits
from ridgebeam.tables.learning import learn_columns
from ridgebeam.tables.opening import open_table
from ridgebeam.tables.reader import Reader

LIMITS = Limits()
SMALL_BATCHES = Limits(max_held_cells=500)


def opened(source, limits=LIMITS, **options):
    return open_table(source.encode() if isinstance(source, str) else source, options, limits)


def values_of(table, columns, **options):
    reader = Reader(columns)
    return np.vstack([reader.read(batch, **options).values for batch in table.batches()])


def learned(source, limits=LIMITS, roles=None, **options):
    """The columns by name, and each one's values as a user would write them."""
    table = opened(source, limits, **options)
    columns = learn_columns(table, **roles or {}).columns
    values = values_of(table, columns)
    shown = {
        column.name: list(map(column.show, cells)) for column, cells in zip(columns, values.T, strict=True)
    }
    return {column.name: column for column in columns}, shown


def shown(source, limits=LIMITS, **options):
    return learned(source, limits, **options)[1]


def refusal(source, limits=LIMITS, **options):
    with pytest.raises(RidgebeamError) as caught:
        learned(source, limits, **options)
    return caught.value


def days(text):
    return (date.fromisoformat(text) - date(1970, 1, 1)).days


def as_csv(columns, separator=",", end="\n"):
    text = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    return text.getvalue()


def one_column(cells, name="a", separator=","):
    """A CSV file, with a second column so that no row is empty."""
    return as_csv({name: cells, "other": [row % 3 for row in range(len(cells))]}, separator)


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_json(content):
    return json.dumps(content, default=str).encode()


def as_json_lines(columns):
    return b"\n".join(map(as_json, records(columns)))


def as_parquet(columns, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue()


def as_arrow(columns, new=pa.ipc.new_stream, compression=None):
    sink, table = io.BytesIO(), pa.table(columns)
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def as_workbook(**sheets):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(sink)
    return sink.getvalue()


def grid(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]
