"""uvicorn's handling of a connection, with the limits that it lacks and less work for each request."""

from asyncio import AbstractEventLoop, Transport
from http import HTTPStatus
from typing import Any, cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from starlette.exceptions import HTTPException
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from ridgebeam.api.responses import problem_response
from ridgebeam.settings import MIB

SILENT_SECONDS = 60
_LONGEST_URL = 1 << 16  # that httptools parses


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
    url = b""
    _active = False
    _head_bytes = _unsent_bytes = 0

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(Transport, _JoinedWrites(transport, self.loop)))
        self._watch = self.loop.call_later(SILENT_SECONDS, self._close_if_silent)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._active = True
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except HttpParserError:
            self._refuse(HTTPStatus.BAD_REQUEST)
        if self._head_bytes > MIB:  # of headers or trailers, which uvicorn would keep without end
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)

    def _should_upgrade(self) -> bool:
        return True  # so that uvicorn leaves such a request to `_decline_upgrade`

    def _decline_upgrade(self, rest: bytes | memoryview) -> None:
        """Java's client and `curl --http2` offer HTTP/2, and httptools then skips the body. So read again."""
        method, version = self.parser.get_method(), self.parser.get_http_version()
        if method == b"CONNECT":
            self._refuse(HTTPStatus.BAD_REQUEST)
            return
        headers = [b": ".join(header) for header in self.headers if header[0] != b"upgrade"]
        head = [b"%s %s HTTP/%s" % (method, self.url, version.encode()), *headers]
        self.parser = HttpRequestParser(self)
        self.data_received(b"\r\n".join([*head, b"", rest]))

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._active, self._head_bytes = True, 0
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()  # and no timer for each request, since the connection has one

    def resume_writing(self) -> None:
        self._active = True
        super().resume_writing()

    def _close_if_silent(self) -> None:
        """It is idle, or has stalled in sending or in reading, and would hold up a shutdown."""
        cycle, unsent = self.cycle, self.transport.get_write_buffer_size()
        awaited = not cycle or cycle.response_complete or (cycle.more_body and not cycle.response_started)
        clients_turn = unsent or (awaited and not self.flow.read_paused)
        if clients_turn and not self._active and unsent == self._unsent_bytes:
            self.transport.abort()  # since `close` would wait to send the rest
        self._active, self._unsent_bytes = False, unsent
        self._watch = self.loop.call_later(SILENT_SECONDS, self._close_if_silent)

    def _refuse(self, status: HTTPStatus) -> None:
        status = HTTPStatus(414) if len(self.url) >= _LONGEST_URL else status
        _, response = problem_response(HTTPException(status.value), "")
        headers = [*self.server_state.default_headers, (b"connection", b"close"), *response.raw_headers]
        lines = [f"HTTP/1.1 {status.value} {status.phrase}".encode(), *map(b": ".join, headers)]
        self.transport.write(b"\r\n".join([*lines, b"", response.body]))
        self.transport.close()
