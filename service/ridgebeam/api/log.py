"""The log: a JSON line for each request and event. It holds no key, query, cell or error message."""

import logging
import select
import sys
import threading
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime

import msgspec


class Entry(msgspec.Struct, omit_defaults=True, gc=False):
    """One request. `route` is the pattern that matched, never the path as it was sent."""

    time: datetime
    method: str
    route: str | None = None
    request_id: str = ""
    status: int = 0
    ms: float = 0.0
    model: str | None = None
    version: int | None = None
    job: str | None = None
    rows: int = 0
    warnings: tuple[str, ...] = ()
    error: str | None = None
    traceback: list[str] | None = None


def trace(error: BaseException) -> list[str]:
    """Where an exception arose and its type. Its message is left out, since it may quote a cell."""
    frames = traceback.extract_tb(error.__traceback__)
    return [*(f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames), type(error).__name__]


class Log(logging.Handler):
    """Writes from its own thread, so a slow reader costs the oldest lines and never holds up a request."""

    def __init__(self) -> None:
        super().__init__()
        self._waiting: deque[object] = deque(maxlen=20_000)
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._writer.start()
        self.add = self._waiting.append
        logging.basicConfig(handlers=[self], force=True)
        logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes the body
        for name in ("ridgebeam", "uvicorn"):
            logging.getLogger(name).setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        event = {"time": datetime.now(UTC), "level": record.levelname.lower(), "message": record.getMessage()}
        error = record.exc_info and record.exc_info[1]
        self.add(event | {"traceback": trace(error)} if error else event)

    def close(self) -> None:
        self._closing.set()
        self._writer.join(2)

    def _keep_writing(self) -> None:
        with open(sys.stderr.fileno(), "wb", buffering=0, closefd=False) as stream:
            closing = False
            while not closing:
                closing = self._closing.wait(0.1)
                text = msgspec.json.Encoder().encode_lines(
                    [self._waiting.popleft() for _ in range(len(self._waiting))]
                )
                start = 0
                while start < len(text):
                    # Whole lines, in pieces that a pipe keeps apart from those of other workers.
                    end = 1 + (
                        max(text.rfind(b"\n", start, start + select.PIPE_BUF), 0) or text.index(b"\n", start)
                    )
                    with suppress(OSError):
                        stream.write(text[start:end])
                    start = end
