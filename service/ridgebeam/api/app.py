"""Puts one serving process together."""

import gc
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.routing import Match
from threadpoolctl import threadpool_limits

from ridgebeam.api.call import Worker
from ridgebeam.api.gate import Gate
from ridgebeam.api.log import Log
from ridgebeam.api.memory import Heap
from ridgebeam.api.metrics import Metrics
from ridgebeam.api.openapi import INTRODUCTION, describe
from ridgebeam.api.routes import inference, registry, service, tables
from ridgebeam.jobs.imports import do_without_pandas
from ridgebeam.jobs.runner import Runner
from ridgebeam.operations.service import Operations
from ridgebeam.settings import Settings


def create_app(settings: Settings, metrics_folder: Path | None) -> Gate:
    do_without_pandas()
    operations = Operations(settings)
    log, runner, threads = Log(), Runner(operations.store), ThreadPoolExecutor(settings.table_threads)
    worker = Worker(settings, operations, runner, log, Metrics(metrics_folder), Heap(), threads)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with closing(log), operations, threadpool_limits(1), threads:
            runner.start()
            gc.freeze()  # or each full collection would pause to walk all the imported modules
            gc.set_threshold(5000)  # more objects than the requests in hand usually hold
            host = f"[{settings.host}]" if ":" in settings.host else settings.host
            logging.getLogger("ridgebeam").info("Serving on http://%s:%d", host, settings.port)
            yield
            runner.stop()

    return Gate(create_routes(lifespan=lifespan), tables.DIRECT | inference.DIRECT, worker)


def create_routes(**extras: Any) -> FastAPI:
    app = FastAPIOffline(
        title="Ridgebeam",
        version=version("ridgebeam"),
        description=INTRODUCTION,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},
        redirect_slashes=False,
        exception_handlers=dict.fromkeys((HTTPException, Exception), _leave_to_gate),
        **extras,
    )
    for module in tables, registry, inference, service:
        app.include_router(module.router)
    app.mount("/static", service.page_files)
    app.openapi = partial(describe, app)  # type: ignore[method-assign]
    return app


async def _leave_to_gate(request: Request, error: Exception) -> NoReturn:
    if isinstance(error, HTTPException) and error.status_code == 405:
        # Starlette names only the methods of the first route with this path.
        allowed = [
            names
            for names in ("GET, HEAD", "POST", "PUT", "DELETE")
            for route in request.app.routes
            if route.matches({**request.scope, "method": names.partition(",")[0]})[0] is Match.FULL
        ]
        error.headers = {"Allow": ", ".join(allowed) or "GET, HEAD"}  # static files match no route
    raise error
