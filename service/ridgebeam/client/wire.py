"""One exchange with the server: sending, trying again where that is safe, and turning faults into errors."""

import io
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, Any

import anyio
import httpx

from ridgebeam.errors import InvalidInput, RidgebeamError, Unavailable

Headers = Mapping[str, str] | None
Sink = Callable[[bytes], object]

NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
BROKEN_OFF = (httpx.NetworkError, httpx.RemoteProtocolError)
LONGEST_PAUSE = 60
CHUNK = 1 << 20


class Wire[Http: (httpx.Client, httpx.AsyncClient)](ABC):
    """The logic is written once, as coroutines. Those of a BlockingWire never suspend."""

    def __init__(self, http: Http, retries: int) -> None:
        self.http: Http = http
        self.retries, self._base = retries, str(http.base_url).rstrip("/")

    @abstractmethod
    async def open(self, method: str, url: str, body: bytes | IO[bytes], headers: Headers) -> httpx.Response:
        """Send a request, and return as soon as the answer's headers are in."""

    @abstractmethod
    async def drain(self, response: httpx.Response, sink: Sink | None) -> None:
        """Read the answer's body into the sink, or with none into the response, and close it."""

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def compute[T](self, work: Callable[[], T]) -> T: ...

    async def exchange(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: bytes | Path = b"",
        headers: Headers = None,
        sink: Sink | None = None,
        retries: int | None = None,
    ) -> httpx.Response:
        """A write is repeated only under its idempotency key, and a DELETE only if it was never acted on."""
        retries = self.retries if retries is None else retries
        url = f"{self._base}{path}?{httpx.QueryParams(query)}".rstrip("?")  # httpx would parse it thrice
        repeatable, attempt = method != "DELETE", 0
        with _opened(body) as content:
            if not isinstance(content, bytes):
                headers = {**(headers or {}), "Content-Length": str(content.seek(0, io.SEEK_END))}
            while True:
                pause = min(0.25 * 2**attempt, 5) * random.uniform(0.75, 1.25)
                if not isinstance(content, bytes):
                    content.seek(0)
                try:
                    response = await self.open(method, url, content, headers)
                    if response.is_success:
                        repeatable &= sink is None  # what the sink has taken cannot be taken back
                        await self.drain(response, sink)
                        return response
                    await self.drain(response, None)
                except (httpx.InvalidURL, httpx.UnsupportedProtocol) as fault:
                    raise InvalidInput("invalid_url", f"Cannot make the request's URL: {fault}") from fault
                except httpx.RequestError as fault:
                    error: RidgebeamError = _unreachable(fault)
                    again = isinstance(fault, NEVER_SENT) or (repeatable and isinstance(fault, BROKEN_OFF))
                else:
                    error, status = refusal(response), response.status_code
                    again = status == 429 or (repeatable and status in (502, 503, 504))
                    pause = max(pause, _retry_after(response))
                if not again or attempt >= retries or pause > LONGEST_PAUSE:
                    raise error
                attempt += 1
                await self.sleep(pause)


class BlockingWire(Wire[httpx.Client]):
    async def open(self, method: str, url: str, body: bytes | IO[bytes], headers: Headers) -> httpx.Response:
        content = body if isinstance(body, bytes) else iter(lambda: body.read(CHUNK), b"")
        return self.http.send(
            self.http.build_request(method, url, content=content, headers=headers), stream=True
        )

    async def drain(self, response: httpx.Response, sink: Sink | None) -> None:
        try:
            if sink is None:
                response.read()
            else:
                for chunk in response.iter_bytes():
                    sink(chunk)
        finally:
            response.close()

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def compute[T](self, work: Callable[[], T]) -> T:
        return work()


class AsyncWire(Wire[httpx.AsyncClient]):
    async def open(self, method: str, url: str, body: bytes | IO[bytes], headers: Headers) -> httpx.Response:
        content = body if isinstance(body, bytes) else self._chunks(body)
        built = self.http.build_request(method, url, content=content, headers=headers)
        return await self.http.send(built, stream=True)

    async def _chunks(self, file: IO[bytes]) -> AsyncIterator[bytes]:
        while chunk := await self.compute(lambda: file.read(CHUNK)):
            yield chunk

    async def drain(self, response: httpx.Response, sink: Sink | None) -> None:
        try:
            if sink is None:
                await response.aread()
            else:
                async for chunk in response.aiter_bytes():
                    sink(chunk)
        finally:
            await response.aclose()

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def compute[T](self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work)


def _opened(body: bytes | Path) -> AbstractContextManager[bytes | IO[bytes]]:
    if isinstance(body, Path):
        return body.open("rb")
    # Handed one long string, httpx copies all that is left of it after every write to the socket.
    return io.BytesIO(body) if len(body) > CHUNK else nullcontext(body)


def refusal(response: httpx.Response) -> RidgebeamError:
    """The server's own problem, or an error of the same kind for an answer that is not Ridgebeam's."""
    with suppress(ValueError, KeyError, TypeError):
        return RidgebeamError.from_problem(response.json())
    status = response.status_code
    detail = f"{_origin(response.url)} answered {status} {response.reason_phrase}, but not as Ridgebeam does."
    problem = {"status": 503 if status in (502, 504) else status, "code": "unexpected_answer"}
    return RidgebeamError.from_problem(problem | {"detail": detail})


def _unreachable(fault: httpx.RequestError) -> Unavailable:
    code = "timeout" if isinstance(fault, httpx.TimeoutException) else "unreachable"
    # A protocol error quotes the header at fault, which may be the key.
    cause = type(fault).__name__ if isinstance(fault, httpx.LocalProtocolError) or not str(fault) else fault
    return Unavailable(code, f"No answer from {_origin(fault.request.url)}: {cause}")


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _retry_after(response: httpx.Response) -> float:
    """In seconds. The header holds a count of them, or a date."""
    asked = response.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return int(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp() - time.time()
    return 0
