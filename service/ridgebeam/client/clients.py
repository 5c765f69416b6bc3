"""The two clients: the same routes over a blocking and an asynchronous connection pool."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Self, cast

import httpx

from ridgebeam.client.routes import Routes
from ridgebeam.client.wire import AsyncWire, BlockingWire
from ridgebeam.errors import InvalidInput

URL = "http://localhost:8000"
TIMEOUT = httpx.Timeout(600, connect=5)


def _pool(url: str, api_key: str | None, given: dict[str, Any]) -> dict[str, Any]:
    try:
        base = httpx.URL(url)
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host or base.query or base.fragment:
        raise InvalidInput("invalid_url", f"The server's URL must look like {URL}.")
    if given.keys() & {"base_url", "params"}:
        raise TypeError("The client sets base_url and params itself.")
    headers = httpx.Headers(given.get("headers"))
    if api_key:
        headers["Authorization"] = f"Bearer {api_key.strip()}"
    return {"timeout": TIMEOUT} | given | {"base_url": base, "headers": headers}


class AsyncClient(Routes):
    """The methods of `Client`, to await."""

    def __init__(self, url: str = URL, api_key: str | None = None, *, retries: int = 3, **http: Any) -> None:
        self._http = httpx.AsyncClient(**_pool(url, api_key, http))
        super().__init__(AsyncWire(self._http, retries))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _blocking[**P, T](
    route: Callable[Concatenate[Routes, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Client, P], T]:
    @wraps(route)
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            route(self._routes, *args, **kwargs).send(None)  # runs to its end, with no event loop
        except StopIteration as end:
            return cast(T, end.value)
        raise AssertionError("A blocking wire never suspends.")

    return call


class Client:
    """A Ridgebeam server. Threads may share one. Other keywords, such as `timeout`, go to httpx."""

    def __init__(self, url: str = URL, api_key: str | None = None, *, retries: int = 3, **http: Any) -> None:
        self._http = httpx.Client(**_pool(url, api_key, http))
        self._routes = Routes(BlockingWire(self._http, retries))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    fit = _blocking(Routes.fit)
    update = _blocking(Routes.update)
    submit = _blocking(Routes.submit)
    wait = _blocking(Routes.wait)
    predict = _blocking(Routes.predict)
    predict_to = _blocking(Routes.predict_to)
    evaluate = _blocking(Routes.evaluate)
    explain = _blocking(Routes.explain)
    explain_to = _blocking(Routes.explain_to)
    comparables = _blocking(Routes.comparables)
    columns = _blocking(Routes.columns)
    infer = _blocking(Routes.infer)
    models = _blocking(Routes.models)
    versions = _blocking(Routes.versions)
    card = _blocking(Routes.card)
    report = _blocking(Routes.report)
    export = _blocking(Routes.export)
    import_model = _blocking(Routes.import_model)
    delete = _blocking(Routes.delete)
    promote = _blocking(Routes.promote)
    rollback = _blocking(Routes.rollback)
    delete_alias = _blocking(Routes.delete_alias)
    jobs = _blocking(Routes.jobs)
    job = _blocking(Routes.job)
    cancel = _blocking(Routes.cancel)
    health = _blocking(Routes.health)
    ready = _blocking(Routes.ready)
    metrics = _blocking(Routes.metrics)
