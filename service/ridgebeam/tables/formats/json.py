"""JSON and JSON Lines. Rows stay undecoded until they are needed, as a Reader can decode them typed."""

import json
import math
import re
from typing import Any, Literal

import msgspec

from ridgebeam.errors import InvalidInput
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.text import Cells
from ridgebeam.tables.formats.memory import check_depth, from_columns, from_records, from_xy, too_deep
from ridgebeam.tables.formats.streams import as_utf8
from ridgebeam.tables.table import ArrowTable, Table, no_rows, quoted

Shape = Literal["records", "lines", "columns"]

STARTS_JSON = re.compile(rb"(?:(?:```|//).*+)?\s*+(?:\{|\[\s*(?:[-\d\"{\[\]]|null|$))")
_ARRAY = re.compile(rb"\s*\[")
_SECOND_LINE = re.compile(rb"\s*\{")
_FAULTS = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_ANY = msgspec.json.Decoder()
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])


class JsonTable(Table):
    def __init__(self, body: bytes | msgspec.Raw, shape: Shape, limits: Limits) -> None:
        super().__init__(limits)
        self.body, self.shape = body, shape
        self._decoded: ArrowTable | None = None

    @property
    def names(self) -> list[str]:
        return self.decoded().names

    @property
    def rows(self) -> int:
        return self.decoded().rows

    def column(self, index: int) -> Cells:
        return self.decoded().column(index)

    def decoded(self) -> ArrowTable:
        if self._decoded is None:
            content = _decode(as_utf8(bytes(self.body)), self.limits, lines=self.shape == "lines")
            kinds = set(map(type, content[0].values())) if self.shape == "lines" else None
            if kinds == {dict}:
                raise _not_records()
            if kinds == {list}:
                table = from_columns(content[0], self.limits)
            else:
                table = (from_columns if self.shape == "columns" else from_records)(content, self.limits)
            if not table.rows:
                raise no_rows()
            table.check_cells()
            self._decoded = table
        return self._decoded


def open_json(body: bytes, limits: Limits) -> Table:
    if _ARRAY.match(body):
        return JsonTable(body, "records", limits)
    try:
        keys = _KEYS.decode(body)
    except _FAULTS as fault:
        raise _invalid(fault, body, limits) from None
    if "data" in keys and not keys.keys().isdisjoint(("schema", "columns")):
        raise _not_records()
    given = [key for key in ("rows", "columns", "X") if key in keys and memoryview(keys[key])[0] in b"[{"]
    if not given:  # one bare record
        return JsonTable(body, "lines", limits)
    if len(given) > 1:
        raise InvalidInput("not_a_table", f"Give only one of {' and '.join(given)}.")
    rows = keys.pop(given[0])
    if given == ["X"]:
        y = _decode(keys.pop("y", b"null"), limits)
        table = from_xy(_decode(rows, limits), y, limits)
    elif given == ["columns"]:
        table = JsonTable(rows, "columns", limits)
    else:
        table = JsonTable(rows, "records" if memoryview(rows)[0] in b"[" else "lines", limits)
    table.options = {key: _decode(value, limits) for key, value in keys.items()}
    check_depth(list(table.options.values()), limits)
    return table


def is_json_lines(head: bytes) -> bool:
    """In one JSON value, no object can follow another without a comma."""
    end = head.find(b"\n" if b"\n" in head else b"\r", head.find(b"}") + 1)
    closed = end > 0 and head[max(end - 80, 0) : end].rstrip().endswith(b"}")
    return closed and bool(_SECOND_LINE.match(head, end))


def read_lines(chunk: bytes, numbers: range, limits: Limits) -> ArrowTable:
    """A run of whole lines of a JSON Lines file."""
    try:
        table = from_records(_ANY.decode_lines(chunk), limits)
    except _FAULTS as fault:
        raise _invalid(fault, chunk, limits, numbers.start) from None
    lines, rows = list[int](), table.rows

    def line_of(row: int) -> int | None:
        if not lines:
            lines.extend(n for n, line in enumerate(chunk.splitlines(), numbers.start) if line.strip())
        return lines[row] if len(lines) == rows else None

    table.lines, table.sparse = line_of, True
    return table


def _not_records() -> InvalidInput:
    return InvalidInput("not_a_table", 'Send an array of records, as to_json(orient="records") writes.')


def _decode(body: bytes | msgspec.Raw, limits: Limits, lines: bool = False) -> Any:
    try:
        return _ANY.decode_lines(body) if lines else _ANY.decode(body)
    except _FAULTS as fault:
        raise _invalid(fault, bytes(body), limits) from None


def _invalid(fault: Exception, body: bytes, limits: Limits, first_line: int = 1) -> InvalidInput:
    if isinstance(fault, RecursionError):
        return too_deep(limits)
    if path := _path_to_infinity(body):
        numbers, keys = [n for n in path if isinstance(n, int)], [k for k in path if isinstance(k, str)]
        row = numbers[0] if numbers else 0
        name = f"x{numbers[1] + 1}" if numbers[1:] else keys[-1] if keys else "y"
        detail = f"Row {row}, column {quoted(name)}: not a finite number. In JSON, a missing value is null."
        return InvalidInput("not_finite", detail, row, name)
    if not (place := re.search(r"\(byte (\d+)\)", str(fault))):
        return InvalidInput("invalid_json", f"The JSON is not valid: {str(fault)[:200]}.")
    at = int(place[1])
    line, near = first_line + body.count(b"\n", 0, at), str(body[max(at - 20, 0) : at + 20], errors="replace")
    return InvalidInput("invalid_json", f"Line {line}: the JSON is not valid near {near!r}.", line=line)


def _path_to_infinity(body: bytes) -> list[int | str] | None:
    """Where NaN, Infinity or 1e999 stands. Python's own parser takes them, and so can find them."""

    def search(value: Any) -> list[int | str] | None:
        if not isinstance(value, list | dict):
            return [] if value in (math.inf, -math.inf) else None
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return next(([key, *path] for key, item in items if (path := search(item)) is not None), None)

    try:
        return search(json.loads(body, parse_constant=lambda _: math.inf)) if len(body) < 1 << 23 else None
    except (ValueError, RecursionError):
        return None
