"""Answers as tables: CSV that is safe to open in a spreadsheet, or an Arrow stream."""

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from ridgebeam.tables.cells.text import Cells, as_text, from_objects, is_date, is_number

CSV = "text/csv"
ARROW = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"

# A cell that starts like this would run as a formula, unless it is just a signed number.
_FORMULA = r"^(?:[\t\r]|\s*[-=+@＝＋－＠])"
_SIGNED_NUMBER = r"^[-+]\d+(?:[.,]\d+)?$"


def write_table(columns: Mapping[str, Any], media_type: str) -> bytes:
    return b"".join(write_batches([columns], media_type))


def write_batches(batches: Iterable[Mapping[str, Any]], media_type: str) -> Iterator[bytes]:
    """One table, a piece for each batch of the same columns. NaN and None are written as missing."""
    sink, writer, schema = io.BytesIO(), None, None
    for batch in batches:
        names, columns = list(batch), list(map(_array, batch.values()))
        if media_type == CSV:
            table = pa.table(list(map(_defused, columns)), _defused(pa.array(names)).to_pylist())
            arrow_csv.write_csv(table, sink, arrow_csv.WriteOptions(include_header=schema is None))
            schema = table.schema
        else:
            table = pa.table(columns, names)
            schema = schema or table.schema
            new_writer = pa.ipc.new_file if media_type == ARROW_FILE else pa.ipc.new_stream
            writer = writer or new_writer(sink, schema)
            writer.write_table(table.cast(schema))
        yield _drained(sink)
    if writer:
        writer.close()
        yield _drained(sink)


def _drained(sink: io.BytesIO) -> bytes:
    written = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return written


def _array(values: Any) -> Cells:
    if isinstance(values, np.ndarray):
        return pa.array(values, from_pandas=True)
    cells = values if isinstance(values, pa.Array | pa.ChunkedArray) else from_objects(values)
    if pa.types.is_dictionary(cells.type):
        return cells.cast(cells.type.value_type)
    return cells.cast(pa.string()) if cells.type == pa.null() else cells


def _defused(cells: Cells) -> Cells:
    if is_number(cells.type) or is_date(cells.type):
        return cells
    text = as_text(cells)
    runs = pc.and_not(*(pc.match_substring_regex(text, form) for form in (_FORMULA, _SIGNED_NUMBER)))
    return pc.if_else(cells.is_null(), None, pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text))
