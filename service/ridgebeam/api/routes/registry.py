"""The routes about stored models, their aliases, and jobs."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Path, Response
from fastapi.concurrency import run_in_threadpool

from ridgebeam.api.call import SMALL_BODY, CurrentCall, whole
from ridgebeam.api.openapi import BINARY, documented
from ridgebeam.api.responses import JSON, OCTETS, JsonResponse, created_response
from ridgebeam.errors import InvalidInput
from ridgebeam.operations.service import AliasOptions, DeleteOptions
from ridgebeam.schemas.card import Card
from ridgebeam.schemas.merging import merge_options
from ridgebeam.schemas.options import Options
from ridgebeam.schemas.registry import Alias, Deleted, Job, JobList, ModelList, PageOptions, VersionList

router = APIRouter(tags=["Models and jobs"])

_REFERENCE = "A name, name@version or name@alias."
ModelName = Annotated[str, Path(examples=["example"])]
Reference = Annotated[str, Path(description=_REFERENCE, examples=["example"])]
AliasName = Annotated[str, Path(examples=["production"])]


@router.get("/models", **documented(ModelList, PageOptions))
def list_models(call: CurrentCall) -> Response:
    """The models, by name."""
    return JsonResponse(call.operations.models(call.given))


@router.get("/models/{name}/versions", **documented(VersionList, PageOptions))
def list_versions(call: CurrentCall, name: ModelName) -> Response:
    """A model's versions, newest first."""
    return JsonResponse(call.operations.versions(name, call.given))


@router.get("/models/{ref}", **documented(Card))
def get_card(call: CurrentCall, ref: Reference) -> Response:
    """What a fit chose, and how well it did."""
    return JsonResponse(call.operations.card(ref))


@router.delete("/models/{ref}", **documented(Deleted, DeleteOptions))
def delete_model(
    call: CurrentCall, ref: Annotated[str, Path(description=_REFERENCE, examples=["example@2"])]
) -> Response:
    """Remove one version, or with `all=true` a whole model."""
    deleted = call.operations.delete(ref, call.given)
    call.note(deleted)
    return JsonResponse(deleted)


@router.get("/models/{ref}/report", **documented(content={"text/html": {"schema": {"type": "string"}}}))
async def get_report(call: CurrentCall, ref: Reference) -> Response:
    """One self-contained HTML file."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    report = await call.in_thread(call.operations.report, ref)
    return Response(report, headers={"Content-Security-Policy": policy}, media_type="text/html")


@router.get("/models/{ref}/export", **documented(content={OCTETS: BINARY}))
async def export_model(call: CurrentCall, ref: Reference) -> Response:
    """One version as a data-only file."""
    return Response(await call.in_thread(call.operations.export, ref), media_type=OCTETS)


@router.post("/models/{name}/import", **documented(Card, status=201, body={OCTETS: BINARY}))
async def import_model(call: CurrentCall, name: ModelName) -> Response:
    """Store an exported file as a new version."""
    body, key = await call.upload(call.worker.settings.max_document_bytes), call.header(b"idempotency-key")
    Options.parse(call.given)  # a form's other fields
    card = await call.in_thread(lambda: call.operations.import_model(name, whole(body), key))
    call.note(card)
    return created_response(card)


@router.put(
    "/models/{name}/aliases/{alias}",
    **documented(Alias, AliasOptions, body={JSON: {"schema": {"type": "object"}, "example": {"version": 1}}}),
)
async def set_alias(call: CurrentCall, name: ModelName, alias: AliasName) -> Response:
    """Promote or roll back. Every worker's next request sees it."""
    try:
        body = msgspec.json.decode(whole(await call.body(SMALL_BODY)) or b"{}", type=dict[str, int])
    except ValueError:
        raise InvalidInput("invalid_json", 'The body must be JSON such as {"version": 3}.') from None
    version = merge_options(AliasOptions, call.given, body).version
    answer = await run_in_threadpool(call.operations.set_alias, name, alias, version)
    call.note(answer)
    return JsonResponse(answer)


@router.delete("/models/{name}/aliases/{alias}", **documented(Alias))
def delete_alias(call: CurrentCall, name: ModelName, alias: AliasName) -> Response:
    """Remove an alias. Its version stays."""
    answer = call.operations.delete_alias(name, alias)
    call.note(answer)
    return JsonResponse(answer)


@router.get("/jobs", **documented(JobList, PageOptions))
def list_jobs(call: CurrentCall) -> Response:
    """The jobs, newest first."""
    return JsonResponse(call.operations.jobs(call.given))


@router.get("/jobs/{id}", **documented(Job))
def get_job(call: CurrentCall, id: str) -> Response:
    """A job's progress, and its result or error."""
    return JsonResponse(call.operations.job(id))


@router.delete("/jobs/{id}", **documented(Job))
def cancel_job(call: CurrentCall, id: str) -> Response:
    """Cancel a job that has not ended."""
    return JsonResponse(call.operations.cancel(id))
