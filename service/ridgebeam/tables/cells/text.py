"""Cells of any type as Arrow arrays and as text, and the marks for a missing cell."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ridgebeam.core.arrays import Flags, Floats, Ints
from ridgebeam.errors import InvalidInput

type Cells = Any  # an Arrow array of any type, chunked or not

MISSING = frozenset(
    ("", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "\\n", "?", ".", "-", "--", "---", "–", "—")
) | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"}

# A float that has to travel as text gets this ending, so that 1.234 cannot be taken for thousands.
EXACT = "e+0"


def cell_text(cell: Any) -> str | None:
    if isinstance(cell, np.generic):
        cell = cell.astype("M8[us]").item() if isinstance(cell, np.datetime64) else cell.item()
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float | Decimal):
        text = str(cell).lower().removesuffix(".0")
        return None if math.isnan(cell) else text + EXACT if "." in text and "e" not in text else text
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, bool | list | dict):
        return msgspec.json.encode(cell, enc_hook=str).decode()
    return str(cell)


def from_objects(cells: Sequence[Any]) -> Cells:
    """Python values as an array: of their own type if they share one, else as text."""
    kinds = set(map(type, cells)) - {type(None)}
    try:
        if kinds <= {int, float} or kinds in ({str}, {bool}, {date}):
            with suppress(pa.ArrowInvalid, OverflowError):  # an integer too long for a float
                return pa.array(cells)
        return pa.array(list(map(cell_text, cells)), pa.string())
    except UnicodeEncodeError as fault:
        raise InvalidInput("invalid_text", f"{fault.object[:80]!r} is not valid Unicode.") from None


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def joined(cells: Cells) -> Cells:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def as_text(cells: Cells) -> Cells:
    """One array of large strings, in which a null is empty."""
    if pa.types.is_floating(cells.type):
        cells = from_objects(list(map(cell_text, cells.to_pylist())))
    try:
        text = cells.cast(pa.large_string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:  # lists, structs and bytes
        text = pa.array(list(map(cell_text, cells.to_pylist())), pa.large_string())
    return joined(text.fill_null("") if text.null_count else text)


def texts(cells: Cells) -> list[str]:
    """Cells as a message should quote them."""
    return [text.strip().removesuffix(EXACT) for text in as_text(cells).to_pylist()]


def text_bytes(text: Cells) -> tuple[bytes, Ints]:
    """The bytes of `as_text` end to end, and the n + 1 places where its cells start and end."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return (data[bounds[0] : bounds[-1]].to_pybytes() if data else b""), bounds - bounds[0]


def folded(text: Cells) -> Cells:
    return pc.utf8_lower(pc.utf8_trim_whitespace(text))


def is_among(text: Cells, words: frozenset[str]) -> Flags:
    return np.array(pc.is_in(folded(text), pa.array(words, text.type)))


def is_blank(cells: Cells) -> Flags:
    return is_among(as_text(cells), frozenset([""]))


def hashes(cells: Cells, marks: tuple[str, ...]) -> Floats:
    """A float for each cell that is the same for the same text, in any table."""
    text = folded(as_text(cells))
    data, bounds = text_bytes(text)
    lengths = np.diff(bounds)
    powers = np.full(lengths.max(), 0x9E3779B97F4A7C15, np.uint64).cumprod()
    totals = np.zeros(len(text), np.uint64)
    codes, rows = np.frombuffer(data, np.uint8), np.arange(len(text))
    for place, power in enumerate(powers):
        rows = rows[lengths[rows] > place]
        totals[rows] += codes[bounds[rows] + place] * power
    return np.where(is_among(text, MISSING | set(marks)), np.nan, totals >> np.uint64(11))
