"""A version's files: plain data, dumped by joblib and checksummed. Nothing else in Ridgebeam loads one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import Any, TypedDict

import joblib
import msgspec
import numpy as np
from joblib.numpy_pickle import NumpyUnpickler

from ridgebeam.errors import Unavailable
from ridgebeam.modeling import storage
from ridgebeam.modeling.memory import Memory
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.settings import MIB
from ridgebeam.store.faults import failing_cleanly
from ridgebeam.store.files import Folder
from ridgebeam.store.schema import Record

DAMAGED = "damaged_artifact"
ALLOWED_GLOBALS = {("joblib.numpy_pickle", "NumpyArrayWrapper"), ("numpy", "ndarray"), ("numpy", "dtype")}
HASHES_APART = MIB  # so many bytes of row hashes get a file of their own, which updates can share


class Artifact(TypedDict):
    key: str
    sha256: str
    bytes: int


def parts_of(trained: Trained) -> dict[str, Any]:
    """The data for each of a version's files."""
    model = storage.to_data(trained.model)
    # joblib handles each object in Python, and a card has thousands: as text it is one.
    parts: dict[str, Any] = {"model": model | {"card": msgspec.json.encode(model["card"]).decode()}}
    if trained.memory:
        parts["memory"] = storage.to_data(trained.memory)
        if trained.memory.hashes.nbytes > HASHES_APART:
            parts["hashes"] = parts["memory"].pop("hashes")
    return parts


def save(files: Folder, key: str, data: Any) -> Artifact:
    with files.spool() as file:
        joblib.dump(data, file, protocol=5)
        artifact = Artifact(key=key, bytes=file.tell(), sha256=_checksum(file))
        file.flush()
        files.put(key, Path(file.name))
    return artifact


def load_model(files: Folder, version: Record) -> Model:
    data = _load(files, version, "model")
    model = storage.from_data(data | {"card": msgspec.json.decode(data["card"])}, Model)
    return model.named(version.model, version.version, version.created_at)


def load_memory(files: Folder, version: Record) -> Memory | None:
    if "memory" not in version.artifacts:
        return None
    data = _load(files, version, "memory")
    if "hashes" in version.artifacts:
        data["hashes"] = np.asarray(_load(files, version, "hashes"))
    return storage.from_data(data, Memory)


def find_fault(files: Folder, version: Record, part: str) -> str | None:
    """What is wrong with one of a version's files, if anything."""
    try:
        with _open_checked(files, version, part):
            return None
    except Unavailable as error:
        if error.code != DAMAGED:
            raise
        return error.detail


def _load(files: Folder, version: Record, part: str) -> Any:
    class PlainUnpickler(NumpyUnpickler):  # type: ignore[misc]
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) not in ALLOWED_GLOBALS:
                raise _damaged(version, part, f"holds {module}.{name}, which is not plain data")
            return super().find_class(module, name)

    with _open_checked(files, version, part) as file:
        if part == "hashes" and isinstance(file, BufferedReader):  # an update looks up only a few of them
            return PlainUnpickler(file.name, file, ensure_native_byte_order=False, mmap_mode="r").load()
        return PlainUnpickler("", file, ensure_native_byte_order=True).load()


@contextmanager
def _open_checked(files: Folder, version: Record, part: str) -> Iterator[BufferedIOBase]:
    file = files.open(version.artifacts[part]["key"])
    if file is None:
        raise _damaged(version, part, "is missing")
    with failing_cleanly("read a file"), file:
        if _checksum(file) != version.artifacts[part]["sha256"]:
            raise _damaged(version, part, "does not match its checksum")
        file.seek(0)
        yield file


def _checksum(file: Any) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(version: Record, part: str, why: str) -> Unavailable:
    detail = f"{version.model}@{version.version} is damaged: {version.artifacts[part]['key']} {why}."
    return Unavailable(DAMAGED, f"{detail} Restore it from a backup, or use another version.")
