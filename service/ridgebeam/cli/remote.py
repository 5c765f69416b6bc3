"""A server, behind the methods of `Operations`, so that a command need not know where it runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from ridgebeam.cli.terminal import Progress
from ridgebeam.cli.views import Answer


class Remote(AbstractContextManager["Remote"]):
    def __init__(self, url: str, key: str | None) -> None:
        from ridgebeam.client import Client  # with httpx, which a local command does not need

        self.client = client = Client(url, key)
        self.report, self.export = client.report, client.export
        self.card, self.import_model = _plain(client.card), _plain(client.import_model)
        self.delete_alias, self.cancel = _plain(client.delete_alias), _plain(client.cancel)
        self.predict, self.evaluate = _with_options(client.predict), _with_options(client.evaluate)
        self.explain, self.comparables = _with_options(client.explain), _with_options(client.comparables)
        self.models, self.versions = _with_options(client.models), _with_options(client.versions)
        self.jobs, self.delete = _with_options(client.jobs), _with_options(client.delete)

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def train(
        self, kind: Literal["fit", "update"], source: Path | None, given: dict[str, Any], progress: Progress
    ) -> Answer:
        job = self.client.submit(kind, source, **given)
        if given.get("wait") is False:
            return {"job": job}
        try:
            return _plain(self.client.wait)(job, progress)
        except KeyboardInterrupt:
            self.client.cancel(job)  # as on a local store, an interrupted fit stores nothing
            raise

    def set_alias(self, name: str, alias: str, version: int) -> Answer:
        return _plain(self.client.promote)(name, version, alias)


def _plain(method: Callable[..., BaseModel]) -> Callable[..., Answer]:
    return lambda *args, **kwargs: method(*args, **kwargs).model_dump(exclude_unset=True)


def _with_options(method: Callable[..., BaseModel]) -> Callable[..., Answer]:
    """An operation takes its options as a last argument, and the client takes them as keywords."""
    return lambda *args: _plain(method)(*args[:-1], **args[-1])
