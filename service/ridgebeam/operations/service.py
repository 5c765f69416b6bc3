"""A method for each route's work. `source` is a table in any form, and `given` its options as written."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any

import msgspec
from pydantic import Field

from ridgebeam.errors import InvalidInput
from ridgebeam.jobs.queue import Queue
from ridgebeam.jobs.work import Kind, Progress, Work
from ridgebeam.modeling.exports import export_model, import_model
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.modeling.reasons import explain_batches
from ridgebeam.modeling.rules import Linear
from ridgebeam.operations.streaming import JSON, Written, write
from ridgebeam.schemas.columns import ColumnsOptions
from ridgebeam.schemas.merging import merge_options
from ridgebeam.schemas.options import (
    ComparablesOptions,
    EvaluateOptions,
    ExplainOptions,
    Options,
    PredictOptions,
)
from ridgebeam.schemas.registry import PageOptions
from ridgebeam.settings import Settings
from ridgebeam.store.receipts import Receipt
from ridgebeam.store.references import check_name
from ridgebeam.store.store import Store
from ridgebeam.tables.learning import learn_columns
from ridgebeam.tables.opening import open_table
from ridgebeam.tables.table import Table

Given = Mapping[str, Any]
Answer = dict[str, Any]


class DeleteOptions(Options):
    all: bool = Field(False, description="Remove every version of a bare name.")


class AliasOptions(Options):
    version: int = Field(ge=1, lt=2**31, description="The version that the alias is to mean.")


def predict_options(query: Given, body: Given) -> PredictOptions:
    """Of plain data. A client sends the same options again and again, so they are checked once."""
    return _predict_options(msgspec.json.encode((query, body)))


@lru_cache(maxsize=256)
def _predict_options(written: bytes) -> PredictOptions:
    return merge_options(PredictOptions, *msgspec.json.decode(written))


class Operations(AbstractContextManager["Operations"]):
    """Every method may block, except `predict_at_once` and `quick_model`."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, Store(settings)
        self.queue = Queue(self.store)
        self.job, self.cancel = self.queue.get, self.queue.cancel
        self.set_alias, self.delete_alias = self.store.catalog.set_alias, self.store.catalog.delete_alias

    def __exit__(self, *_: object) -> None:
        self.store.close()

    def train(self, kind: Kind, source: Any, given: Given, progress: Progress | None = None) -> Answer:
        """A fit or an update, in this process. A server hands the same work to its runner."""
        work = Work.check(self.settings, kind, source or b"", given, None)
        if not work.options.wait:
            raise InvalidInput("invalid_option", "wait=false needs a server to run the job.")
        return work.run(self.store, progress)

    def predict(self, source: Any, given: Given, content_type: str | None = None) -> Answer:
        table, options = self._open(PredictOptions, source, given, content_type)
        return self.model(options.model).predict(table, options).answer()

    def predict_at_once(self, body: bytes, given: Given) -> Answer | None:
        """For a little JSON. None where the model would have to be loaded, or is slow."""
        table = open_table(body, given, self.settings)
        options = predict_options(given, table.options)
        model = self.quick_model(options.model)
        return model.predict(table, options).answer() if model else None

    @contextmanager
    def predict_table(
        self, source: Any, given: Given, media_type: str = JSON, content_type: str | None = None
    ) -> Iterator[Written]:
        """The answer as JSON, CSV or Arrow, for a table of any size."""
        table, options = self._open(PredictOptions, source, given, content_type)
        batches = self.model(options.model).predict_batches(table, options)
        yield from write(batches, media_type, None if table.held else self.store.spool)

    @contextmanager
    def explain_table(
        self, source: Any, given: Given, media_type: str, content_type: str | None = None
    ) -> Iterator[Written]:
        """The answer as CSV or Arrow, for a table of any size."""
        table, options = self._open(ExplainOptions, source, given, content_type)
        batches = explain_batches(self.model(options.model), table, options)
        yield from write(batches, media_type, None if table.held else self.store.spool)

    def evaluate(self, source: Any, given: Given, content_type: str | None = None) -> Answer:
        table, options = self._open(EvaluateOptions, source, given, content_type)
        model = self.model(options.model)
        return model.evaluate(table, options, self.model(options.against) if options.against else None)

    def explain(self, source: Any, given: Given, content_type: str | None = None) -> Answer:
        table, options = self._open(ExplainOptions, source, given, content_type)
        return self.model(options.model).explain(table, options)

    def comparables(self, source: Any, given: Given, content_type: str | None = None) -> Answer:
        table, options = self._open(ComparablesOptions, source, given, content_type)
        return self.model(options.model).comparables(table, options)

    def columns(self, source: Any, given: Given, content_type: str | None = None) -> Answer:
        table, options = self._open(ColumnsOptions, source, given, content_type)
        learned = learn_columns(table, categorical=options.categorical or (), numeric=options.numeric or ())
        columns = [column.summary() for column in learned.columns]
        return {"rows": learned.rows, "columns": columns, "warnings": table.warnings}

    def _open[Own: Options](
        self, kind: type[Own], source: Any, given: Given, content_type: str | None
    ) -> tuple[Table, Own]:
        table = open_table(source, given, self.settings, content_type)
        return table, merge_options(kind, given, table.options)

    def model(self, reference: str) -> Model:
        return self.store.cached(reference) or self.store.model(reference)

    def quick_model(self, reference: str) -> Model | None:
        """The model, if it is loaded and a few rows would not hold up other requests."""
        model = self.store.cached(reference)
        return model if model and isinstance(model.rule, Linear) else None

    def models(self, given: Given) -> Answer:
        return self.store.catalog.models(PageOptions.parse(given))

    def versions(self, name: str, given: Given) -> Answer:
        return self.store.catalog.versions(name, PageOptions.parse(given))

    def card(self, reference: str) -> Answer:
        return self.model(reference).card

    def delete(self, reference: str, given: Given) -> Answer:
        return self.store.delete(reference, DeleteOptions.parse(given).all)

    def report(self, reference: str) -> str:
        from ridgebeam.web.report import render_report  # with matplotlib, which is slow to load

        return render_report(self.card(reference))

    def export(self, reference: str) -> bytes:
        return export_model(self.model(reference))

    def import_model(self, name: str, data: bytes, idempotency_key: str | None = None) -> Answer:
        check_name(name)
        receipt = Receipt.of(idempotency_key, "import", name, data)
        return self.store.add(name, Trained(import_model(data), None), receipt)

    def jobs(self, given: Given) -> Answer:
        return self.queue.page(PageOptions.parse(given))
