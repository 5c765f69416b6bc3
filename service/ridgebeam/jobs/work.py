"""One fit or update, from its table to a stored version. Waiting fits, jobs and the command line share it."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection

from ridgebeam.errors import InvalidInput, Unavailable
from ridgebeam.jobs.sources import dask_mapper, find_source
from ridgebeam.schemas.merging import merge_options
from ridgebeam.schemas.options import FitOptions, UpdateOptions
from ridgebeam.settings import Settings
from ridgebeam.store.receipts import Receipt
from ridgebeam.store.references import Version, resolve_parent
from ridgebeam.store.store import Condition, Store
from ridgebeam.tables.opening import envelope_options, open_table
from ridgebeam.tables.table import Table

Kind = Literal["fit", "update"]
Progress = Callable[[float, str], None]
OPTIONS: dict[str, type[FitOptions | UpdateOptions]] = {"fit": FitOptions, "update": UpdateOptions}


class _Overtaken(Exception):
    """An update's parent is no longer the version to build on."""


@dataclass(frozen=True)
class Work:
    options: FitOptions | UpdateOptions
    body: bytes | Path
    content_type: str | None
    receipt: Receipt | None = None

    @classmethod
    def check(
        cls,
        settings: Settings,
        kind: Kind,
        body: bytes | Path,
        query: Mapping[str, Any],
        content_type: str | None,
        key: str | None = None,
    ) -> "Work":
        """All that can be refused without reading the rows."""
        inside = envelope_options(body, settings) if body else {}
        options = merge_options(OPTIONS[kind], query, inside)
        if options.source is not None:
            if body:
                raise InvalidInput("conflicting_options", "Send a table or name a source, not both.")
            find_source(options.source, settings.data_root)
        return cls(options, body, content_type, Receipt.of(key, kind, options.given(), body))

    def table(self, settings: Settings) -> Table:
        source = self.options.source
        rows = self.body if source is None else find_source(source, settings.data_root)
        return open_table(rows, self.options.given(), settings, self.content_type)

    def run(
        self, store: Store, progress: Progress | None = None, condition: Condition | None = None
    ) -> dict[str, Any]:
        from ridgebeam.modeling.fit import fit  # with SciPy, which a serving process does without
        from ridgebeam.modeling.update import update

        settings, options = store.settings, self.options
        table = self.table(settings)
        scheduler = options.source and settings.dask_scheduler
        with dask_mapper(scheduler) if scheduler else nullcontext(map) as mapper:
            if isinstance(options, FitOptions):
                trained = fit(table, options, settings, progress, mapper)
                return store.add(options.model, trained, self.receipt, None, condition)

            def current_parent() -> Version:
                with store.database.reading() as db:
                    return resolve_parent(db, options.model)

            def unless_overtaken(db: Connection, version: int) -> None:
                if resolve_parent(db, options.model).version != parent.version:
                    raise _Overtaken
                if condition:
                    condition(db, version)

            # Updates of a model take turns. A fit, promotion or deletion meanwhile makes one start again.
            with store.database.turn(current_parent().model):
                while True:
                    if card := store.replay(self.receipt):
                        return card
                    parent = current_parent()
                    try:
                        trained = update(store.trained(parent), table, options, settings, progress, mapper)
                        return store.add(
                            parent.model, trained, self.receipt, parent.version, unless_overtaken
                        )
                    except (_Overtaken, Unavailable):
                        if current_parent().version == parent.version:
                            raise
