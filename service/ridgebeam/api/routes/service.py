"""Health, metrics and the web page."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.staticfiles import StaticFiles

from ridgebeam import web
from ridgebeam.api.call import CurrentCall
from ridgebeam.api.openapi import documented

router = APIRouter(tags=["Service"])


class PageFiles(StaticFiles):
    def file_response(self, *arguments: Any, **keywords: Any) -> Response:
        response = super().file_response(*arguments, **keywords)
        response.headers.update(
            {
                "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none';"
                " frame-ancestors 'none'",
                "X-Content-Type-Options": "nosniff",
                "Cache-Control": "no-cache",
            }
        )
        return response


page_files = PageFiles(directory=Path(web.__file__).with_name("static"), check_dir=False)


@router.get("/", include_in_schema=False)
async def page(request: Request) -> Response:
    return await page_files.get_response("index.html", request.scope)


@router.get("/health", **documented(dict[str, str]))
async def health() -> dict[str, str]:
    """The process is alive."""
    return {"status": "ok"}


@router.get("/ready", **documented(dict[str, str]))
def ready(call: CurrentCall) -> dict[str, str]:
    """The store answers."""
    call.operations.store.ping()
    return {"status": "ready"}


@router.get("/metrics", **documented(content={"text/plain": {"schema": {"type": "string"}}}))
def metrics(call: CurrentCall) -> Response:
    """Prometheus metrics, summed over the workers."""
    families = call.worker.metrics.families(call.operations.queue.counts())
    return Response(
        generate_latest(SimpleNamespace(collect=lambda: families)), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
