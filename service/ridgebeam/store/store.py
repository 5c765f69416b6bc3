"""The store: models in and out.

A version's files are durable before its row is written, and are removed only after its row is gone.
So a crash at any moment leaves at worst a file that nothing names.
"""

import threading
import uuid
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from ridgebeam.errors import Conflict, NotFound, Unavailable
from ridgebeam.modeling import storage
from ridgebeam.modeling.model import Model, Trained
from ridgebeam.settings import Settings
from ridgebeam.store import artifacts
from ridgebeam.store.catalog import SUMMARY, Catalog
from ridgebeam.store.database import open_database, timestamp
from ridgebeam.store.faults import STORE_UNAVAILABLE
from ridgebeam.store.files import open_files
from ridgebeam.store.receipts import Receipt
from ridgebeam.store.references import Version, check_name, resolve
from ridgebeam.store.schema import versions

# Called with the new version's number, in the transaction that will add it. It may raise to call that off.
Condition = Callable[[Connection, int], None]


class Store(AbstractContextManager["Store"]):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.files = open_files(settings)
        self.spool = self.files.spool
        self.database = open_database(settings)
        try:
            self.database.migrate()
        except BaseException:
            self.close()
            raise
        self.catalog = Catalog(self.database)
        self._meanings: dict[str, tuple[bytes, str]] = {}  # reference: the stamp then, and the artifact's key
        self._loaded: OrderedDict[str, Model] = OrderedDict()  # by key, least recently used first
        self._sizes: dict[str, int] = {}
        self._loading = threading.Lock()

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def ping(self) -> None:
        with self.database.connect() as db:
            newest = db.scalar(select(versions.c.artifacts).limit(1))
        if not self.files.exists(newest["model"]["key"] if newest else "artifacts"):
            self.files.keys("inputs")  # only a listing tells a missing bucket from a missing file

    def cached(self, reference: str) -> Model | None:
        """The model, if it is loaded and known to be current. Never blocks."""
        meaning = self._meanings.get(reference)
        return self._recall(meaning[1]) if meaning and meaning[0] == self.database.stamp() else None

    def model(self, reference: str) -> Model:
        row = self._resolve(reference)
        try:
            return self._load(row)
        except Unavailable:
            if self._resolve(reference).version == row.version:
                raise
        return self.model(reference)  # its file went because the version was deleted meanwhile

    def trained(self, row: Version) -> Trained:
        """A model with the memory that an update needs."""
        memory = storage.memory_from_data(self._data(row, "memory")) if "memory" in row.artifacts else None
        return Trained(self._load(row), memory)

    def add(
        self,
        name: str,
        trained: Trained,
        receipt: Receipt | None = None,
        follows: int | None = None,
        condition: Condition | None = None,
    ) -> dict[str, Any]:
        """Store a new version durably, and give its card."""
        check_name(name)
        # joblib handles each object in Python, and a card has thousands: as text it is one.
        parts = {"model": storage.model_to_data(trained.model)}
        parts["model"]["card"] = msgspec.json.encode(parts["model"]["card"]).decode()
        if trained.memory is not None:
            parts["memory"] = storage.memory_to_data(trained.memory)
        unique = uuid.uuid4().hex
        keys = {part: f"artifacts/{name}-{unique}.{part}.joblib" for part in parts}
        summary = {field: trained.model.card.get(field) for field in SUMMARY}
        try:
            saved = {part: artifacts.save(self.files, keys[part], data) for part, data in parts.items()}
            with self.database.writing() as db:
                if not (earlier := receipt and receipt.outcome(db)):
                    self.require(keys.values())
                    version, now = self.catalog.next_number(db, name), timestamp()
                    if condition:
                        condition(db, version)
                    row = {"model": name, "version": version, "created_at": now, "follows": follows}
                    db.execute(versions.insert(), {**row, "summary": summary, "artifacts": saved})
                    self.database.announce(db)
                    if receipt:
                        receipt.record(db, f"{name}@{version}")
        except Exception:
            self._discard(name, keys)
            raise
        if earlier:
            self._discard(name, keys)
            return self._card_made(earlier)
        return trained.model.named(name, version, now).card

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

    def require(self, keys: Iterable[str]) -> None:
        """Until its row is written a file looks like a leftover, so look again under the write lock."""
        if not all(map(self.files.exists, keys)):
            raise Unavailable(STORE_UNAVAILABLE, "The store was being cleaned. Try again.")

    def delete(self, reference: str, all_versions: bool = False) -> dict[str, Any]:
        rows = self.catalog.remove(reference, all_versions)
        with suppress(Unavailable):  # the versions are gone; `store check` finds what is left
            for row in rows:
                for artifact in row.artifacts.values():
                    self.files.delete(artifact["key"])
        return {"model": rows[0].model, "versions": [row.version for row in rows]}

    def _discard(self, name: str, keys: dict[str, str]) -> None:
        """Remove the files of a failed write, unless its commit went through after all."""
        with suppress(Unavailable):
            with self.database.writing() as db:
                kept = db.scalars(select(versions.c.artifacts).where(versions.c.model == name)).all()
            if all(saved["model"]["key"] != keys["model"] for saved in kept):
                for key in keys.values():
                    self.files.delete(key)

    def _resolve(self, reference: str) -> Version:
        if self.database.stamp() is None:
            with self.database.connect() as db:
                return resolve(db, reference)
        with self.database.reading() as db:
            row = resolve(db, reference)
            stamp = self.database.stamp()  # no write can commit until this read ends
        assert stamp is not None
        if len(self._meanings) > 16 * self.settings.cache_models:
            self._meanings.clear()
        self._meanings[reference] = stamp, row.artifacts["model"]["key"]
        return row

    def _recall(self, key: str) -> Model | None:
        try:
            self._loaded.move_to_end(key)
            return self._loaded[key]
        except KeyError:
            return None

    def _load(self, row: Version) -> Model:
        key, limits = row.artifacts["model"]["key"], self.settings
        if model := self._recall(key):
            return model
        with self._loading:  # many requests for a newly promoted version load it once
            if model := self._recall(key):
                return model
            data = self._data(row, "model")
            model = storage.model_from_data(data | {"card": msgspec.json.decode(data["card"])})
            model = model.named(row.model, row.version, row.created_at)
            self._sizes[key] = row.artifacts["model"]["bytes"]
            while self._loaded and (
                len(self._sizes) > limits.cache_models or sum(self._sizes.values()) > limits.cache_bytes
            ):
                del self._sizes[self._loaded.popitem(last=False)[0]]
            self._loaded[key] = model
        return model

    def _data(self, row: Version, part: str) -> Any:
        return artifacts.load(self.files, row.artifacts[part], f"{row.model}@{row.version}")
