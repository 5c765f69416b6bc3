"""Predictions as bytes. Those of a large table go through scratch files, so that memory stays flat and
a bad last row is still an error, not an answer that breaks off."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

import msgspec

from ridgebeam.modeling.notices import merge_notices
from ridgebeam.modeling.prediction import Prediction
from ridgebeam.settings import MIB
from ridgebeam.tables.writing import write_batches, write_table

JSON = "application/json"


class Written(msgspec.Struct):
    summary: dict[str, Any]  # model, version and warnings
    rows: int = 0
    chunks: Iterable[bytes] = ()


def write_at_once(written: Written, prediction: Prediction, media_type: str) -> None:
    _count(written, prediction)
    as_json = media_type == JSON
    written.chunks = [
        msgspec.json.encode(prediction.answer()) if as_json else write_table(prediction.columns(), media_type)
    ]


def write_in_batches(
    written: Written, batches: Iterable[Prediction], media_type: str, spool: Callable[[], IO[bytes]]
) -> None:
    predictions = (_count(written, batch) for batch in batches)
    if media_type != JSON:
        file = spool()
        file.writelines(write_batches((batch.columns() for batch in predictions), media_type))
        written.chunks = _read_back(file)
        return
    lists: dict[str, IO[bytes]] = defaultdict(spool)
    for batch in predictions:
        for name, items in batch.answer().items():
            if name not in written.summary and items is not None:
                file = lists[name]
                file.writelines([b"," if items and file.tell() else b"", msgspec.json.encode(items)[1:-1]])
    members = [chain([f',"{name}":['.encode()], _read_back(file), [b"]"]) for name, file in lists.items()]
    written.chunks = chain([msgspec.json.encode(written.summary)[:-1]], *members, [b"}"])


def _count(written: Written, prediction: Prediction) -> Prediction:
    written.rows += len(prediction.values)
    written.summary["warnings"] = merge_notices([*written.summary["warnings"], *prediction.warnings])
    return prediction


def _read_back(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, MIB), b"")
