"""One fit or update, from its table to a stored version. Waiting fits, jobs and the command line share it."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Connection

from ridgebeam.errors import InvalidInput, Unavailable
from ridgebeam.jobs.dask import dask_mapper
from ridgebeam.jobs.sources import find_source
from ridgebeam.schemas.merging import merge_options
from ridgebeam.schemas.options import FitOptions, UpdateOptions
from ridgebeam.settings import Settings
from ridgebeam.store.receipts import Receipt
from ridgebeam.store.references import check_name, resolve_parent
from ridgebeam.store.schema import Record
from ridgebeam.store.store import Condition, Store
from ridgebeam.tables.learning import Mapper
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
    ) -> Work:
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

        settings, options = store.settings, self.options
        table = self.table(settings)
        scheduler = settings.dask_scheduler if options.source and not table.held else None
        mapping = dask_mapper(scheduler) if scheduler else nullcontext(map)
        if isinstance(options, FitOptions):
            with mapping as mapper:
                trained = fit(table, options, settings, progress, mapper)
            return store.add(options.model, trained, self.receipt, condition)
        check_name(name := options.model.partition("@")[0])
        with store.database.lock(name), mapping as mapper:  # updates of a model take turns
            return self._update(store, table, options, progress, mapper, condition)

    def _update(
        self,
        store: Store,
        table: Table,
        options: UpdateOptions,
        progress: Progress | None,
        mapper: Mapper,
        condition: Condition | None,
    ) -> dict[str, Any]:
        """A fit, promotion or deletion meanwhile makes it start again, from the new parent."""
        from ridgebeam.modeling.update import update

        def current_parent() -> Record:
            with store.database.reading() as db:
                return resolve_parent(db, options.model)

        def unless_overtaken(db: Connection, version: int) -> None:
            if resolve_parent(db, options.model).version != parent.version:
                raise _Overtaken
            if condition:
                condition(db, version)

        while not (card := store.replay(self.receipt)):
            parent = current_parent()
            try:
                old = store.trained(parent)
                new = update(old, table, options, store.settings, progress, mapper)
                unchanged = old.memory and new.memory and new.memory.hashes is old.memory.hashes
                hashes = parent.artifacts.get("hashes") if unchanged else None
                return store.add(parent.model, new, self.receipt, unless_overtaken, parent.version, hashes)
            except _Overtaken:
                continue
            except Unavailable:  # the parent's files go with it, if it is deleted
                if current_parent().version == parent.version:
                    raise
        return card
