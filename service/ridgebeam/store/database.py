"""Transactions and locks on the registry, in SQLite or PostgreSQL.

Writes are short and take turns under one lock, so both databases behave alike.
"""

import fcntl
import os
import sqlite3
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy import Connection, exc

from ridgebeam.errors import Conflict, InvalidInput, NotFound
from ridgebeam.settings import Settings
from ridgebeam.store.faults import failing_cleanly, import_extra
from ridgebeam.store.schema import REVISION

REGISTRY = "registry.sqlite3"


def timestamp(days_ago: float = 0) -> str:
    """RFC 3339 in UTC, which sorts as text."""
    return (datetime.now(UTC) - timedelta(days_ago)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Database(ABC):
    begin_snapshot: str
    begin_write: str

    def __init__(self, url: sql.URL, **options: Any) -> None:
        # Transactions are begun by hand: the drivers' own BEGIN takes no write lock.
        self.engine = sql.create_engine(url, isolation_level="AUTOCOMMIT", hide_parameters=True, **options)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """For statements that each stand alone."""
        with (
            failing_cleanly("use its registry", exc.DBAPIError, exc.TimeoutError),
            self.engine.connect() as db,
        ):
            yield db

    def reading(self) -> AbstractContextManager[Connection]:
        """For reads that must see one state."""
        return self._transaction(self.begin_snapshot)

    def writing(self) -> AbstractContextManager[Connection]:
        """All or nothing, durable on leaving."""
        return self._transaction(self.begin_write)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.connect() as db:  # which rolls back what is left open
            db.exec_driver_sql(begin)
            yield db
            db.exec_driver_sql("COMMIT")

    def migrate(self) -> None:
        with self.connect() as db:
            is_made = sql.inspect(db).has_table("alembic_version")
            revision = db.scalar(sql.text("SELECT version_num FROM alembic_version")) if is_made else None
        if revision == REVISION:
            return
        if revision and revision > REVISION:
            detail = f"The store has format {revision}, and this release reads up to {REVISION}."
            raise Conflict("newer_store", f"{detail} Upgrade Ridgebeam. The store was not changed.")
        from alembic import command, config  # slow to import, and seldom needed

        with self.writing() as db:
            alembic = config.Config(attributes={"connection": db})
            alembic.set_main_option("script_location", "ridgebeam.store:migrations")
            command.upgrade(alembic, "head")

    def stamp(self) -> bytes | None:
        """A value that changes with every `announce`. Never blocks. None where only a query can tell."""
        return None

    def announce(self, db: Connection) -> None:  # noqa: B027
        """Say, within a write, that a reference may now mean another version."""

    @abstractmethod
    def lock(self, name: str, wait: bool = True) -> AbstractContextManager[bool]:
        """Hold `name` against all other threads and processes, and say if it was had. The dead let go."""

    def close(self) -> None:
        self.engine.dispose()


class SQLite(Database):
    """With a rollback journal: WAL can corrupt before SQLite 3.51.3, and needs a writable folder to read."""

    begin_snapshot = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: Path) -> None:
        self.path = path
        with failing_cleanly(f"open {path}"):
            if not path.exists():
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                # A checkout has the folder already. One with other uses keeps its mode.
                if set(os.listdir(path.parent)) <= {"README.md"} and path.parent.stat().st_uid == os.getuid():  # noqa: PTH208
                    path.parent.chmod(0o700)
                path.touch(0o600)
            # Open to the end, since closing any descriptor of a file drops SQLite's locks on it.
            self._header = os.open(path, os.O_RDONLY)
        super().__init__(sql.URL.create("sqlite", database=str(path)), creator=self._open)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with super().connect() as db:
            if not os.path.samestat(self.path.stat(), os.fstat(self._header)):
                raise OSError("the file was replaced, so restart the server")
            yield db

    def _open(self) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode=rw"
        connection = sqlite3.connect(uri, timeout=30, check_same_thread=False, uri=True)
        try:
            connection.execute("PRAGMA synchronous = EXTRA")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def stamp(self) -> bytes | None:
        """The header's user_version. It lags once another program has turned WAL on, which lasts."""
        header = os.pread(self._header, 64, 0)
        return header[60:] if header[18:19] == b"\x01" else None

    def announce(self, db: Connection) -> None:
        count = db.exec_driver_sql("PRAGMA user_version").scalar_one()
        db.exec_driver_sql(f"PRAGMA user_version = {(count + 1) % 2**31}")

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[bool]:
        path = self.path.with_name("locks") / name
        while True:
            with failing_cleanly("take a lock"):
                path.parent.mkdir(0o700, exist_ok=True)
                file = os.fdopen(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600), "wb")
            with file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    break
                if os.fstat(file.fileno()).st_nlink:  # else its last holder removed it: take the new one
                    try:
                        yield True
                    finally:
                        path.unlink(missing_ok=True)
                    return
        yield False

    def close(self) -> None:
        super().close()
        if self._header >= 0:
            os.close(self._header)
            self._header = -1


class PostgreSQL(Database):
    LOCKS = 0x52494447  # our own range of advisory locks
    begin_snapshot = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    # The timeouts keep a frozen replica from holding up the others.
    begin_write = f"""BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '30s';
        SET LOCAL idle_in_transaction_session_timeout = '20s'; SELECT pg_advisory_xact_lock({LOCKS}, 0)"""

    def __init__(self, url: sql.URL, settings: Settings) -> None:
        import_extra("psycopg", "postgres", "DATABASE_URL")
        patience = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
        url = url.set(drivername="postgresql+psycopg", query={**patience, **url.query})
        # Each running job keeps a connection, for its lock.
        super().__init__(url, pool_pre_ping=True, pool_timeout=5, max_overflow=10 + settings.fit_workers)
        self._lease_seconds = settings.job_lease_seconds

    @contextmanager
    def lock(self, name: str, wait: bool = True) -> Iterator[bool]:
        """The database would take hours to miss a replica that is cut off, so the holder keeps talking."""
        take = sql.func.pg_advisory_lock if wait else sql.func.pg_try_advisory_lock
        released = threading.Event()

        def keep_talking() -> None:
            try:
                while not released.wait(self._lease_seconds / 4):
                    db.exec_driver_sql("SELECT 1")
                db.exec_driver_sql("RESET idle_session_timeout; SELECT pg_advisory_unlock_all()")
            except exc.DBAPIError:
                db.invalidate()  # the lock ends with its session

        with self.connect() as db:
            # Set first, since a replica may freeze while it waits, and is given the lock all the same.
            db.exec_driver_sql(f"SET idle_session_timeout = '{self._lease_seconds:f}s'")
            answer = db.scalar(sql.select(take(self.LOCKS + 1, zlib.crc32(name.encode()) >> 1)))
            talker = threading.Thread(target=keep_talking, daemon=True)
            talker.start()
            try:
                yield answer is not False
            finally:
                released.set()
                talker.join()


def require_store(settings: Settings) -> None:
    """For commands that only make sense on a store that exists: opening one would create it."""
    if settings.database_url is None and not (settings.store / REGISTRY).exists():
        raise NotFound("no_store", f"There is no store in {settings.store}.")


def open_database(settings: Settings) -> Database:
    database = _choose_database(settings)
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return database


def _choose_database(settings: Settings) -> Database:
    if settings.database_url is None:
        return SQLite(settings.store.resolve() / REGISTRY)
    with suppress(exc.ArgumentError, ValueError):
        url = sql.make_url(settings.database_url.get_secret_value())
        if url.get_backend_name() in ("postgresql", "postgres"):
            return PostgreSQL(url, settings)
        if url.get_backend_name() == "sqlite" and url.database:
            return SQLite(Path(url.database).resolve())
    raise InvalidInput("invalid_setting", "RIDGEBEAM_DATABASE_URL must be like postgresql://user@host/name.")
