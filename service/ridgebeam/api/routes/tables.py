"""The routes that take a table."""

from asyncio import wrap_future
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from python_multipart.multipart import parse_options_header

from ridgebeam.api.call import SMALL_BODY, Call, CurrentCall
from ridgebeam.api.openapi import BINARY, documented, table_body
from ridgebeam.api.responses import JSON, created_response, json_response
from ridgebeam.jobs.work import Kind
from ridgebeam.schemas import options
from ridgebeam.schemas.answers import Comparables, Evaluation, Explanation, Predictions
from ridgebeam.schemas.card import Card
from ridgebeam.schemas.columns import Columns, ColumnsOptions
from ridgebeam.schemas.registry import Accepted
from ridgebeam.settings import MIB
from ridgebeam.tables.writing import ARROW, ARROW_FILE, CSV

router = APIRouter(tags=["Tables"])

_TABLE_TYPES = CSV, ARROW, ARROW_FILE
_MODEL = {"model": "example"}
_HOUSE = table_body({"sqft": 2000, "beds": 3, "area": "North"})
_JOB = {202: {"model": Accepted, "description": "With wait=false."}}


def _sales(numbers: range) -> dict[str, Any]:
    """Synthetic sales for /docs."""
    sizes = [(900 + 370 * i % 1900, 2 + i % 3, ("North", "South")[i % 2], 7 * i % 11) for i in numbers]
    return table_body(
        [
            {
                "sqft": sqft,
                "beds": beds,
                "area": area,
                "price": sqft // 4 + 20 * beds + 40 * (area == "North") + noise,
            }
            for sqft, beds, area, noise in sizes
        ]
    )


_FIT = _MODEL | {"target": "price", "basis": "linear", "keep_rows": True}


@router.post(
    "/fit",
    **documented(Card, options.FitOptions, example=_FIT, body=_sales(range(30)), status=201, responses=_JOB),
)
async def fit(call: CurrentCall) -> Response:
    """Train and store a new version."""
    return await _submit(call, "fit")


@router.post(
    "/predict",
    **documented(
        Predictions,
        options.PredictOptions,
        example=_MODEL,
        body=_HOUSE,
        content=dict.fromkeys(_TABLE_TYPES, BINARY),
    ),
)
async def predict(call: CurrentCall) -> Response:
    """One prediction for each row, in order: as JSON, or by `Accept` as CSV or Arrow."""
    body, media_type = await call.upload(), _negotiate(call.headers.get(b"accept", b""))
    # Only a little plain JSON is sure to be quick enough for the event loop.
    if media_type == JSON and isinstance(body, bytes) and len(body) <= SMALL_BODY and body[:1] in b"{[":  # noqa: SIM102
        if answer := call.operations.predict_at_once(body, call.given):
            call.note(answer, len(answer["predictions"]))
            return json_response(answer)
    writing = call.operations.predict_table(body, call.given, media_type, call.header(b"content-type"))
    written = await call.in_thread(call.enter, writing)
    call.note(written.summary, written.rows)
    headers = {
        "Ridgebeam-Model": written.summary["model"],
        "Ridgebeam-Version": str(written.summary["version"]),
        "Ridgebeam-Warnings": ",".join(dict.fromkeys(call.entry.warnings)),
    }
    if isinstance(written.chunks, list):
        return Response(b"".join(written.chunks), headers=headers, media_type=media_type)
    return StreamingResponse(written.chunks, headers=headers, media_type=media_type)


@router.post(
    "/evaluate", **documented(Evaluation, options.EvaluateOptions, example=_MODEL, body=_sales(range(30, 40)))
)
async def evaluate(call: CurrentCall) -> Response:
    """Score labelled rows."""
    return await _answer(call, call.operations.evaluate)


@router.post("/explain", **documented(Explanation, options.ExplainOptions, example=_MODEL, body=_HOUSE))
async def explain(call: CurrentCall) -> Response:
    """Split each prediction over the input columns."""
    return await _answer(call, call.operations.explain)


@router.post(
    "/comparables", **documented(Comparables, options.ComparablesOptions, example=_MODEL, body=_HOUSE)
)
async def comparables(call: CurrentCall) -> Response:
    """The most similar training rows, of a model fitted with `keep_rows=true`."""
    return await _answer(call, call.operations.comparables)


@router.post(
    "/update",
    **documented(
        Card, options.UpdateOptions, example=_MODEL, body=_sales(range(30, 40)), status=201, responses=_JOB
    ),
)
async def update(call: CurrentCall) -> Response:
    """Add rows to a model, without its old data, as a new version."""
    return await _submit(call, "update")


@router.post("/columns", **documented(Columns, ColumnsOptions, body=_sales(range(10))))
async def columns(call: CurrentCall) -> Response:
    """How a table's columns are read, with no fit."""
    return await _answer(call, call.operations.columns)


async def _submit(call: Call, kind: Kind) -> Response:
    body = await call.upload(most_in_memory=MIB)
    content_type, key = call.header(b"content-type"), call.header(b"idempotency-key")
    outcome = await call.in_thread(call.worker.runner.submit, kind, body, call.given, content_type, key)
    answer = await wrap_future(outcome)
    if job := answer.get("job"):
        call.entry.job = job
        return json_response(answer, 202, {"Location": f"/jobs/{job}"})
    call.note(answer, answer["update"]["added"] if answer.get("update") else answer["rows"])
    return created_response(answer)


async def _answer(call: Call, operation: Callable[..., dict[str, Any]]) -> Response:
    body = await call.upload()

    def work() -> Response:
        answer = operation(body, call.given, call.header(b"content-type"))
        rows = answer["rows"]
        call.note(answer, rows if isinstance(rows, int) else len(rows))
        return json_response(answer)

    return await call.in_thread(work)


@lru_cache(maxsize=64)
def _negotiate(accept: bytes) -> str:
    """The form of answer that `Accept` ranks highest. JSON, where it names none of them."""
    best, best_quality = JSON, 0.0
    for entry in accept.split(b","):
        name, parameters = parse_options_header(entry)
        with suppress(ValueError):
            quality = float(parameters.get(b"q", 1))
            if quality > best_quality and name.decode() in (JSON, *_TABLE_TYPES):
                best, best_quality = name.decode(), quality
    return best
