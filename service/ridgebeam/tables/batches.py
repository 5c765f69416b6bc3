"""Tables that come from files: held whole if they are small, else read again in batches at each pass."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Protocol

import pyarrow as pa

from ridgebeam.errors import InvalidInput
from ridgebeam.settings import Limits
from ridgebeam.tables.cells.text import Cells, as_text, is_number
from ridgebeam.tables.formats.totals import without_totals
from ridgebeam.tables.table import ArrowTable, Table, check_rows, name_key, no_rows, quoted


class Source(Protocol):
    """A file, or a part of one. It holds no rows, and can be pickled."""

    @property
    def has_foot(self) -> bool: ...  # whether it may end in totals or notes
    def cells(self) -> int: ...  # at least about this many
    def pieces(self) -> Iterator[ArrowTable]: ...
    def split(self) -> Sequence[Source]: ...


class Batch(ArrowTable):
    """Some rows of a StreamedTable."""

    parent: StreamedTable
    first_row: int

    def whole(self) -> Table:
        return self.parent

    def locate(self, row: int) -> tuple[int, int | None]:
        return self.parent.rows_before() + self.first_row + row, super().locate(row)[1]


class StreamedTable(Table):
    """`sources[part]`, where the others are known so that an error can count the rows before its own."""

    held = False

    def __init__(self, sources: Sequence[Source], part: range, names: list[str], limits: Limits) -> None:
        super().__init__(limits)
        self._sources, self._part, self.names = sources, part, names
        self._rows_before: int | None = None
        self._partitions: list[Table] = []
        self._is_partition = False

    def rows_before(self) -> int:
        if self._rows_before is None:
            earlier = self._sources[: self._part.start]
            self._rows_before = sum(piece.rows for source in earlier for piece in _trimmed(source))
        return self._rows_before

    def partitions(self) -> list[Table]:
        if self._is_partition:
            return [self]
        if not self._partitions:
            sources = [part for source in self._sources for part in source.split()]
            for index in range(len(sources)):
                part = StreamedTable(sources, range(index, index + 1), self.names, self.limits)
                part.reading, part._is_partition = self.reading, True
                self._partitions.append(part)
        return list(self._partitions)

    def batches(self) -> Iterator[Table]:
        rows = 0
        for index in self._part:
            for piece in _trimmed(self._sources[index]):
                self.warnings += [warning for warning in piece.warnings if warning not in self.warnings]
                if not piece.rows:
                    continue
                check_rows(rows + piece.rows, self.limits)
                batch = Batch(self.names, _aligned(piece, self.names), self.limits, piece.lines)
                batch.parent, batch.first_row = self, rows
                batch.reading, batch.separator = self.reading, piece.separator
                batch.check_cells()
                yield batch
                rows += piece.rows


def open_sources(sources: Sequence[Source], limits: Limits) -> Table:
    """One table of the rows of all the sources."""
    large = sum(source.cells() for source in sources) > limits.max_held_cells
    tables, names, cells, size = list[ArrowTable](), list[str](), 0, 0
    for source in sources:
        pieces = []
        for piece in source.pieces():
            if not piece.rows:
                continue
            pieces.append(piece)
            names = names or piece.names
            cells += piece.rows * len(piece.names)
            size += sum(column.nbytes for column in piece.columns)
            check_rows(cells // len(names), limits)
            if large or cells > limits.max_held_cells or size > 32 * max(limits.max_held_cells, 1 << 16):
                pieces, tables = [], []
                if piece.sparse:  # a key may first appear on the last line
                    names = _all_names(piece for source in sources for piece in source.pieces())
                return StreamedTable(sources, range(len(sources)), names, limits)
        if pieces:
            tables.append(without_totals(_stacked(pieces)) if source.has_foot else _stacked(pieces))
    if not tables:
        raise no_rows()
    return _stacked(tables)


def _trimmed(source: Source) -> Iterator[ArrowTable]:
    last = None
    for piece in source.pieces():
        if piece.separator is None:
            yield piece
        elif piece.rows:
            if last:
                yield without_totals(last, has_foot=False)
            last = piece
    if last:
        yield without_totals(last, source.has_foot)


def _all_names(pieces: Iterable[ArrowTable]) -> list[str]:
    names: dict[str, str] = {}
    for piece in pieces:
        names |= {key: name for name in piece.names if (key := name_key(name)) not in names}
    return list(names.values())


def _aligned(piece: ArrowTable, names: list[str]) -> list[Cells]:
    """The piece's columns in the order of `names`."""
    places = {name_key(name): index for index, name in enumerate(piece.names)}
    keys = list(map(name_key, names))
    extra = [piece.names[places[key]] for key in places.keys() - set(keys)]
    lacking = [name for name, key in zip(names, keys, strict=True) if key not in places]
    if odd := sorted(extra) or ([] if piece.sparse else lacking):
        detail = f"The column {quoted(odd[0])} is in only some parts of the table. Give it in all."
        raise InvalidInput("different_columns", detail, column=odd[0])
    return [piece.column(places[key]) if key in places else pa.nulls(piece.rows, pa.string()) for key in keys]


def _stacked(pieces: list[ArrowTable]) -> ArrowTable:
    if len(pieces) == 1:
        return pieces[0]
    names = _all_names(pieces)
    starts = [0, *accumulate(piece.rows for piece in pieces)]
    lines = [piece.lines for piece in pieces]

    def line_of(row: int) -> int | None:
        at = bisect_right(starts, row) - 1
        return find(row - starts[at]) if (find := lines[at]) else None

    columns = zip(*(_aligned(piece, names) for piece in pieces), strict=True)
    table = ArrowTable(names, list(map(_chained, columns)), pieces[0].limits, line_of)
    table.separator, table.sparse = pieces[0].separator, pieces[0].sparse
    table.warnings = [warning for piece in pieces for warning in piece.warnings]
    return table


def _chained(parts: Sequence[Cells]) -> Cells:
    kinds = {part.type for part in parts if part.null_count < len(part)} or {pa.string()}
    if len(kinds) > 1 and not all(map(is_number, kinds)):
        return pa.chunked_array(list(map(as_text, parts)))
    kind = kinds.pop() if len(kinds) == 1 else pa.float64()
    parts = [pa.nulls(len(p), kind) if p.null_count == len(p) else p.cast(kind, safe=False) for p in parts]
    return pa.chunked_array([chunk for part in parts for chunk in getattr(part, "chunks", [part])], kind)
