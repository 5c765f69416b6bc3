"""A method for each route.

A `table` is a path, a file's bytes, a pandas, polars or Arrow frame, records, one record, a dict of columns,
an array or a pair (X, y). `options` are those of the route, checked here before anything is sent.
"""

import json
import time
import uuid
from collections.abc import Callable
from os import PathLike
from typing import IO, Any, Literal
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from ridgebeam.client.payload import ARROW, as_arrow, as_it_stands, as_query
from ridgebeam.client.wire import Sink, Wire, refusal
from ridgebeam.errors import Conflict, InvalidInput, RidgebeamError, Unavailable
from ridgebeam.schemas.answers import Comparables, Evaluation, Explanation, Predictions
from ridgebeam.schemas.card import Answer, Card
from ridgebeam.schemas.columns import Columns, ColumnsOptions
from ridgebeam.schemas.options import (
    ComparablesOptions,
    EvaluateOptions,
    ExplainOptions,
    FitOptions,
    Options,
    PredictOptions,
    UpdateOptions,
)
from ridgebeam.schemas.registry import (
    Accepted,
    Alias,
    Deleted,
    Job,
    JobList,
    ModelList,
    PageOptions,
    VersionList,
)

Format = Literal["csv", "arrow"]
Progress = Callable[[float, str], object]
JSON = {"Content-Type": "application/json"}
RETRIES_WHILE_WAITING = 12  # about 40 seconds, which outlasts a restart of the server


class Routes:
    def __init__(self, wire: Wire[Any]) -> None:
        self._wire = wire

    async def fit(
        self, /, table: Any = None, y: Any = None, *, progress: Progress | None = None, **options: Any
    ) -> Card:
        """Train and store a new version, however long it takes. `progress` gets a share and a stage."""
        return await self.wait(await self.submit("fit", _with(table, y), **_waiting(options)), progress)

    async def update(
        self, /, table: Any = None, y: Any = None, *, progress: Progress | None = None, **options: Any
    ) -> Card:
        """Add rows to a model, as a new version."""
        return await self.wait(await self.submit("update", _with(table, y), **_waiting(options)), progress)

    async def submit(
        self,
        /,
        kind: Literal["fit", "update"],
        table: Any = None,
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> str:
        """Queue a fit or an update, and return its job's id."""
        checked = (FitOptions if kind == "fit" else UpdateOptions).parse(options | {"wait": False})
        response = await self._post(_path(kind), table, checked, _once(idempotency_key))
        return _read(Accepted, response).job

    async def wait(self, job: str, progress: Progress | None = None) -> Card:
        """Follow a job to its card, or raise its error."""
        started, retries = time.monotonic(), self._wire.retries and RETRIES_WHILE_WAITING
        while True:
            try:
                state = _read(Job, await self._wire.exchange("GET", _path("jobs", job), retries=retries))
            except Unavailable as error:
                raise Unavailable(error.code, f"Job {job} may still finish. {error}") from error
            if progress:
                progress(state.progress, state.stage or state.status)
            if state.status not in ("queued", "running"):
                break
            await self._wire.sleep(min(0.02 + (time.monotonic() - started) / 10, 1))
        if state.status == "cancelled":
            raise Conflict("cancelled", f"Job {job} was cancelled.")
        if state.error or not state.result:
            raise RidgebeamError.from_problem(state.model_dump()["error"])
        if isinstance(state.result, Card):
            return state.result
        return await self.card(f"{state.result.model}@{state.result.version}")

    async def predict(self, /, table: Any, **options: Any) -> Predictions:
        """One prediction for each row, in order."""
        return _read(Predictions, await self._post("/predict", table, PredictOptions.parse(options)))

    async def predict_to(
        self, /, file: IO[bytes], table: Any, *, format: Format = "csv", **options: Any
    ) -> list[str]:
        """Stream predictions into a binary file, and return the codes of the warnings."""
        return await self._stream("/predict", table, PredictOptions.parse(options), format, file)

    async def evaluate(self, /, table: Any, y: Any = None, **options: Any) -> Evaluation:
        """Score a model on labelled rows."""
        response = await self._post("/evaluate", _with(table, y), EvaluateOptions.parse(options))
        return _read(Evaluation, response)

    async def explain(self, /, table: Any, **options: Any) -> Explanation:
        """Each prediction, split over the columns."""
        return _read(Explanation, await self._post("/explain", table, ExplainOptions.parse(options)))

    async def explain_to(
        self, /, file: IO[bytes], table: Any, *, format: Format = "csv", **options: Any
    ) -> list[str]:
        """As `predict_to`, with a column for each contribution."""
        return await self._stream("/explain", table, ExplainOptions.parse(options), format, file)

    async def comparables(self, /, table: Any, **options: Any) -> Comparables:
        """The most similar training rows, from a model fitted with keep_rows=True."""
        return _read(Comparables, await self._post("/comparables", table, ComparablesOptions.parse(options)))

    async def columns(self, /, table: Any, **options: Any) -> Columns:
        """How a table's columns would be read, with no fit."""
        return _read(Columns, await self._post("/columns", table, ColumnsOptions.parse(options)))

    async def infer(self, model: str, request: dict[str, Any]) -> dict[str, Any]:
        """A request and its answer in the Open Inference Protocol's JSON."""
        path, body = _path("v2", "models", model, "infer"), json.dumps(request).encode()
        return _read(Answer, await self._wire.exchange("POST", path, body=body, headers=JSON)).model_dump()

    async def models(self, /, **page: int) -> ModelList:
        """A page of the stored models, by `limit` and `offset`."""
        return await self._page(ModelList, "/models", page)

    async def versions(self, /, name: str, **page: int) -> VersionList:
        """A page of a model's versions, newest first."""
        return await self._page(VersionList, _path("models", name, "versions"), page)

    async def card(self, model: str) -> Card:
        return _read(Card, await self._wire.exchange("GET", _path("models", model)))

    async def report(self, model: str) -> str:
        """A self-contained HTML page."""
        return (await self._wire.exchange("GET", _path("models", model, "report"))).text

    async def export(self, model: str) -> bytes:
        """One version as a data-only file, for `import_model` or `ridgebeam.load`."""
        return (await self._wire.exchange("GET", _path("models", model, "export"))).content

    async def import_model(self, name: str, export: bytes | str | PathLike[str]) -> Card:
        """Store an export as the next version of `name`."""
        return _read(Card, await self._post(_path("models", name, "import"), export, Options(), _once(None)))

    async def delete(self, model: str, *, all: bool = False) -> Deleted:
        """Remove one version, or with `all` every version of a name."""
        query = {"all": True} if all else None
        return _read(Deleted, await self._wire.exchange("DELETE", _path("models", model), query=query))

    async def promote(self, name: str, version: int, alias: str = "production") -> Alias:
        """Point an alias at a version. The bare name means the alias `production`."""
        path, body = _path("models", name, "aliases", alias), f'{{"version": {version}}}'.encode()
        return _read(Alias, await self._wire.exchange("PUT", path, body=body, headers=JSON))

    async def rollback(self, name: str, alias: str = "production") -> Alias:
        """Point an alias back at the version that it meant before."""
        return await self.promote(name, previous_version(await self.versions(name, limit=1), alias), alias)

    async def delete_alias(self, name: str, alias: str) -> Alias:
        return _read(Alias, await self._wire.exchange("DELETE", _path("models", name, "aliases", alias)))

    async def jobs(self, /, **page: int) -> JobList:
        """A page of the jobs, newest first."""
        return await self._page(JobList, "/jobs", page)

    async def job(self, job: str) -> Job:
        return _read(Job, await self._wire.exchange("GET", _path("jobs", job)))

    async def cancel(self, job: str) -> Job:
        return _read(Job, await self._wire.exchange("DELETE", _path("jobs", job)))

    async def health(self) -> bool:
        """Whether the server answers at all."""
        return await self._probe("/health")

    async def ready(self) -> bool:
        """Whether the server can reach its store."""
        return await self._probe("/ready")

    async def metrics(self) -> str:
        """The server's metrics, in Prometheus's text format."""
        return (await self._wire.exchange("GET", "/metrics")).text

    async def _probe(self, path: str) -> bool:
        try:
            await self._wire.exchange("GET", path, retries=0)
        except Unavailable:
            return False
        return True

    async def _page[A: Answer](self, kind: type[A], path: str, page: dict[str, int]) -> A:
        return _read(kind, await self._wire.exchange("GET", path, query=as_query(PageOptions.parse(page))))

    async def _stream(
        self, path: str, table: Any, options: Options, form: Format, file: IO[bytes]
    ) -> list[str]:
        accept = {"Accept": {"csv": "text/csv", "arrow": ARROW}[form]}
        response = await self._post(path, table, options, accept, file.write)
        return list(filter(None, response.headers.get_list("Ridgebeam-Warnings", split_commas=True)))

    async def _post(
        self,
        path: str,
        table: Any,
        options: Options,
        headers: dict[str, str] | None = None,
        sink: Sink | None = None,
    ) -> httpx.Response:
        body, query = as_it_stands(table), as_query(options)
        if body is None:
            body, target = await self._wire.compute(lambda: as_arrow(table))
            if target and isinstance(options, FitOptions):
                query.setdefault("target", target)
        return await self._wire.exchange("POST", path, query=query, body=body, headers=headers, sink=sink)


def previous_version(history: VersionList, alias: str) -> int:
    """Not the version numbered one less, which may be an experiment that never went live."""
    for entry in history.aliases:
        if entry.alias == alias and entry.previous is not None:
            return entry.previous
    raise Conflict("no_earlier_version", f"{history.model}@{alias} has no earlier version to go back to.")


def _read[A: Answer](kind: type[A], response: httpx.Response) -> A:
    try:
        return kind.model_validate_json(response.content)
    except ValidationError as invalid:
        raise refusal(response) from invalid


def _path(*parts: str) -> str:
    if any(not part.strip(".") or "/" in part for part in parts):  # these would name another route
        raise InvalidInput("invalid_name", "A name or an id cannot be empty or all dots, or hold a '/'.")
    return "".join(f"/{quote(part, safe='@')}" for part in parts)


def _with(table: Any, y: Any) -> Any:
    return table if y is None else (table, y)


def _once(key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": key or str(uuid.uuid4())}


def _waiting(options: dict[str, Any]) -> dict[str, Any]:
    if options.get("wait") not in (None, True):
        raise InvalidInput("invalid_option", "This method returns a card. To get a job instead, call submit.")
    return options
