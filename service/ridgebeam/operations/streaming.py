"""Predictions as bytes. Those of a large table go through scratch files, so that memory stays flat and
a bad last row is still an error, not an answer that breaks off."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from itertools import chain
from typing import IO, Any

import msgspec

from ridgebeam.modeling.notices import merge_notices
from ridgebeam.modeling.prediction import Prediction
from ridgebeam.settings import MIB
from ridgebeam.tables.writing import write_batches

JSON = "application/json"
Spool = Callable[[], AbstractContextManager[IO[bytes]]]


class Written(msgspec.Struct):
    summary: dict[str, Any]  # model, version and warnings
    rows: int = 0
    chunks: Iterable[bytes] = ()  # a list, unless they are read from files


def write(batches: Iterable[Prediction], media_type: str, spool: Spool | None) -> Iterator[Written]:
    """Yields once, and then removes its files. With no `spool`, there is one batch and it stays in memory."""
    written = Written({})
    predictions = (_count(written, batch) for batch in batches)
    with ExitStack() as files:
        if media_type != JSON:
            chunks = write_batches((batch.columns() for batch in predictions), media_type)
            if spool:
                (file := files.enter_context(spool())).writelines(chunks)
            written.chunks = _read_back(file) if spool else list(chunks)
        elif spool:
            written.chunks = _json_in_files(written, predictions, lambda: files.enter_context(spool()))
        else:
            written.chunks = [msgspec.json.encode(batch.answer()) for batch in predictions]
        yield written


def _json_in_files(
    written: Written, predictions: Iterable[Prediction], new_file: Callable[[], IO[bytes]]
) -> Iterator[bytes]:
    """Each of the answer's lists grows in a file of its own."""
    lists: dict[str, IO[bytes]] = defaultdict(new_file)
    for batch in predictions:
        for name, items in batch.answer().items():
            if name not in written.summary and items is not None:
                file = lists[name]
                file.writelines([b"," if items and file.tell() else b"", msgspec.json.encode(items)[1:-1]])
    members = [chain([f',"{name}":['.encode()], _read_back(file), [b"]"]) for name, file in lists.items()]
    return chain([msgspec.json.encode(written.summary)[:-1]], *members, [b"}"])


def _count(written: Written, prediction: Prediction) -> Prediction:
    written.rows += len(prediction.values)
    warnings = merge_notices([*written.summary.get("warnings", ()), *prediction.warnings])
    written.summary = prediction.heading | {"warnings": warnings}
    return prediction


def _read_back(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, MIB), b"")
