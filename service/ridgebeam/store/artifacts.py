"""Plain data as checksummed joblib files. Nothing else in Ridgebeam dumps or loads one."""

import hashlib
from pathlib import Path
from typing import Any, TypedDict

import joblib
from joblib.numpy_pickle import NumpyUnpickler

from ridgebeam.errors import Unavailable
from ridgebeam.store.faults import failing_cleanly
from ridgebeam.store.files import Folder

DAMAGED = "damaged_artifact"
ALLOWED_GLOBALS = {("joblib.numpy_pickle", "NumpyArrayWrapper"), ("numpy", "ndarray"), ("numpy", "dtype")}


class Artifact(TypedDict):
    key: str
    sha256: str
    bytes: int


def digest(content: bytes | Path) -> str:
    if not isinstance(content, Path):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save(files: Folder, key: str, data: dict[str, Any]) -> Artifact:
    with files.spool() as file:
        joblib.dump(data, file, protocol=5)
        file.flush()
        artifact = Artifact(key=key, sha256=digest(Path(file.name)), bytes=file.tell())
        files.put(key, Path(file.name))
    return artifact


def load(files: Folder, artifact: Artifact, reference: str) -> Any:
    def damaged(why: str) -> Unavailable:
        advice = "Restore it from a backup, or use another version."
        return Unavailable(DAMAGED, f"{reference} is damaged: {artifact['key']} {why}. {advice}")

    class PlainUnpickler(NumpyUnpickler):  # type: ignore[misc]
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) not in ALLOWED_GLOBALS:
                raise damaged(f"holds {module}.{name}, which is not plain data")
            return super().find_class(module, name)

    file = files.open(artifact["key"])
    if file is None:
        raise damaged("is missing")
    with failing_cleanly("read a file"), file:
        if hashlib.file_digest(file, "sha256").hexdigest() != artifact["sha256"]:
            raise damaged("does not match its checksum")
        file.seek(0)
        return PlainUnpickler("", file, ensure_native_byte_order=True).load()
