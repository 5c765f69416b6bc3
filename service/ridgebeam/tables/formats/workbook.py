"""Excel workbooks (xlsx)."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import pyarrow as pa

from ridgebeam.errors import InvalidInput
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.text import EXACT, Cells, cell_text, from_objects
from ridgebeam.tables.formats.layout import SAMPLE_ROWS, find_header, header_end
from ridgebeam.tables.formats.streams import check_document, check_unzipped
from ridgebeam.tables.table import ArrowTable, check_grid, name_key, no_rows, quoted, suggestion, tidy_names

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,4})(\d{1,9})"(?!(?: [st]="\w+")* ?/>)')


def read_workbook(data: bytes, sheet: str | None, limits: Limits) -> ArrowTable:
    import python_calamine as calamine

    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    try:
        _check_size(data, limits)
        book = calamine.load_workbook(io.BytesIO(data))
        names = [meta.name for meta in book.sheets_metadata if (meta.typ, meta.visible) == shown]
        if sheet is not None:
            detail = f"The workbook has no sheet {quoted(sheet)}.{suggestion(names, sheet)}"
            if not (names := [name for name in book.sheet_names if name_key(name) == name_key(sheet)]):
                raise InvalidInput("unknown_sheet", detail)
        sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
        sheets = [found for found in sheets if found.height > 1]
        sheets = [found for found in sheets if found.width > 1] or sheets  # one column is a page of notes
        if len(sheets) > 1:
            choices = " or ".join(f"sheet={found.name}" for found in sheets[:20])
            raise InvalidInput("ambiguous_sheet", f"The workbook has several tables. Pick one: {choices}")
        if not sheets:
            raise no_rows()
        return _read_sheet(sheets[0], limits)
    except (calamine.CalamineError, *_ZIP_FAULTS) as fault:
        detail = f"This is not a readable xlsx workbook: {str(fault)[:200]}"
        raise InvalidInput("invalid_file", detail) from None


def _check_size(data: bytes, limits: Limits) -> None:
    """The library builds the whole rectangle around a sheet's cells, however few they are."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_unzipped(size, limits)
        check_document(size, limits)
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError("it is another kind of zip file. Unzip it, or use gzip.")
        for member in archive.infolist():
            rows = columns = 0
            with archive.open(member) as part:  # reading it also proves that the stated size is true
                while block := part.read(1 << 22):
                    places = _FILLED_CELL.findall(block)
                    rows = max([rows, *map(int, {row for _, row in places})])
                    columns = max([columns, *map(_column_number, {letters for letters, _ in places})])
                    check_grid(rows, columns, limits)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _read_sheet(sheet: Any, limits: Limits) -> ArrowTable:
    merged = sheet.merged_cell_ranges
    repeated = sum(last - first for (first, _), (last, _) in merged)
    check_grid(sheet.height + repeated // sheet.width, sheet.width, limits)
    grid, (top, left) = sheet.to_python(empty_as_none=True), sheet.start
    sample = [[(cell_text(cell) or "").removesuffix(EXACT) for cell in row] for row in grid[:SAMPLE_ROWS]]
    at = find_header(sample)
    lines = [
        number
        for number in range(header_end(sample, at) + 1, len(grid))
        if any(cell is not None and (type(cell) is not str or cell.strip()) for cell in grid[number])
    ]
    for (first, column), (last, _) in merged:  # a cell merged down holds for each of its rows
        if first - top > at and 0 <= column - left < sheet.width:
            for row in grid[first - top + 1 : last - top + 1]:
                row[column - left] = grid[first - top][column - left]
    names, columns = [], []
    for name, cells in zip(sample[at], zip(*(grid[number] for number in lines), strict=True), strict=False):
        if name.strip() or cells.count(None) < len(cells):
            names.append(name)
            columns.append(_typed(cells))
    names = tidy_names(names, limits, top + at + 1)
    return ArrowTable(names, columns, limits, lambda row: top + lines[row] + 1)


def _typed(cells: Sequence[Any]) -> Cells:
    """A workbook keeps every number as a float; an id of 7 should not come back as 7.0."""
    array = from_objects([cell.total_seconds() if type(cell) is timedelta else cell for cell in cells])
    with suppress(pa.ArrowInvalid):
        return array.cast(pa.int64()) if array.type == pa.float64() else array
    return array
