"""The routes that take a table."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from ridgebeam.api.call import SMALL_BODY, Body, Call, CurrentCall
from ridgebeam.api.openapi import BINARY, documented, table_body
from ridgebeam.api.responses import JSON, TABLE_TYPES, JsonResponse, created_response, negotiate
from ridgebeam.errors import Conflict
from ridgebeam.jobs.work import Kind
from ridgebeam.operations.streaming import Written
from ridgebeam.schemas import options
from ridgebeam.schemas.answers import Comparables, Evaluation, Explanation, Predictions
from ridgebeam.schemas.card import Card
from ridgebeam.schemas.columns import Columns, ColumnsOptions
from ridgebeam.schemas.registry import Accepted
from ridgebeam.settings import MIB

router = APIRouter(tags=["Tables"])


def _sale(number: int) -> dict[str, Any]:
    """A synthetic sale for /docs."""
    sqft, beds, north = 900 + 370 * number % 1900, 2 + number % 3, number % 2 == 0
    price = sqft // 4 + 20 * beds + 40 * north + 7 * number % 11
    return {"sqft": sqft, "beds": beds, "area": "North" if north else "South", "price": price}


def _example(table: object, **given: object) -> dict[str, Any]:
    return {"body": table_body(table), "example": {"model": "example", **given}}


_SALES = [_sale(number) for number in range(40)]
_ON_SALES = _example(_SALES[:30], target="price", basis="linear", keep_rows=True)
_ON_NEW_SALES = _example(_SALES[30:])
_ON_HOUSE = _example({"sqft": 2000, "beds": 3, "area": "North"})
_TABLES = dict.fromkeys(TABLE_TYPES, BINARY)
_TRAINING: dict[str, Any] = {"status": 201, "responses": {202: {"model": Accepted, "description": "A job."}}}


@router.post("/fit", **documented(Card, options.FitOptions, **_ON_SALES, **_TRAINING))
async def fit(call: CurrentCall) -> Response:
    """Train and store a new version."""
    return await _submit(call, "fit")


@router.post("/predict", **documented(Predictions, options.PredictOptions, **_ON_HOUSE, content=_TABLES))
async def predict(call: CurrentCall) -> Response:
    """One prediction for each row, in order: as JSON, or by `Accept` as CSV or Arrow."""
    body, media_type = await call.upload(), negotiate(call.headers.get(b"accept", b""))
    # Only a little plain JSON is sure to be quick enough for the event loop.
    if media_type == JSON and isinstance(body, bytes) and len(body) <= SMALL_BODY and body[:1] in b"{[":  # noqa: SIM102
        if answer := call.operations.predict_at_once(body, call.given):
            call.note(answer, len(answer["predictions"]))
            return JsonResponse(answer)
    return await _write(call, call.operations.predict_table, body, media_type)


@router.post("/evaluate", **documented(Evaluation, options.EvaluateOptions, **_ON_NEW_SALES))
async def evaluate(call: CurrentCall) -> Response:
    """Score labelled rows."""
    return await _answer(call, call.operations.evaluate)


@router.post("/explain", **documented(Explanation, options.ExplainOptions, **_ON_HOUSE, content=_TABLES))
async def explain(call: CurrentCall) -> Response:
    """Split each prediction over the input columns: as JSON, or by `Accept` as CSV or Arrow."""
    if (media_type := negotiate(call.headers.get(b"accept", b""))) == JSON:
        return await _answer(call, call.operations.explain)
    return await _write(call, call.operations.explain_table, await call.upload(), media_type)


@router.post("/comparables", **documented(Comparables, options.ComparablesOptions, **_ON_HOUSE))
async def comparables(call: CurrentCall) -> Response:
    """The most similar training rows, of a model fitted with `keep_rows=true`."""
    return await _answer(call, call.operations.comparables)


@router.post("/update", **documented(Card, options.UpdateOptions, **_ON_NEW_SALES, **_TRAINING))
async def update(call: CurrentCall) -> Response:
    """Add rows to a model, without its old data, as a new version."""
    return await _submit(call, "update")


@router.post("/columns", **documented(Columns, ColumnsOptions, body=table_body(_SALES[:10])))
async def columns(call: CurrentCall) -> Response:
    """How a table's columns are read, with no fit."""
    return await _answer(call, call.operations.columns)


DIRECT = {f"/{route.__name__}": route for route in (predict, evaluate, explain, comparables)}


async def _submit(call: Call, kind: Kind) -> Response:
    body = await call.upload(most_in_memory=MIB)
    content_type, key = call.header(b"content-type"), call.header(b"idempotency-key")
    outcome = await call.in_thread(call.worker.runner.submit, kind, body, call.given, content_type, key)
    pending = asyncio.wrap_future(outcome)
    if key is None:  # under a key the client may ask again, and then gets this card
        gone: asyncio.Future[Any] = asyncio.create_task(call.disconnection())
        await asyncio.wait([pending, gone], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        if pending.cancel():
            raise Conflict("cancelled", f"The client left before the {kind} ended.")
    answer = await pending
    if job := answer.get("job"):
        call.entry.job = job
        return JsonResponse(answer, 202).at(f"/jobs/{job}")
    call.note(answer, answer["update"]["added"] if answer.get("update") else answer["rows"])
    return created_response(answer)


async def _answer(call: Call, operation: Callable[..., dict[str, Any]]) -> Response:
    body = await call.upload()

    def work() -> Response:
        answer = operation(body, call.given, call.header(b"content-type"))
        rows = answer["rows"]
        call.note(answer, rows if isinstance(rows, int) else len(rows))
        return JsonResponse(answer)

    return await call.in_thread(work)


async def _write(
    call: Call, operation: Callable[..., AbstractContextManager[Written]], body: Body, media_type: str
) -> Response:
    writing = operation(body, call.given, media_type, call.header(b"content-type"))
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
