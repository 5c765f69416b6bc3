"""A file's bytes: unzipped, within the limits, and as UTF-8."""

import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.settings import Limits

LOST_LINE_ENDS = "curl -d strips a file's line ends: send it with --data-binary."


@dataclass(frozen=True)
class File:
    """Bytes in memory or on disk, which may be gzipped."""

    content: bytes | Path
    limits: Limits

    def open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @property
    def zipped(self) -> bool:
        with self.open() as raw:
            return raw.read(2) == b"\x1f\x8b"

    def blocks(self, size: int, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """The unzipped bytes from `start` to `stop`."""
        zipped = self.zipped
        with self.open() as raw, gzip.GzipFile(fileobj=raw) if zipped else raw as stream:
            try:
                stream.seek(start)
                while block := stream.read(size if stop is None else min(size, stop - start)):
                    start += len(block)
                    if zipped:
                        check_unzipped(start, self.limits)
                    yield block
            except (gzip.BadGzipFile, zlib.error, EOFError) as fault:
                raise InvalidInput("invalid_file", f"The gzip file is damaged: {fault}.") from None

    def document(self) -> bytes:
        """All the unzipped bytes, for a format that cannot be read in batches."""
        if not self.zipped:
            check_document(self.size, self.limits)
            return self.content if isinstance(self.content, bytes) else self.content.read_bytes()
        size = 0
        for block in self.blocks(1 << 22):  # counted first, so that a bomb is never held
            check_document(size := size + len(block), self.limits)
        return next(self.blocks(size), b"")


def check_unzipped(size: int, limits: Limits) -> None:
    if size > (limit := limits.max_unzipped_bytes):
        detail = f"Unzipped, the file is past the limit of {limit:,} bytes (max_unzipped_bytes)."
        raise TooLarge("too_large", detail)


def check_document(size: int, limits: Limits) -> None:
    if size > (limit := limits.max_document_bytes):
        raise TooLarge(
            "too_large",
            f"This format is read whole, so its limit is {limit:,} bytes (max_document_bytes). "
            "CSV and JSON Lines in UTF-8, Parquet and Arrow are read in batches.",
        )


def arrow_reader(data: bytes) -> pa.BufferReader:
    """Over a copy: an Arrow thread that lets go of Python's bytes while Python exits aborts the process."""
    copy = pa.allocate_buffer(len(data))
    memoryview(copy).cast("B")[:] = data
    return pa.BufferReader(copy)


def as_utf8(data: bytes) -> bytes:
    from charset_normalizer import from_bytes

    # With so small a sample to judge by, the first of these that decodes every byte wins.
    candidates = ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(data, steps=1, chunk_size=1, cp_isolation=candidates, preemptive_behaviour=False).best()
    if text is None:
        detail = "This is not Parquet, Arrow or an xlsx workbook, nor text in UTF-8, UTF-16 or Windows-1252."
        raise InvalidInput("unknown_format", detail)
    return str(text).encode()
