"""Parquet and Arrow IPC."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.tables.cells.text import joined
from ridgebeam.tables.formats.memory import plain
from ridgebeam.tables.formats.streams import File, arrow_reader, check_unzipped
from ridgebeam.tables.table import ArrowTable, check_rows, tidy_names

PARQUET, IPC_FILE, IPC_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"

_ZSTD_FRAME, _LZ4_FRAME = 0xFD2FB528, 0x184D2204
_NO_THREADS = pa.ipc.IpcReadOptions(use_threads=False)  # so the body needs no copy: see arrow_reader
_BATCH_CELLS = 1 << 21
_BATCH_BYTES = 1 << 30


@dataclass(frozen=True)
class Columnar:
    file: File
    magic: bytes
    groups: range | None = None  # of a Parquet file's row groups
    has_foot = False

    def cells(self) -> int:
        with self._opened() as source:
            if self.magic != PARQUET:
                _check_compressed(self.file)
                return 0
            metadata = self._parquet(source).metadata
        return int(metadata.num_rows * metadata.num_columns)

    def pieces(self) -> Iterator[ArrowTable]:
        limits = self.file.limits
        with self._opened() as source:
            for batch in self._batches(source):
                check_rows(batch.num_rows, limits)
                batch.validate(full=True)
                step = self._batch_rows(batch.num_columns)
                for start in range(0, batch.num_rows if batch.num_columns else 0, step):
                    columns = batch.slice(start, step).columns
                    if sum(map(_expanded_bytes, columns)) > _BATCH_BYTES:
                        raise MemoryError
                    yield ArrowTable(batch.schema.names, list(map(plain, columns)), limits)

    def split(self) -> list[Columnar]:
        if self.magic != PARQUET or self.groups or isinstance(self.file.content, bytes):
            return [self]
        with self._opened() as source:
            count = self._parquet(source).num_row_groups
        step = max(count * 2 * self._batch_rows(1) // max(self.cells(), 1), 1)
        return [replace(self, groups=range(count)[start : start + step]) for start in range(0, count, step)]

    def _batch_rows(self, columns: int) -> int:
        return max(min(_BATCH_CELLS, self.file.limits.max_held_cells) // max(columns, 1), 1)

    def _batches(self, source: Any) -> Iterator[pa.RecordBatch]:
        if self.magic == IPC_STREAM:
            yield from pa.ipc.open_stream(source, options=_NO_THREADS)
        elif self.magic == IPC_FILE:
            reader = pa.ipc.open_file(source, options=_NO_THREADS)
            yield from map(reader.get_batch, range(reader.num_record_batches))
        else:
            metadata = self._parquet(source).metadata
            schema = metadata.schema
            tidy_names(schema.to_arrow_schema().names, self.file.limits)
            parquet = self._parquet(
                source,
                read_dictionary=_dictionary_columns(metadata),
                buffer_size=1 << 16,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's 9999-12-31 wraps round to 1816
            )
            yield from parquet.iter_batches(self._batch_rows(len(schema)), self.groups)

    def _parquet(self, source: Any, **options: Any) -> Any:
        from pyarrow.parquet import ParquetFile

        parquet, limits = ParquetFile(source, **options), self.file.limits
        check_rows(parquet.metadata.num_rows, limits)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        check_unzipped(sum(group.total_byte_size for group in groups), limits)
        return parquet

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        content = self.file.content
        try:
            in_memory = arrow_reader if self.magic == PARQUET else pa.BufferReader
            with in_memory(content) if isinstance(content, bytes) else pa.OSFile(str(content)) as source:
                yield source
        except MemoryError:
            raise TooLarge("too_large", "A batch of rows unpacks to more than can be held.") from None
        except (pa.ArrowException, OSError, ValueError, OverflowError) as fault:
            kind = "Parquet" if self.magic == PARQUET else "Arrow"
            raise InvalidInput("invalid_file", f"The {kind} file is damaged: {str(fault)[:200]}") from None


def _dictionary_columns(metadata: Any) -> list[str]:
    """The text columns, less those in a delta encoding, which pyarrow cannot read as a dictionary."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    return [
        column.path
        for place, column in enumerate(metadata.schema)
        if column.physical_type == "BYTE_ARRAY"
        and not any("DELTA" in name for group in groups for name in group.column(place).encodings)
    ]


def _check_compressed(file: File) -> None:
    """Arrow unpacks a batch at once, whatever its size. Each packed buffer is its full size, then a frame."""
    total = 0
    for block in file.blocks(1 << 23):
        words = np.frombuffer(block, np.int64, len(block) // 8)
        marks = words[1:].view(np.uint32)[::2]
        sizes = words[:-1][(marks == _ZSTD_FRAME) | (marks == _LZ4_FRAME)]
        size = int(sizes[(sizes > 0) & (sizes < 1 << 44)].sum())
        check_unzipped(total := total + size, file.limits)
        if size > _BATCH_BYTES:
            raise MemoryError


def _expanded_bytes(cells: Any) -> int:
    """A dictionary can repeat one long cell a million times in a few bytes."""
    if not pa.types.is_dictionary(cells.type) or cells.dictionary.nbytes * len(cells) < _BATCH_BYTES // 64:
        return 0
    lengths = pc.binary_length(plain(cells.dictionary).cast(pa.large_binary()))
    return int(pc.sum(lengths.take(joined(cells).indices)).as_py() or 0)
