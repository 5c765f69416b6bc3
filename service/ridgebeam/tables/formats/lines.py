"""Files of lines, CSV or JSON Lines, cut between rows into chunks that are read apart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ridgebeam.errors import TooLarge
from ridgebeam.tables.formats.delimited import SEPARATORS, Delimited, count_lines, last_row_end
from ridgebeam.tables.formats.json import read_lines
from ridgebeam.tables.formats.streams import File, as_utf8
from ridgebeam.tables.table import ArrowTable

_CHUNK_BYTES = 1 << 23
_CHUNKS_IN_A_PARTITION = 4
_LONGEST_ROW = 1 << 25


@dataclass(frozen=True)
class Lines:
    file: File
    layout: Delimited | None  # None for JSON Lines
    start: int = 0
    stop: int | None = None
    first_line: int = 1

    @classmethod
    def delimited(cls, file: File) -> Lines:
        head = next(_chunks(file.blocks(1 << 18), SEPARATORS))
        return cls(file, Delimited.find(as_utf8(head), file.limits))

    @property
    def has_foot(self) -> bool:
        return self.layout is not None and self.stop is None

    def cells(self) -> int:
        """A low guess at the number of cells, from the start of the file."""
        head = next(self.file.blocks(1 << 18))
        width = self.layout.width if self.layout else 1
        return int(0.85 * width * count_lines(head) * self.file.size / len(head))

    def pieces(self) -> Iterator[ArrowTable]:
        for chunk, lines in self._numbered():
            if self.layout:
                yield self.layout.read(as_utf8(chunk), lines, self.file.limits)
            else:
                yield read_lines(as_utf8(chunk), lines.start, self.file.limits)

    def split(self) -> list[Lines]:
        if self.stop is not None or self.file.zipped or isinstance(self.file.content, bytes):
            return [self]
        starts, offset = [], self.start
        for number, (chunk, lines) in enumerate(self._numbered()):
            if number % _CHUNKS_IN_A_PARTITION == 0:
                starts.append((offset, lines.start))
            offset += len(chunk)
        stops = [start for start, _ in starts[1:]]
        return [
            replace(self, start=start, stop=stop, first_line=line)
            for (start, line), stop in zip(starts, [*stops, None], strict=True)
        ]

    def _numbered(self) -> Iterator[tuple[bytes, range]]:
        size = min(_CHUNK_BYTES, max(self.file.limits.max_held_cells, 4096))
        blocks = self.file.blocks(size if self.layout else size // 2, self.start, self.stop)
        line = self.first_line
        for chunk in _chunks(blocks, self.layout.separator if self.layout else ""):
            yield chunk, range(line, line := line + count_lines(chunk))


def _chunks(blocks: Iterator[bytes], separators: str) -> Iterator[bytes]:
    """Runs of whole rows. The last takes in what is left, so that a foot is never alone."""
    parts = [next(blocks, b"")]
    size, enough = len(parts[0]), 1
    for block in blocks:
        if len(block) == size and len(parts) >= enough:
            chunk = b"".join(parts)
            if end := last_row_end(chunk, separators):
                yield chunk[:end]
                parts, enough = [chunk[end:]], 1
            elif len(chunk) >= _LONGEST_ROW:
                detail = f"A row is longer than {_LONGEST_ROW:,} bytes, or a quote in it is never closed."
                raise TooLarge("row_too_long", detail)
            else:
                enough = 2 * len(parts)
        parts.append(block)
    yield b"".join(parts)
