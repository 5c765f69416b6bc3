"""Tables and options, as they are sent."""

import io
import json
from os import PathLike
from pathlib import Path
from typing import Any

from ridgebeam.errors import InvalidInput
from ridgebeam.schemas.options import Options

ARROW = "application/vnd.apache.arrow.stream"
MOST_JSON_ROWS = 1000
_CELLS = {str, int, float, bool, type(None)}
_encode = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def as_query(options: Options) -> dict[str, Any]:
    return {name: _encode(v) if isinstance(v, dict) else v for name, v in options.given().items()}


def as_it_stands(table: Any) -> bytes | Path | None:
    """A file, or a few records that JSON holds exactly. None for a table that must go as Arrow."""
    if table is None or isinstance(table, bytes | bytearray | memoryview):
        return bytes(table or b"")
    if isinstance(table, str | PathLike):
        return Path(table)
    records = table if isinstance(table, list) else [table]
    if any(isinstance(first, str | PathLike) for first in records[:1]):
        raise InvalidInput("not_a_table", "Send one file at a time, or name many with the option source.")
    if len(records) > MOST_JSON_ROWS:
        return None
    if not all(type(record) is dict and _CELLS.issuperset(map(type, record.values())) for record in records):
        return None
    try:
        return _encode(records).encode()
    except TypeError, ValueError:  # NaN, infinity, or a name that is not text
        return None


def as_arrow(source: Any) -> tuple[bytes, str | None]:
    """The table as the library would read it, and the target that a pair (X, y) implies."""
    import pyarrow as pa

    from ridgebeam.settings import Limits
    from ridgebeam.tables.opening import open_table

    table, sink = open_table(source, {}, Limits()), io.BytesIO()
    columns = table.to_arrow()
    with pa.ipc.new_stream(sink, columns.schema) as writer:
        writer.write_table(columns, max_chunksize=1 << 17)  # so that the server can read it in batches
    return sink.getvalue(), table.default_target
