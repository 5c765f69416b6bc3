"""What every request passes through: access, the overload limit, errors, the log and the metrics."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from itertools import count
from time import perf_counter

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ridgebeam.api.access import Access, is_public
from ridgebeam.api.call import Call, Worker
from ridgebeam.api.log import Entry, Log, trace
from ridgebeam.api.responses import problem_response
from ridgebeam.errors import Busy

_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")


class Gate:
    """`shortcuts` are POST routes that are called directly, which saves most of a small request's time."""

    def __init__(
        self,
        app: ASGIApp,
        shortcuts: Mapping[str, Callable[[Call], Awaitable[Response]]],
        worker: Worker,
        log: Log,
    ) -> None:
        self._app, self._shortcuts, self._worker, self._log = app, shortcuts, worker, log
        self._access = Access(worker.settings)
        self._max_requests = worker.settings.max_requests
        self._serials = count(int.from_bytes(os.urandom(8)))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        method, path = scope["method"], scope["path"]
        entry = Entry(datetime.now(UTC), method)
        call = scope["call"] = Call(self._worker, scope, receive, entry)
        request_id = call.headers.get(b"x-request-id")
        if request_id is None or not _REQUEST_ID.fullmatch(request_id):
            request_id = b"%016x" % next(self._serials)
        entry.request_id = request_id.decode()

        def send_with_id(message: Message) -> Awaitable[None]:
            if not entry.status:
                entry.status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            return send(message)

        try:
            if shortcut := self._shortcuts.get(path) if method == "POST" else None:
                entry.route = path
            self._access.check(method, path, call.headers)
            if self._worker.requests > self._max_requests and not is_public(path):
                raise Busy("overloaded", "The server has too many requests in hand. Try again shortly.")
            if shortcut:
                await (await shortcut(call))(scope, receive, send_with_id)
            else:
                await self._app(scope, receive, send_with_id)
        except Exception as error:
            entry.error, response = problem_response(error, path)
            if response.status_code == 500:
                entry.traceback = trace(error)
            if not entry.status:
                await response(scope, receive, send_with_id)
        finally:
            call.close()
            if "route" in scope:
                entry.route = scope["route"].path
            entry.ms = int((perf_counter() - started) * 1e6) / 1000
            self._worker.metrics.count(entry)
            self._log.add(entry)
