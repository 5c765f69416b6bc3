"""One request in hand: its options, its body, and what the log will say of it."""

import os
import re
import sys
from asyncio import get_running_loop
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import IO, Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from ridgebeam.api.form import Form
from ridgebeam.api.log import Entry, Log
from ridgebeam.api.memory import Heap
from ridgebeam.api.metrics import Metrics
from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.jobs.runner import Runner
from ridgebeam.operations.service import Operations
from ridgebeam.schemas.merging import given_twice
from ridgebeam.settings import MIB, Settings

Body = bytes | Path

SMALL_BODY = 16 << 10
_MEMORY_FOR_BODIES = 64 * MIB  # of all requests together; past it, those over 1 MiB go to disk
_CODINGS = b"gzip", b"x-gzip", b"identity"
_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
_serials = count(int.from_bytes(os.urandom(8)))


@dataclass
class Worker:
    """What the requests of one serving process share."""

    settings: Settings
    operations: Operations
    runner: Runner
    log: Log
    metrics: Metrics
    heap: Heap
    table_threads: ThreadPoolExecutor
    requests: int = 0
    body_bytes: int = 0


def _as_options(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}


@lru_cache(maxsize=256)
def _parse_query(query: bytes) -> Mapping[str, Any]:
    return _as_options(parse_qsl(query.decode(errors="replace"), keep_blank_values=True))


def whole(body: Body) -> bytes:
    return body if isinstance(body, bytes) else body.read_bytes()


class Call:
    path_params: Mapping[str, str] = {}

    def __init__(self, worker: Worker, scope: Scope, receive: Receive, send: Send) -> None:
        self.worker, self.operations = worker, worker.operations
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.given = _parse_query(scope["query_string"])
        own_id = self.headers.get(b"x-request-id")
        self._id = own_id if own_id and _REQUEST_ID.fullmatch(own_id) else b"%016x" % next(_serials)
        self.entry = Entry(datetime.now(UTC), scope["method"], None, self._id.decode())
        self._receive, self._send = receive, send
        self._body_bytes = 0
        self._files: ExitStack | None = None
        worker.requests += 1

    def close(self) -> None:
        self.worker.requests -= 1
        self.worker.body_bytes -= self._body_bytes
        if self._files:
            get_running_loop().run_in_executor(None, self._files.close)  # gigabytes take a while to remove

    def send(self, message: Message) -> Awaitable[None]:
        if not self.entry.status:
            self.entry.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self._id)]
        return self._send(message)

    async def disconnection(self) -> None:
        """Returns once the client has gone."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    def header(self, name: bytes) -> str | None:
        value = self.headers.get(name)
        return None if value is None else value.decode("latin-1")

    def note(self, answer: Mapping[str, Any], rows: int = 0) -> None:
        """Keep what the log and the metrics say of an answer."""
        entry = self.entry
        entry.model, entry.version, entry.rows = answer.get("model"), answer.get("version"), rows
        if warnings := answer.get("warnings"):
            entry.warnings = tuple([warning["code"] for warning in warnings])

    def enter[T](self, files: AbstractContextManager[T]) -> T:
        """Keep scratch files until the request ends."""
        self._files = self._files or ExitStack()
        return self._files.enter_context(files)

    async def in_thread[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """For work on a table. The threads are few, since each may hold a whole one."""
        try:
            return await get_running_loop().run_in_executor(self.worker.table_threads, work, *arguments)
        finally:
            self.worker.heap.release_when_quiet()

    async def upload(self, limit: int = sys.maxsize, most_in_memory: int = _MEMORY_FOR_BODIES) -> Body:
        """The raw body or a form's `file`, on disk if it is large. A form's other fields join `given`."""
        headers = self.headers
        if (coding := headers.get(b"content-encoding")) and coding.lower() not in _CODINGS:
            raise InvalidInput("invalid_encoding", "Of the values of Content-Encoding, only gzip is read.")
        if headers.get(b"content-type", b"")[:10].lower() != b"multipart/":
            return await self.body(limit, most_in_memory)
        form = Form(headers.pop(b"content-type"))  # it is the form's type, not the table's
        body = await self._keep(form.file(self._chunks(limit)), most_in_memory)
        fields = _as_options(form.fields())
        for name in fields.keys() & self.given.keys():
            if fields[name] != self.given[name]:
                raise given_twice(name)
        self.given = {**self.given, **fields}
        return body

    async def body(self, limit: int, most_in_memory: int = _MEMORY_FOR_BODIES) -> Body:
        """The raw body, whatever its type and encoding."""
        declared = int(self.headers.get(b"content-length", sys.maxsize))
        if declared > SMALL_BODY or declared > limit or declared > self.worker.settings.max_body_bytes:
            return await self._keep(self._chunks(limit), most_in_memory)
        # Small bodies are most of the traffic, and nearly always come in one piece.
        message = await self._receive()
        first: bytes = message.get("body", b"")
        if message.get("more_body") is False:
            return first
        return first + whole(await self._keep(self._chunks(limit), most_in_memory))

    async def _chunks(self, limit: int) -> AsyncIterator[bytes]:
        limit = min(limit, self.worker.settings.max_body_bytes)
        size, declared = 0, int(self.headers.get(b"content-length", 0))
        while max(size, declared) <= limit:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            size += len(message["body"])
            yield message["body"]
            if size <= limit and not message["more_body"]:
                return
        raise TooLarge("body_too_large", f"The body is over the limit of {limit:,} bytes.")

    async def _keep(self, chunks: AsyncIterator[bytes], most_in_memory: int) -> Body:
        worker, held = self.worker, list[bytes]()
        file: IO[bytes] | None = None

        def write() -> IO[bytes]:
            spool = file or self.enter(self.operations.store.spool())
            spool.writelines(held)
            spool.flush()
            return spool

        async for chunk in chunks:
            held.append(chunk)
            self._body_bytes += len(chunk)
            worker.body_bytes += len(chunk)
            crowded = self._body_bytes > most_in_memory or worker.body_bytes > _MEMORY_FOR_BODIES
            if self._body_bytes > MIB and (file or crowded):
                file = await run_in_threadpool(write)
                worker.body_bytes -= self._body_bytes
                held, self._body_bytes = [], 0
        return Path((await run_in_threadpool(write)).name) if file else b"".join(held)


async def _current(request: Request) -> Call:
    call: Call = request.scope["call"]
    call.path_params = request.path_params
    return call


CurrentCall = Annotated[Call, Depends(_current)]
