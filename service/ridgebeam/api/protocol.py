"""What uvicorn's handling of a connection lacks: limits, problem answers, and one write for each answer."""

from asyncio import AbstractEventLoop, Transport
from typing import Any, cast

from starlette.exceptions import HTTPException
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ridgebeam.api.responses import problem_response
from ridgebeam.settings import MIB

STALL_SECONDS = 60


class _PairedWrites:
    """A transport that holds a write until the next one, or else until the event loop's next turn.

    uvicorn writes an answer's head and body apart. One system call for both saves a sixth of a small request.
    """

    def __init__(self, transport: Transport, loop: AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: bytes | None = None

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := getattr(self._transport, name))
        return found

    def write(self, data: bytes) -> None:
        if self._held is None:
            self._held = data
            self._loop.call_soon(self._flush)
        else:
            self._flush(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self, *more: bytes) -> None:
        if self._held is not None and not self._transport.is_closing():
            self._transport.writelines((self._held, *more))
        self._held = None


class Protocol(HttpToolsProtocol):
    _heard = False
    _head_bytes = 0

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(Transport, _PairedWrites(transport, self.loop)))
        self._watch = self.loop.call_later(STALL_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._heard = True
        super().data_received(data)
        in_head = not self.cycle or self.cycle.scope is not self.scope
        self._head_bytes = self._head_bytes + len(data) if in_head else 0
        if self._head_bytes > MIB:
            self.send_400_response("The headers are too long.")

    def send_400_response(self, msg: str) -> None:
        detail = f"{msg} A URL may have 64 KiB: long options can go in the body."
        _, response = problem_response(HTTPException(400, detail), "")
        head = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
        self.transport.write(
            b"HTTP/1.1 400 Bad Request\r\nconnection: close\r\n%s\r\n%s" % (head, response.body)
        )
        self.transport.close()

    def _check(self) -> None:
        """Drop a request that has stalled, since it would keep its place and hold up a shutdown."""
        receiving = not self.cycle or (self.cycle.more_body and not self.cycle.response_started)
        if receiving and not (self._heard or self.flow.read_paused):
            self.transport.close()
        self._heard = False
        self._watch = self.loop.call_later(STALL_SECONDS, self._check)
