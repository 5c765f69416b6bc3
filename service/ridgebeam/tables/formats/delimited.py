"""CSV and its kin, separated by commas, semicolons, tabs or bars. Every cell is read as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ridgebeam.errors import InvalidInput
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.text import Cells
from ridgebeam.tables.formats.layout import SAMPLE_ROWS, find_header, header_end, without_empty_rows
from ridgebeam.tables.formats.streams import LOST_LINE_ENDS, arrow_reader
from ridgebeam.tables.formats.totals import TOTAL
from ridgebeam.tables.table import ArrowTable, check_columns, check_grid, tidy_names

SEPARATORS = "\t;|,"  # in order of trust: a comma is often part of a cell

_FEW_BYTES = 2048
_SPACED_NAMES = re.compile(rb'"[^"\r\n]*"(?: "[^"\r\n]*")+\r?\n')  # as R's write.table has them

csv.field_size_limit(2**31 - 1)  # max_cell_length is the limit that counts


@dataclass(frozen=True)
class Delimited:
    """A file's layout, as its first rows show it."""

    separator: str
    header_line: int  # where the header ends
    width: int
    kept: list[int]  # the columns that have a name or any cells
    names: list[str]

    @classmethod
    def find(cls, head: bytes, limits: Limits) -> Delimited:
        if head.count(b"\0", 0, 4096) > len(head[:4096]) // 4:
            detail = "This is not CSV, JSON, Parquet, Arrow or an xlsx workbook. Text is best saved as UTF-8."
            raise InvalidInput("unknown_format", detail)
        marks = [mark for mark in SEPARATORS if mark.encode() in head] or [","]
        marks = [" "] if _SPACED_NAMES.match(head) else marks
        samples = {mark: dict(islice(_rows(head, mark), SAMPLE_ROWS)) for mark in marks}
        separator = max(marks, key=lambda mark: _regularity(samples[mark].values()))
        lines, rows = list(samples[separator]), list(samples[separator].values())
        if len(rows) == 1 and not head.endswith((b"\n", b"\r")):
            raise InvalidInput("no_rows", f"The table is one line, so it has no rows. {LOST_LINE_ENDS}")
        if _has_row_names(head, rows, separator):
            rows[0].insert(0, "")
        check_columns(max(map(len, rows), default=0), limits)
        at = find_header(rows)
        end = header_end(rows, at)
        header, below = rows[at], rows[end + 1 :]
        kept = [
            place
            for place, name in enumerate(header)
            if name.strip() or any(row[place].strip() for row in below if place < len(row))
        ]
        names = tidy_names([header[place] for place in kept], limits, lines[at])
        widths = Counter(len(row) for row in below if len(row) >= len(header))
        last_line = lines[end] + len(re.findall(r"\r\n?|\n", ",".join(rows[end])))
        width = max(widths, key=widths.__getitem__, default=len(header))
        return cls(separator, last_line, width, kept, names)

    def read(self, chunk: bytes, numbers: range, limits: Limits) -> ArrowTable:
        """A run of whole rows. `numbers` are those of the lines that end in it."""
        first_line = numbers.start
        if first_line <= self.header_line:
            ends = list(islice(re.finditer(rb"\r\n?|\n|\Z", chunk), self.header_line - first_line + 1))
            chunk, first_line = chunk[ends[-1].end() :], self.header_line + 1
        if (start := open_quote(chunk, self.separator)) is not None:
            line = first_line + len(chunk[: start + 1].splitlines()) - 1
            detail = f"Line {line}: a quote is opened and never closed."
            raise InvalidInput("unclosed_quote", detail, line=line)
        short: list[int] = []
        columns = self._split(chunk, first_line, short, limits)
        lines: list[int] = []

        def line_of(row: int) -> int | None:
            if not lines:
                filled = (n for n, cells in _rows(chunk, self.separator) if "".join(cells).strip())
                lines.extend(first_line - 1 + n for n in filled)
            return lines[row] if row < len(lines) else None

        table = ArrowTable(self.names, columns, limits, line_of)
        table.separator = self.separator
        if table.rows == numbers.stop - first_line and chunk.endswith(b"\n"):  # so the chunk is not kept
            table.lines = lambda row: first_line + row
        if short:
            message = f"Rows with too few cells, first on line {short[0]}, are missing their last ones."
            table.warnings.append({"code": "short_rows", "message": message, "count": len(short)})
        return table

    def _split(self, chunk: bytes, first_line: int, short: list[int], limits: Limits) -> list[Cells]:
        """Arrow is far the quicker on many rows, but slow to start, and takes only rows of one width."""
        if len(chunk) > _FEW_BYTES:
            if columns := self._split_even(chunk):
                return columns
            end = last_row_end(chunk[:-_FEW_BYTES], self.separator)  # most odd rows are notes at the foot
            if columns := self._split_even(above := chunk[:end]):
                foot = self._split_ragged(chunk[end:], first_line + count_lines(above), short, limits)
                return [pa.chunked_array([*a.chunks, b]) for a, b in zip(columns, foot, strict=True)]
        return self._split_ragged(chunk, first_line, short, limits)

    def _split_even(self, chunk: bytes) -> list[Cells] | None:
        names = list(map(str, range(self.width)))
        if re.search(b'%s +"' % re.escape(self.separator.encode()), chunk[:65_536]):
            return None
        try:
            table = arrow_csv.read_csv(
                arrow_reader(chunk),
                arrow_csv.ReadOptions(
                    column_names=names,
                    use_threads=len(chunk) > 1 << 21,
                    block_size=max(1 << 21, 2048 * self.width),
                ),
                arrow_csv.ParseOptions(delimiter=self.separator, newlines_in_values=b'"' in chunk),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = table.columns
        if any(columns[place].null_count < len(table) for place in set(range(self.width)) - set(self.kept)):
            return None
        return without_empty_rows([columns[place] for place in self.kept])

    def _split_ragged(self, chunk: bytes, first_line: int, short: list[int], limits: Limits) -> list[Cells]:
        rows, needed = list[list[str]](), self.kept[-1] + 1
        unnamed = sorted(set(range(needed)) - set(self.kept))
        for number, row in _rows(chunk, self.separator):
            if not "".join(row).strip():
                continue
            line = first_line - 1 + number
            if len(row) < needed:
                check_grid(len(rows), needed, limits)
                is_note = len(row) == 1 and " " in row[0]
                short += [line] * (not is_note and not TOTAL.fullmatch(row[0].strip(": ")))
                row += [""] * (needed - len(row))
            if "".join(row[needed:] + [row[place] for place in unnamed]).strip():
                detail = (
                    f"Line {line} has more cells than the header has names ({len(self.kept)}). "
                    f"A cell that holds {self.separator!r} must be in double quotes, "
                    "and a column of row names needs a name too."
                )
                raise InvalidInput("too_many_cells", detail, line=line)
            rows.append(row)
        return [pa.array([row[place] or None for row in rows], pa.string()) for place in self.kept]


def _has_row_names(head: bytes, rows: list[list[str]], separator: str) -> bool:
    """R starts each row with a name in quotes, which the header lacks. It puts no number in quotes."""
    if {len(row) for row in rows[1:] if row} != {len(rows[0]) + 1} or not head.startswith(b'"'):
        return False
    names = [row[0] for row in rows[1:] if row]
    first_row = b"".join(head.splitlines()[1:2])
    like_r = first_row.startswith(b'"') and re.search(rb'%s[^"]' % re.escape(separator.encode()), first_row)
    worded = len(names) > 2 and separator != ","  # "Ely",1,200 may be a town and its price
    different = len(set(names)) == len(names) and (worded or "".join(names).isdigit())
    return bool(like_r and different and any(row[-1] for row in rows[1:] if row))


def open_quote(chunk: bytes, separator: str) -> int | None:
    """Where a quoted cell starts that the chunk does not close. A quote inside a cell, as in 5", is text."""
    if b'"' not in chunk or np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord('"')) % 2 == 0:
        return None
    starts = rb"[^\r\n%s]" % re.escape(separator.encode())
    closed = re.match(rb'(?:[^"]++|(?<=%s)"|"(?:[^"]++|"")*+")*+' % starts, chunk)
    return closed.end() if closed and closed.end() < len(chunk) else None


def last_row_end(chunk: bytes, separators: str) -> int:
    """With no separators, as in JSON Lines, a quote cannot hide a line's end."""
    end = len(chunk)
    while end and (end := max(chunk.rfind(b"\n", 0, end), chunk.rfind(b"\r", 0, end - 1)) + 1):
        if not separators or b'"' not in chunk or (quote := open_quote(chunk[:end], separators)) is None:
            break
        end = quote
    return end


def count_lines(chunk: bytes) -> int:
    end = ord("\r" if chunk.endswith(b"\r") else "\n")
    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == end))


def _rows(chunk: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line that it starts on."""
    text = io.TextIOWrapper(io.BytesIO(chunk), "utf-8", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    line = 1
    for row in reader:
        yield line, row
        line = reader.line_num + 1


def _regularity(rows: Iterable[list[str]]) -> int:
    """How many rows a separator splits at all, plus how many of them into the same number of cells."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.total() + max(widths.values(), default=0)
