"""Answers and errors as HTTP responses."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from ridgebeam.errors import InvalidInput, RidgebeamError, Unavailable
from ridgebeam.operations.streaming import JSON as JSON

OCTETS = "application/octet-stream"
PROBLEM = "application/problem+json"
_RETRY = {"Retry-After": "1"}
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY}
_ROUTING_DETAILS = {404: "There is no such route. /docs lists them.", 405: "The route takes another method."}


def json_response(answer: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(answer), status, headers, JSON)


def created_response(card: Mapping[str, Any]) -> Response:
    return json_response(card, 201, {"Location": f"/models/{card['model']}@{card['version']}"})


def _as_problem(error: Exception) -> dict[str, Any]:
    if isinstance(error, RidgebeamError):
        return error.problem()
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        routing = RidgebeamError(status.name.lower(), _ROUTING_DETAILS.get(status, error.detail))
        return routing.problem() | {"status": status.value}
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
