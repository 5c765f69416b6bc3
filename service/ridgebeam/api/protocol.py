"""uvicorn's handling of a connection, with the limits that it lacks and less work for each request."""

from asyncio import AbstractEventLoop, Transport
from typing import Any, cast

from starlette.exceptions import HTTPException
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ridgebeam.api.responses import problem_response
from ridgebeam.settings import MIB

SILENT_SECONDS = 60


class _JoinedWrites:
    """A transport that writes once in a turn of the event loop.

    uvicorn writes an answer's head and body apart. One system call for both saves a sixth of a small request.
    """

    def __init__(self, transport: Transport, loop: AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: list[bytes] = []

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._transport, name))
        return found

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self._transport.is_closing():
            self._transport.writelines(held)


class Protocol(HttpToolsProtocol):
    _active = False
    _head_bytes = 0

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(Transport, _JoinedWrites(transport, self.loop)))
        self._watch = self.loop.call_later(SILENT_SECONDS, self._close_if_silent)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._active = True
        super().data_received(data)
        in_head = not self.cycle or self.cycle.scope is not self.scope
        self._head_bytes = self._head_bytes + len(data) if in_head else 0
        if self._head_bytes > MIB:
            self.send_400_response("The headers are too long.")

    def on_response_complete(self) -> None:
        self._active = True
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()  # and no timer for each request, since the connection has one

    def _close_if_silent(self) -> None:
        """It is idle, or its request has stalled and would keep its place and hold up a shutdown."""
        cycle = self.cycle
        clients_turn = (
            not cycle or cycle.response_complete or (cycle.more_body and not cycle.response_started)
        )
        if clients_turn and not (self._active or self.flow.read_paused):
            self.transport.close()
        self._active = False
        self._watch = self.loop.call_later(SILENT_SECONDS, self._close_if_silent)

    def send_400_response(self, msg: str) -> None:
        detail = f"{msg} A URL may have 64 KiB: long options can go in the body."
        _, response = problem_response(HTTPException(400, detail), "")
        headers = [b"%s: %s" % header for header in response.raw_headers]
        self.transport.write(
            b"\r\n".join([b"HTTP/1.1 400 Bad Request", b"connection: close", *headers, b"", response.body])
        )
        self.transport.close()
