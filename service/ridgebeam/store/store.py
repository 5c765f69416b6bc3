"""The store: models in and out.

A version's files are durable before its row is written, and are removed only after its row is gone.
So a crash at any moment leaves at worst a file that nothing names.
"""

import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import Any

from sqlalchemy import Connection

from ridgebeam.errors import Conflict, NotFound, Unavailable
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.settings import Settings
from ridgebeam.store import artifacts
from ridgebeam.store.cache import ModelCache
from ridgebeam.store.catalog import Catalog, version_files
from ridgebeam.store.database import open_database, timestamp
from ridgebeam.store.faults import STORE_UNAVAILABLE
from ridgebeam.store.files import open_files
from ridgebeam.store.receipts import Receipt
from ridgebeam.store.references import check_name, resolve
from ridgebeam.store.schema import Record

# Called with the new version's number, in the transaction that adds it. It may raise to call that off.
Condition = Callable[[Connection, int], None]


class Store(AbstractContextManager["Store"]):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = open_files(settings)
        self.spool = self.files.spool
        self.database = open_database(settings)
        self.close = self.database.close
        self.catalog = Catalog(self.database)
        self._cache = ModelCache(self.files, settings)
        self._meanings: dict[str, tuple[bytes, str]] = {}  # by reference: a stamp, and a key

    def __exit__(self, *_: object) -> None:
        self.close()

    def ping(self) -> None:
        with self.database.connect() as db:
            db.exec_driver_sql("SELECT 1 FROM alembic_version").all()
        self.files.exists("ping")  # which raises if there is no telling

    def cached(self, reference: str) -> Model | None:
        """The model, if it is loaded and known to be current. Never blocks."""
        meaning = self._meanings.get(reference)
        return self._cache.recall(meaning[1]) if meaning and meaning[0] == self.database.stamp() else None

    def model(self, reference: str) -> Model:
        version = self._resolve(reference)
        try:
            return self._cache.load(version)
        except Unavailable:
            if self._resolve(reference).version == version.version:
                raise
        return self.model(reference)  # its file went because the version was deleted meanwhile

    def _resolve(self, reference: str) -> Record:
        if self.database.stamp() is None:
            with self.database.connect() as db:
                return resolve(db, reference)
        if len(self._meanings) > 16 * self.settings.cache_models:
            self._meanings.clear()
        with self.database.reading() as db:
            version = resolve(db, reference)
            # No write can commit until this read ends, so the stamp is of the state that was read.
            if stamp := self.database.stamp():
                self._meanings[reference] = stamp, version.artifacts["model"]["key"]
        return version

    def trained(self, version: Record) -> Trained:
        """A model with the memory that an update needs."""
        return Trained(artifacts.load_model(self.files, version), artifacts.load_memory(self.files, version))

    def add(
        self,
        name: str,
        trained: Trained,
        receipt: Receipt | None = None,
        condition: Condition | None = None,
        follows: int | None = None,
        hashes: artifacts.Artifact | None = None,
    ) -> dict[str, Any]:
        """Store a new version durably, and give its card.

        An update `follows` its parent, and may share the parent's file of `hashes`.
        """
        check_name(name)
        parts, unique = artifacts.parts_of(trained), uuid.uuid4().hex
        saved = {"hashes": hashes} if hashes else {}
        keys = {part: f"artifacts/{name}-{unique}.{part}.joblib" for part in parts if part not in saved}
        try:
            saved |= {part: artifacts.save(self.files, key, parts[part]) for part, key in keys.items()}
            with self.database.writing() as db:
                earlier = receipt and receipt.outcome(db)
                if not earlier:
                    self.require(keys.values())
                    number, now = self.catalog.next_number(db, name), timestamp()
                    model = trained.model.named(name, number, now)
                    if condition:
                        condition(db, number)
                    self.catalog.add(db, model.card, saved, follows)
                    if receipt:
                        receipt.record(db, f"{name}@{number}")
                    return model.card
        except Exception:
            self._discard(name, keys.values())
            raise
        self._discard(name, keys.values())
        return self._card_made(earlier)

    def require(self, keys: Iterable[str]) -> None:
        """Until its row is written a file looks like a leftover, so look again under the write lock."""
        if not all(map(self.files.exists, keys)):
            raise Unavailable(STORE_UNAVAILABLE, "The store was being cleaned. Try again.")

    def replay(self, receipt: Receipt | None) -> dict[str, Any] | None:
        """The card that the same request gave before."""
        if receipt is None:
            return None
        with self.database.connect() as db:
            earlier = receipt.outcome(db)
        return self._card_made(earlier) if earlier else None

    def _card_made(self, reference: str) -> dict[str, Any]:
        try:
            return self.model(reference).card
        except NotFound:
            detail = f"This Idempotency-Key made {reference}, which has since been deleted. Send a new key."
            raise Conflict("idempotency_key_reused", detail) from None

    def delete(self, reference: str, all_versions: bool = False) -> dict[str, Any]:
        removed = self.catalog.remove(reference, all_versions)
        name = removed[0].model
        keys = {artifact["key"] for version in removed for artifact in version.artifacts.values()}
        if any("hashes" in version.artifacts for version in removed):  # which other versions may share
            self._discard(name, keys)
        else:
            with suppress(Unavailable):  # the versions are gone; `store check` finds what is left
                self.files.delete(*keys)
        return {"model": name, "versions": [version.version for version in removed]}

    def _discard(self, name: str, keys: Iterable[str]) -> None:
        """Remove those of the files that no version of the model names."""
        with suppress(Unavailable):
            with self.database.writing() as db:  # which waits for any commit still in doubt
                named = version_files(db, name)
            self.files.delete(*set(keys) - named)
