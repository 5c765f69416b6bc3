"""Two changes to how uvicorn handles a connection."""

from asyncio import AbstractEventLoop, Transport
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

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
    """Drops a connection whose request has stalled, which would keep its place and hold up a shutdown."""

    _heard = False

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(Transport, _PairedWrites(transport, self.loop)))
        self._watch = self.loop.call_later(STALL_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._heard = True
        super().data_received(data)

    def _check(self) -> None:
        receiving = not self.cycle or (self.cycle.more_body and not self.cycle.response_started)
        if receiving and not (self._heard or self.flow.read_paused):
            self.transport.close()
        self._heard = False
        self._watch = self.loop.call_later(STALL_SECONDS, self._check)
