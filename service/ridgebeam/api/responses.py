"""Answers and errors as HTTP responses."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from ridgebeam.errors import InvalidInput, RidgebeamError, Unavailable
from ridgebeam.operations.streaming import JSON as JSON
from ridgebeam.tables.writing import ARROW, ARROW_FILE, CSV

TABLE_TYPES = CSV, ARROW, ARROW_FILE
OCTETS = "application/octet-stream"
PROBLEM = "application/problem+json"
_RETRY = {"Retry-After": "1"}
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}
_HTTP_PROBLEMS = {
    400: ("bad_request", "The request is not valid HTTP."),
    404: ("not_found", "There is no such route. /docs lists them."),
    405: ("method_not_allowed", "The route takes another method."),
    414: ("url_too_long", "The URL is over 64 KiB. Long options can go in the body."),
    431: ("headers_too_long", "The headers are over 1 MiB."),
}


class JsonResponse(Response):
    def __init__(self, answer: object, status_code: int = 200) -> None:
        """Starlette's own constructor would take as long as a prediction."""
        self.status_code, self.background = status_code, None
        self.body = body = msgspec.json.encode(answer)
        self.raw_headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]

    def at(self, location: str) -> Response:
        self.headers["Location"] = location
        return self


def created_response(card: Mapping[str, Any]) -> Response:
    return JsonResponse(card, 201).at(f"/models/{card['model']}@{card['version']}")


@lru_cache(maxsize=64)
def negotiate(accept: bytes) -> str:
    """The form of answer that `Accept` ranks highest, by RFC 9110. JSON, where it allows none of them."""
    qualities = {}
    for name, parameters in map(parse_options_header, accept.lower().split(b",")):
        with suppress(ValueError):
            qualities[name.decode()] = float(parameters.get(b"q", 1))

    def rank(form: str) -> tuple[float, bool]:
        ranges = form, form.partition("/")[0] + "/*", "*/*"
        quality = next((qualities[name] for name in ranges if name in qualities), 0)
        return quality, quality > 0 and form in qualities

    return max(JSON, *TABLE_TYPES, key=rank)


def _as_problem(error: Exception) -> dict[str, Any]:
    if isinstance(error, RidgebeamError):
        return error.problem()
    if isinstance(error, HTTPException):
        code, detail = _HTTP_PROBLEMS.get(error.status_code, ("bad_request", error.detail))
        return RidgebeamError(code, detail).problem() | {"status": error.status_code}
    if isinstance(error, ClientDisconnect):
        return InvalidInput("incomplete_body", "The connection closed before the body ended.").problem()
    if isinstance(error, MemoryError):
        return Unavailable("out_of_memory", "The server ran out of memory.").problem()
    if isinstance(error, OSError) and error.errno:
        return Unavailable("disk_failed", f"The server cannot use its disk: {error.strerror}.").problem()
    detail = "This is a fault in Ridgebeam. The server's log has it under this answer's X-Request-ID."
    return RidgebeamError("internal_error", detail).problem()


def problem_response(error: Exception, path: str) -> tuple[str, Response]:
    """The error's code, and its answer."""
    problem = _as_problem(error)
    if path.startswith("/v2"):
        problem["error"] = problem["detail"]  # where the Open Inference Protocol has it
    status = problem["status"]
    headers = error.headers if isinstance(error, HTTPException) else _ERROR_HEADERS.get(status)
    # Unlike msgspec, json can write any string that an error quotes, even half a surrogate pair.
    return problem["code"], Response(json.dumps(problem), status, headers, PROBLEM)
