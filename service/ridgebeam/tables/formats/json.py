"""JSON and JSON Lines. Rows stay undecoded until they are needed, as a Reader can decode them typed."""

import json
import math
import re
from collections import Counter
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from ridgebeam.errors import InvalidInput
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.text import EXACT, Cells, cell_text
from ridgebeam.tables.formats.memory import check_depth, from_columns, from_records, from_xy, too_deep
from ridgebeam.tables.formats.streams import LOST_LINE_ENDS, as_utf8
from ridgebeam.tables.table import ArrowTable, Table, given_twice, name_key, no_rows, quoted

Body = bytes | memoryview | msgspec.Raw
Shape = Literal["records", "record", "lines", "columns"]

STARTS_JSON = re.compile(rb"(?:(?:```|//).*+)?\s*+(?:\{|\[\s*(?:[-\d\"{\[\]]|null|$))")
_ARRAY = re.compile(rb"\s*\[")
_ROWS_FIRST = re.compile(rb'\{ *(?:"rows" *: *(?=\[)|(?P<columns>"columns") *: *(?=\{))')
_LAST_BRACE = re.compile(rb"\s*\}\s*\Z")
_SECOND_LINE = re.compile(rb"\s*\{")
_FAULTS = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_ANY = msgspec.json.Decoder()
_RAW = msgspec.json.Decoder(msgspec.Raw)
_RAW_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])


class _Key:
    """No two are equal, so a key that is written twice is kept twice."""

    def __init__(self, _: type, name: str) -> None:
        self.name = name


_MEMBERS = msgspec.json.Decoder(dict[_Key, msgspec.Raw], dec_hook=_Key)


class JsonTable(Table):
    def __init__(self, body: Body, shape: Shape, limits: Limits) -> None:
        super().__init__(limits)
        self.body, self.shape = body, shape

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        return self.decoded.names

    @cached_property
    def rows(self) -> int:  # type: ignore[override]
        return self.decoded.rows

    def column(self, index: int) -> Cells:
        return self.decoded.column(index)

    def locate(self, row: int) -> tuple[int, int | None]:
        return self.decoded.locate(row)

    def cell(self, row: int, name: str) -> str:
        """Only its own row or column is decoded."""
        by_column = self.shape == "columns"
        members = _members(_objects(self.body, self.shape)[0 if by_column else row])
        found = (_ANY.decode(raw) for key, raw in members.items() if name_key(key) == name_key(name))
        return (cell_text(next(found)[row] if by_column else next(found, None)) or "").removesuffix(EXACT)

    def first_keys(self) -> list[str]:
        """As they are written, found without decoding any cell."""
        try:
            return list(_members(_objects(self.body, self.shape)[0], None if self.shape == "columns" else 0))
        except (*_FAULTS, IndexError):
            return []

    @cached_property
    def decoded(self) -> ArrowTable:
        body, limits = as_utf8(bytes(self.body)), self.limits
        table = read_lines(body, 1, limits) if self.shape == "lines" else self._from_document(body)
        if not table.rows:
            raise no_rows()
        table.check_cells()
        return table

    def _from_document(self, body: bytes) -> ArrowTable:
        content = _decode(body, self.limits)
        kinds = set(map(type, content.values())) if self.shape == "record" else None
        if kinds == {dict}:
            raise _not_records()
        objects = content if self.shape == "records" else [content]
        if self.shape == "columns" or kinds == {list}:
            table = from_columns(content, self.limits)
        else:
            table = from_records(objects, self.limits)
        check_keys(body, self.shape, sum(map(len, objects)))
        return table


def open_json(body: bytes, limits: Limits) -> Table:
    if _ARRAY.match(body):
        return JsonTable(body, "records", limits)
    if body.rfind(b"{") == 0 and b"[" not in body:  # nothing is nested
        return JsonTable(body, "record", limits)
    if key := _ROWS_FIRST.match(body):  # if they are also last, no pass is spent on looking for options
        end = body.find(b"}" if key["columns"] else b"]") + 1
        if _LAST_BRACE.match(body, end):
            shape: Shape = "columns" if key["columns"] else "records"
            return JsonTable(memoryview(body)[key.end() : end], shape, limits)
    try:
        keys = _members(body)
    except _FAULTS as fault:
        raise _invalid(fault, body, limits) from None
    if "data" in keys and not keys.keys().isdisjoint(("schema", "columns")):
        raise _not_records()
    given = [key for key in ("rows", "columns", "X") if key in keys and memoryview(keys[key])[0] in b"[{"]
    if not given:
        by_column = keys and all(memoryview(value)[0] in b"[" for value in keys.values())
        return JsonTable(body, "columns" if by_column else "record", limits)
    if len(given) > 1:
        raise InvalidInput("not_a_table", f"Give only one of {' and '.join(given)}.")
    rows = keys.pop(given[0])
    if given == ["X"]:
        y = _decode(keys.pop("y", b"null"), limits)
        table = from_xy(_decode(rows, limits), y, limits)
    elif given == ["columns"]:
        table = JsonTable(rows, "columns", limits)
    else:
        table = JsonTable(rows, "records" if memoryview(rows)[0] in b"[" else "record", limits)
    table.options = {key: _decode(value, limits) for key, value in keys.items()}
    check_depth(list(table.options.values()), limits)
    for name, option in table.options.items():
        if isinstance(option, dict):
            _members(keys[name])
    return table


def check_keys(body: Body, shape: Shape, decoded: int) -> None:
    """Refuse a key written twice in one object, of which a decoder keeps the last. It gave `decoded` keys.

    Each key has a colon, after its quote or a space. So the objects are opened only if there are more such.
    """
    if len(body) < 2048 and bytes(body).count(b":") == decoded:
        return
    codes = np.frombuffer(body, np.uint8)
    colons = codes[1:] == ord(":")
    if np.count_nonzero(colons) > decoded and np.count_nonzero(colons & (codes[:-1] <= ord('"'))) > decoded:
        for row, written in enumerate(_objects(body, shape)):
            _members(written, None if shape == "columns" else row)


def _objects(body: Body, shape: Shape) -> list[msgspec.Raw]:
    return _RAW_ARRAY.decode(body) if shape == "records" else _RAW.decode_lines(body)


def _members(body: Body, row: int | None = None) -> dict[str, msgspec.Raw]:
    written = _MEMBERS.decode(body)
    if len(members := {key.name: value for key, value in written.items()}) < len(written):
        ((name, _),) = Counter(key.name for key in written).most_common(1)
        raise given_twice(name, row)
    return members


def is_json_lines(head: bytes) -> bool:
    """In one JSON value, no object can follow another without a comma."""
    end = head.find(b"\n" if b"\n" in head else b"\r", head.find(b"}") + 1)
    closed = end > 0 and head[max(end - 80, 0) : end].rstrip().endswith(b"}")
    return closed and bool(_SECOND_LINE.match(head, end))


def read_lines(chunk: bytes, first_line: int, limits: Limits) -> ArrowTable:
    """A run of whole lines of a JSON Lines file."""
    try:
        records = _ANY.decode_lines(chunk)
    except _FAULTS as fault:
        raise _invalid(fault, chunk, limits, first_line) from None
    table = from_records(records, limits)
    lines, rows = list[int](), table.rows

    def line_of(row: int) -> int | None:
        if not lines:
            lines.extend(n for n, line in enumerate(chunk.splitlines(), first_line) if line.strip())
        return lines[row] if len(lines) == rows else None

    try:
        check_keys(chunk, "lines", sum(map(len, records)))
    except InvalidInput as twice:  # its row counts from the start of the chunk
        raise given_twice(str(twice.column), line=line_of(twice.row or 0)) from None
    table.lines, table.sparse = line_of, True
    return table


def _not_records() -> InvalidInput:
    return InvalidInput("not_a_table", 'Send an array of records, as to_json(orient="records") writes.')


def _decode(body: Body, limits: Limits) -> Any:
    try:
        return _ANY.decode(body)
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
    hint = f" {LOST_LINE_ENDS}" if body[at - 2 : at] == b"}{" else ""
    return InvalidInput("invalid_json", f"Line {line}: the JSON is not valid near {near!r}.{hint}", line=line)


def _path_to_infinity(body: bytes) -> list[int | str] | None:
    """Where NaN, Infinity or 1e999 stands. Python's own parser takes them, and so can find them."""

    def search(value: Any) -> list[int | str] | None:
        if not isinstance(value, list | dict):
            return [] if value in (math.inf, -math.inf) else None
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return next(([key, *path] for key, item in items if (path := search(item)) is not None), None)

    try:
        return search(json.loads(body, parse_constant=lambda _: math.inf)) if len(body) < 1 << 23 else None
    except ValueError, RecursionError:
        return None
