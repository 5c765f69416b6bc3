"""A server, behind the methods of `Operations`, so that a command need not know where it runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from ridgebeam.client import Client
from ridgebeam.client.routes import Progress
from ridgebeam.schemas.card import Answer

Given = Mapping[str, Any]
Plain = dict[str, Any]


class Remote:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.report, self.export = client.report, client.export

    def fit(self, source: Path | None, given: Given, progress: Progress) -> Plain:
        return self._train("fit", source, given, progress)

    def update(self, source: Path | None, given: Given, progress: Progress) -> Plain:
        return self._train("update", source, given, progress)

    def _train(
        self, kind: Literal["fit", "update"], source: Path | None, given: Given, progress: Progress
    ) -> Plain:
        job = self.client.submit(kind, source, **given)
        if given.get("wait") is False:
            return {"job": job}
        try:
            return _plain(self.client.wait(job, progress))
        except KeyboardInterrupt:
            self.client.cancel(job)  # as on a local store, an interrupted fit stores nothing
            raise

    def predict(self, source: Path, given: Given) -> Plain:
        return _plain(self.client.predict(source, **given))

    def evaluate(self, source: Path, given: Given) -> Plain:
        return _plain(self.client.evaluate(source, **given))

    def explain(self, source: Path, given: Given) -> Plain:
        return _plain(self.client.explain(source, **given))

    def comparables(self, source: Path, given: Given) -> Plain:
        return _plain(self.client.comparables(source, **given))

    def models(self, given: Given) -> Plain:
        return _plain(self.client.models(**given))

    def versions(self, name: str, given: Given) -> Plain:
        return _plain(self.client.versions(name, **given))

    def card(self, reference: str) -> Plain:
        return _plain(self.client.card(reference))

    def delete(self, reference: str, given: Given) -> Plain:
        return _plain(self.client.delete(reference, **given))

    def import_model(self, name: str, data: bytes) -> Plain:
        return _plain(self.client.import_model(name, data))

    def set_alias(self, name: str, alias: str, version: int) -> Plain:
        return _plain(self.client.promote(name, version, alias))

    def delete_alias(self, name: str, alias: str) -> Plain:
        return _plain(self.client.delete_alias(name, alias))

    def jobs(self, given: Given) -> Plain:
        return _plain(self.client.jobs(**given))

    def cancel(self, job: str) -> Plain:
        return _plain(self.client.cancel(job))


def _plain(answer: Answer) -> Plain:
    return answer.model_dump(exclude_unset=True)
