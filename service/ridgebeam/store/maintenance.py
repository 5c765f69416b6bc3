"""Checking a store, and copying it whole."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sqlalchemy import Connection, select

from ridgebeam.errors import Conflict, RidgebeamError
from ridgebeam.store.artifacts import find_fault
from ridgebeam.store.catalog import version_files
from ridgebeam.store.schema import jobs, metadata, versions
from ridgebeam.store.store import Store

THREADS = 4  # each file waits on a disk or a bucket


def find_damage(store: Store) -> Iterator[str]:
    """Compare every file with its checksum, and say what is wrong. It is safe beside a running server."""
    with store.database.connect() as db:
        if db.dialect.name == "sqlite":
            findings = db.exec_driver_sql("PRAGMA integrity_check").scalars().all()
            yield from (f"The registry is damaged: {finding}" for finding in findings if finding != "ok")
        saved = select(*versions.c["model", "version", "artifacts"]).order_by("model", "version")
        # By key, so that a file which many versions share is read once.
        owners = {
            file["key"]: (row, part) for row in db.execute(saved) for part, file in row.artifacts.items()
        }
        inputs = db.execute(select(*jobs.c["id", "input"]).where(jobs.c.input.is_not(None))).all()
    with ThreadPoolExecutor(THREADS) as threads:
        faults = threads.map(lambda owner: find_fault(store.files, *owner), owners.values())
        damage = dict(zip(owners, faults, strict=True))
    for job, key in inputs:
        damage[key] = None if store.files.exists(key) else f"Job {job} has lost its table, {key}."
    with store.database.connect() as db:
        still_named = _named_files(db)
    yield from (detail for key, detail in damage.items() if detail and key in still_named)


def is_empty(store: Store) -> bool:
    with store.database.connect() as db:
        return not any(db.execute(table.select().limit(1)).first() for table in metadata.sorted_tables)


def leftovers(store: Store, *folders: str) -> set[str]:
    """Files that no row names: left by a crash, or being written just now."""
    found = {key for folder in folders for key in store.files.keys(folder)}
    with store.database.connect() as db:
        return found - (_named_files(db) if "artifacts" in folders else _inputs(db))


def remove_leftovers(store: Store, keys: set[str]) -> None:
    if keys:
        with store.database.writing() as db:  # see Store.require
            if db.dialect.name == "postgresql":  # which must not let go of the lock while a bucket is slow
                db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            store.files.delete(*keys - _named_files(db))


def copy_store(source: Store, target: Store) -> int:
    """Copy one moment of a live store into an empty one. Gives the number of versions.

    The files go first and the rows last, in one transaction, so a copy that was cut short can be run again.
    """
    if not is_empty(target):
        raise Conflict("store_not_empty", "The destination already holds a store. Nothing was copied.")
    tried: set[str] = set()
    while True:
        with source.database.reading() as db:
            rows: dict[Any, Any] = {
                table: db.execute(table.select()).mappings().all() for table in metadata.sorted_tables
            }
            named = _named_files(db)
        with ThreadPoolExecutor(THREADS) as threads:
            copied = list(threads.map(partial(_copy_file, source, target), named - tried))
        tried |= named
        if all(copied):  # else a file was deleted since that moment: take a later one
            break
    with target.database.writing() as db:
        for table, content in rows.items():
            if content:
                db.execute(table.insert(), content)
        target.database.announce(db)
    remove_leftovers(target, tried - named)
    return len(rows[versions])


def _copy_file(source: Store, target: Store, key: str) -> bool:
    try:
        with source.files.local(key) as path:
            target.files.keep(key, path)
    except RidgebeamError:
        if source.files.exists(key):
            raise
        return False
    return True


def _inputs(db: Connection) -> set[str]:
    return set(db.scalars(select(jobs.c.input).where(jobs.c.input.is_not(None))))


def _named_files(db: Connection) -> set[str]:
    return _inputs(db) | version_files(db)
