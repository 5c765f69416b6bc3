"""Whole files by key, in a folder or an S3 bucket. A file is durable once put, and never changes."""

import fcntl
import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from ridgebeam.errors import InvalidInput, Unavailable
from ridgebeam.settings import MIB, Settings
from ridgebeam.store.faults import STORE_UNAVAILABLE, failing_cleanly, import_extra


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    @contextmanager
    def spool(self) -> Iterator[IO[bytes]]:
        """A private scratch file, locked while in use so that `sweep` can tell it from a dead process's."""
        folder = self.root / "spool"
        with suppress(OSError):
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
        # A read-only store still takes large batches to predict.
        writable = os.access(folder, os.W_OK, effective_ids=True)
        with failing_cleanly("write a file"):
            file = tempfile.NamedTemporaryFile(dir=folder if writable else None, delete=False)  # noqa: SIM115
            try:
                with file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    yield file
            finally:
                Path(file.name).unlink(missing_ok=True)

    def sweep(self) -> None:
        for path in self.root.glob("spool/*"):
            with suppress(OSError), path.open("r+b") as file:
                if file.read(1):  # an empty one may be about to be locked
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()

    def keep(self, key: str, content: bytes | Path) -> None:
        """Put bytes or any file. One in the spool is moved, not copied."""
        if isinstance(content, Path) and content.parent == self.root / "spool":
            self.put(key, content)
            return
        with self.spool() as file:
            if isinstance(content, Path):
                shutil.copyfile(content, file.name)
            else:
                file.write(content)
                file.flush()
            self.put(key, Path(file.name))

    def put(self, key: str, spooled: Path) -> None:
        """Take over a flushed file from `spool`."""
        path = self.root / key
        with failing_cleanly("write a file"):
            if spooled.parent.parent != self.root:
                raise PermissionError("it is read-only or full")
            _sync(spooled)
            if not path.parent.exists():
                path.parent.mkdir(0o700, exist_ok=True)
                _sync(self.root)
            spooled.rename(path)
            _sync(path.parent)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        """The file on this machine, to read."""
        with failing_cleanly(f"read {key}"):
            path = (self.root / key).resolve(strict=True)
        yield path

    def open(self, key: str) -> io.BufferedIOBase | None:
        """None if there is no such file. Unlike `local`, it needs no room on this machine's disk."""
        with failing_cleanly("read a file"), suppress(FileNotFoundError):
            return (self.root / key).open("rb")
        return None

    def exists(self, key: str) -> bool:
        with failing_cleanly("read a file"):
            return (self.root / key).exists()

    def delete(self, *keys: str) -> None:
        with failing_cleanly("remove a file"):
            for key in keys:
                (self.root / key).unlink(missing_ok=True)

    def keys(self, folder: str) -> list[str]:
        return [f"{folder}/{path.name}" for path in self.root.glob(f"{folder}/*")]


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Bucket(Folder):
    """Only the spool stays in the folder. The endpoint and credentials come from the AWS_ variables."""

    PIECE = 8 * MIB  # of a large file, so that no one request runs into the limit of 30 seconds

    def __init__(self, root: Path, url: str) -> None:
        super().__init__(root)
        obstore = import_extra("obstore", "s3", "ARTIFACT_URL")
        self._error = obstore.exceptions.BaseError
        _prepare_variables()
        # A silent bucket holds a thread for 30 seconds at each try, so only quick failures are tried again.
        retries = {"max_retries": 4, "retry_timeout": timedelta(seconds=20)}
        try:
            self._bucket = obstore.store.S3Store.from_url(url, retry_config=retries)
        except (ValueError, self._error) as error:
            raise _bad_url() from error

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, self._error) as error:
            # obstore's message runs to pages. The status and code, or else its last words, name the cause.
            answer = re.findall(r"(?:status code: |<Code>)([\w ]+)", str(error).partition("Debug source")[0])
            reason = ", ".join(answer) or str(error).partition("\n")[0].rpartition(" - ")[2]
            raise Unavailable(STORE_UNAVAILABLE, f"The store could not use its bucket: {reason}.") from error

    def _pieces(self, key: str) -> Iterator[bytes]:
        size = self._bucket.head(key)["size"]
        for start in range(0, size, self.PIECE):
            yield self._bucket.get_range(key, start=start, end=min(start + self.PIECE, size))

    def put(self, key: str, spooled: Path) -> None:
        with self._reaching():
            self._bucket.put(key, spooled, chunk_size=self.PIECE, max_concurrency=4)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        with self.spool() as file:
            with self._reaching():
                file.writelines(self._pieces(key))
                file.flush()
            yield Path(file.name)

    def open(self, key: str) -> io.BufferedIOBase | None:
        with self._reaching(), suppress(FileNotFoundError):
            return io.BytesIO(b"".join(self._pieces(key)))
        self.keys(key)  # only a listing tells a missing bucket from a missing file
        return None

    def exists(self, key: str) -> bool:
        with self._reaching(), suppress(FileNotFoundError):
            return bool(self._bucket.head(key))
        self.keys(key)  # as in `open`
        return False

    def delete(self, *keys: str) -> None:
        with self._reaching():
            self._bucket.delete(keys)  # a thousand to a request

    def keys(self, folder: str) -> list[str]:
        with self._reaching():
            return [entry["path"] for entry in self._bucket.list(folder).collect()]


def _prepare_variables() -> None:
    """Refuse those on which obstore would panic. As with Amazon's tools, http needs no second switch."""
    if "\n" in os.environ.get("AWS_ACCESS_KEY_ID", ""):
        raise InvalidInput("invalid_setting", "AWS_ACCESS_KEY_ID has a line break in it.")
    for name in os.environ.keys() & {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"}:
        if not re.fullmatch(r"https?://\S+", os.environ[name]):
            raise InvalidInput("invalid_setting", f"{name} must be like https://host:port.")
        if os.environ[name].startswith("http:"):
            os.environ.setdefault("AWS_ALLOW_HTTP", "true")  # as an argument it would hide AWS_TIMEOUT too


def open_files(settings: Settings) -> Folder:
    if settings.artifact_url is None:
        return Folder(settings.store)
    url = urlsplit(settings.artifact_url)
    if url.scheme == "s3":
        return Bucket(settings.store, settings.artifact_url)
    if url.scheme == "file" and not url.netloc:
        return Folder(Path(unquote(url.path)))
    raise _bad_url()


def _bad_url() -> InvalidInput:
    return InvalidInput("invalid_setting", "RIDGEBEAM_ARTIFACT_URL must be like s3://bucket/prefix.")
