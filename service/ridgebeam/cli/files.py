"""A command's input and output, either of which may be a pipe."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from typer import BadParameter


@contextmanager
def readable(file: Path | None) -> Iterator[Path]:
    """A file that can be read twice: standard input and other pipes are copied to one."""
    if file is None and sys.stdin.isatty():
        raise BadParameter("Name a file, or pipe a table in.")
    if file and file.is_file():
        yield file
        return
    opened = file.open("rb") if file and str(file) != "-" else nullcontext(sys.stdin.buffer)
    with opened as pipe, tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name)


@contextmanager
def writable(file: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that is not touched until all its new content is ready."""
    if file is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with file.open("wb") as destination:
            shutil.copyfileobj(spool, destination)
