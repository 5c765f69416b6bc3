"""What every request passes through: access, the overload limit, errors, the log and the metrics."""

from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache
from time import perf_counter
from traceback import clear_frames

from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import ASGIApp, Receive, Scope, Send

from ridgebeam.api.access import Access, is_public
from ridgebeam.api.call import Call, Worker
from ridgebeam.api.log import trace
from ridgebeam.api.responses import problem_response
from ridgebeam.errors import Busy

Handler = Callable[[Call], Awaitable[Response]]


class Gate:
    """`direct` holds POST routes by their pattern. FastAPI would take longer to call them than they run."""

    def __init__(self, app: ASGIApp, direct: Mapping[str, Handler], worker: Worker) -> None:
        self._app, self._worker = app, worker
        self._access, self._max_requests = Access(worker.settings), worker.settings.max_requests
        self._direct = [(compile_path(route)[0], route, handler) for route, handler in direct.items()]
        self._find_direct = lru_cache(maxsize=256)(self._match)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, worker, method, path = perf_counter(), self._worker, scope["method"], scope["path"]
        call = Call(worker, scope, receive, send)
        entry, handler = call.entry, None
        try:
            if method == "POST" and (found := self._find_direct(path)):
                entry.route, call.path_params, handler = found
            self._access.check(method, path, call.headers)
            if worker.requests > self._max_requests and not is_public(path):
                raise Busy("overloaded", "The server has too many requests in hand. Try again shortly.")
            if handler:
                response = await handler(call)
                await response(scope, receive, call.send)
            else:
                scope["call"] = call
                await self._app(scope, receive, call.send)
        except Exception as error:
            entry.error, response = problem_response(error, path)
            if response.status_code == 500:
                entry.traceback = trace(error)
            clear_frames(error.__traceback__)  # or they would hold the table until the collector next runs
            if not entry.status:
                await response(scope, receive, call.send)
        finally:
            call.close()
            if "route" in scope:
                entry.route = scope["route"].path
            entry.ms = int((perf_counter() - started) * 1e6) / 1000
            worker.metrics.count(entry)
            worker.log.add(entry)

    def _match(self, path: str) -> tuple[str, Mapping[str, str], Handler] | None:
        for pattern, route, handler in self._direct:
            if match := pattern.fullmatch(path):
                return route, match.groupdict(), handler
        return None
