"""From anything that holds rows to a Table. A file's format is told from its content."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ridgebeam.errors import InvalidInput
from ridgebeam.schemas.options import ReadOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.batches import Source, open_sources
from ridgebeam.tables.formats.arrow import IPC_FILE, IPC_STREAM, PARQUET, Columnar
from ridgebeam.tables.formats.json import STARTS_JSON, JsonTable, is_json_lines, open_json
from ridgebeam.tables.formats.lines import Lines
from ridgebeam.tables.formats.memory import (
    from_columns,
    from_frame,
    from_records,
    from_xy,
    is_column,
    is_frame,
)
from ridgebeam.tables.formats.streams import File, as_utf8
from ridgebeam.tables.formats.totals import without_totals
from ridgebeam.tables.formats.workbook import read_workbook
from ridgebeam.tables.table import NO_OPTIONS, ArrowTable, Table, no_rows

_READ_OPTIONS = frozenset(ReadOptions.model_fields)
_HEAD_BYTES = 1 << 20
_STARTS_OBJECT = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*\{")
_ZIP = b"PK\x03\x04"
_UTF16 = (b"\xff\xfe", b"\xfe\xff")


def open_table(
    source: Any, options: Mapping[str, Any], limits: Limits, content_type: str | None = None
) -> Table:
    """`source` is bytes, a path, a list of paths, a frame, records, a record, columns, (X, y) or an array."""
    reading = _reading(options)
    files: list[File] = []
    if type(source) is bytes and source.startswith((b"{", b"[{")) and _is_small(source, limits):
        # One row has no time to spare, and JSON Lines in one piece can be decoded typed.
        lines = source[:1] == b"{" and is_json_lines(source)
        table = JsonTable(source, "lines", limits) if lines else open_json(source, limits)
    elif files := _files(source, limits):
        table = _open_files(files, reading, limits, content_type)
    else:
        table = _open_object(source, limits)
    table.reading = _reading({**options, **table.options}) if table.options else reading
    if table.reading.sheet is not None and not (files and reading.sheet):
        raise _no_workbook()
    if table.held and not isinstance(table, JsonTable):
        if not table.rows:
            raise no_rows()
        if isinstance(table, ArrowTable):
            table.check_cells()
    return table


def envelope_options(source: bytes | Path, limits: Limits) -> dict[str, Any]:
    """The keys beside a JSON body's rows, found without reading any table."""
    file = File(source, limits)
    head = next(file.blocks(_HEAD_BYTES), b"")
    if not _STARTS_OBJECT.match(head) or is_json_lines(head):
        return {}
    return open_json(as_utf8(file.document()), limits).options


def _is_small(body: bytes, limits: Limits) -> bool:
    return len(body) <= limits.max_document_bytes and len(body) <= limits.max_held_cells


def _files(source: Any, limits: Limits) -> list[File]:
    if isinstance(source, bytes | bytearray | memoryview):
        return [File(bytes(source), limits)]
    paths = source if isinstance(source, list) else [source]
    return [File(path, limits) for path in paths] if paths and isinstance(paths[0], Path) else []


def _reading(options: Mapping[str, Any]) -> ReadOptions:
    if _READ_OPTIONS.isdisjoint(options):
        return NO_OPTIONS
    return ReadOptions.parse({key: options[key] for key in _READ_OPTIONS.intersection(options)})


def _open_object(source: Any, limits: Limits) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, tuple) and len(source) == 2 and not isinstance(source[0], Mapping):
        return from_xy(source[0], source[1], limits)
    if isinstance(source, Mapping):
        if source and all(map(is_column, source.values())):
            return from_columns(source, limits)
        with suppress(TypeError, ValueError, RecursionError):  # one record is read soonest as JSON
            if msgspec.json.decode(body := msgspec.json.encode(source)) == source:
                return JsonTable(body, "record", limits)
        return from_records([source], limits)
    if is_frame(source):
        return from_frame(source, limits)
    if hasattr(source, "iloc") and source.index.inferred_type == "string":  # one row of a pandas frame
        return from_records([source.to_dict()], limits)
    if getattr(getattr(source, "dtype", None), "names", None):
        return from_columns({name: source[name] for name in source.dtype.names}, limits)
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        return from_records(source, limits)
    if is_column(source):
        return from_xy(source, None, limits)
    raise InvalidInput("not_a_table", f"A {type(source).__name__} is not a table, a path or an array.")


@dataclass(frozen=True)
class _Document:
    """A file that is read whole, as a source among others."""

    file: File
    sheet: str | None
    has_foot = False

    def open(self) -> Table:
        data = self.file.document()
        if data.startswith(_ZIP):
            return without_totals(read_workbook(data, self.sheet, self.file.limits))
        return open_json(as_utf8(data), self.file.limits)

    def cells(self) -> int:
        return 0

    def pieces(self) -> Iterator[ArrowTable]:
        table = self.open()
        yield table if isinstance(table, ArrowTable) else ArrowTable(table.names, table.columns, table.limits)

    def split(self) -> list[_Document]:
        return [self]


def _open_files(files: list[File], reading: ReadOptions, limits: Limits, content_type: str | None) -> Table:
    sources = [_source(file, reading.sheet, content_type) for file in files]
    if len(sources) == 1 and isinstance(sources[0], _Document):
        return sources[0].open()
    return open_sources(sources, limits)


def _source(file: File, sheet: str | None, content_type: str | None) -> Source:
    head = next(file.blocks(_HEAD_BYTES), b"")
    if head.startswith(_ZIP):
        return _Document(file, sheet)
    if sheet is not None:
        raise _no_workbook()
    for magic in PARQUET, IPC_FILE, IPC_STREAM:
        if head.startswith(magic) and b"\0" in head[:64]:
            return Columnar(File(file.document(), file.limits) if file.zipped else file, magic)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidInput("unknown_format", "This is an old or locked Excel file. Save it as xlsx or CSV.")
    if head.startswith(_UTF16):  # cannot be cut at a byte
        return _source(File(as_utf8(file.document()), file.limits), sheet, content_type)
    head = head.removeprefix(b"\xef\xbb\xbf")
    if not head or head.isspace():
        raise InvalidInput("empty_body", "There is no table: the body or file is empty.")
    if _STARTS_OBJECT.match(head) and is_json_lines(head):
        return Lines(file, None)
    if STARTS_JSON.match(head) or ("json" in (content_type or "") and b"\n" not in head.strip()):
        return _Document(file, None)
    return Lines.delimited(file)


def _no_workbook() -> InvalidInput:
    return InvalidInput("conflicting_options", "The option `sheet` applies only to an xlsx workbook.")
