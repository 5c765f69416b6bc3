import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from alembic import op
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ridgebeam.errors import Conflict, InvalidInput, Unavailable
from ridgebeam.settings import Settings
from ridgebeam.store.schema import REVISION, metadata, models
from ridgebeam.store.store import Store
from tests.backends import eventually, trained
from tests.servers import environment, free_port

OPEN_ON_CUE = """
import sys
from ridgebeam.settings import Settings
from ridgebeam.store.database import open_database
print(flush=True), input()
open_database(Settings())
print("alembic" in sys.modules)
"""

HOLD_A_LOCK = """
from ridgebeam.settings import Settings
from ridgebeam.store.database import open_database
with open_database(Settings()).lock("houses"):
    print(flush=True), input()
"""


def test_the_migrations_build_the_schema(store):
    with store.database.connect() as db:
        assert MigrationContext.configure(db).get_current_revision() == REVISION
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_processes_can_start_at_once_and_later_ones_skip_alembic(backend, tmp_path):
    def open_at_once(count):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        variables = environment(store=tmp_path / "store", **backend)
        started = [
            subprocess.Popen([sys.executable, "-c", OPEN_ON_CUE], env=variables, **options)
            for _ in range(count)
        ]
        for process in started:
            process.stdout.readline()
        for process in started:
            print(file=process.stdin, flush=True)
        return [(process.communicate()[0].strip(), process.returncode) for process in started]

    assert [code for _, code in open_at_once(3)] == [0, 0, 0]
    assert open_at_once(1) == [("False", 0)]


def test_a_migration_that_fails_midway_leaves_nothing(settings, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(op, "create_index", lambda *_: 1 / 0)
        Store(settings)
    with Store(settings) as store:
        assert store.add("houses", trained())["version"] == 1


def is_free(store):
    with store.database.lock("houses", wait=False) as held:
        return held


def test_a_lock_has_one_holder_at_a_time(store):
    holders = []

    def hold(_):
        with store.database.lock("houses"):
            holders.append(None)
            time.sleep(0.001)
            count = len(holders)
            holders.pop()
        return count

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(hold, range(100))) == {1}
    assert is_free(store)
    assert not list(store.settings.store.glob("locks/*"))


@pytest.mark.parametrize(
    ("backend", "fate"),
    [("local", signal.SIGKILL), ("cluster", signal.SIGKILL), ("cluster", signal.SIGSTOP)],
    indirect=["backend"],
)
def test_a_lock_is_free_once_its_holder_dies_or_falls_silent(store, backend, fate):
    lease = 2 if fate == signal.SIGSTOP else 3600
    variables = environment(store=store.settings.store, job_lease_seconds=lease, **backend)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_A_LOCK], env=variables, **pipes) as holder:
        try:
            holder.stdout.readline()
            time.sleep(3 if fate == signal.SIGSTOP else 0)  # a holder that lives outlasts its lease
            assert not is_free(store)
            holder.send_signal(fate)
            eventually(lambda: is_free(store))
        finally:
            holder.kill()


def test_a_waiter_that_froze_does_not_keep_the_lock_that_it_is_given(cluster, tmp_path):
    variables = environment(store=tmp_path, job_lease_seconds=1, **cluster)
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = %s"
    with Store(Settings(store=tmp_path, **cluster)) as store, ExitStack() as later:
        with store.database.lock("houses"), store.database.connect() as db:
            waiter = later.enter_context(subprocess.Popen([sys.executable, "-c", HOLD_A_LOCK], env=variables))
            later.callback(waiter.kill)
            eventually(lambda: db.exec_driver_sql(waiting, ("advisory",)).scalar())
            waiter.send_signal(signal.SIGSTOP)
        eventually(lambda: is_free(store), 30)


def test_a_failed_write_is_rolled_back(store):
    with pytest.raises(ZeroDivisionError), store.database.writing() as db:
        db.execute(models.insert(), {"name": "houses", "last_version": 7})
        raise ZeroDivisionError
    assert store.add("houses", trained())["version"] == 1


def test_a_promotion_is_seen_after_another_program_turns_wal_on(tmp_path):
    with Store(Settings(store=tmp_path)) as store:
        for _ in range(2):
            store.add("houses", trained())
        assert store.model("houses") is store.cached("houses")
        with closing(sqlite3.connect(tmp_path / "registry.sqlite3")) as other:
            other.execute("PRAGMA journal_mode = WAL")
        for version in (1, 2):
            store.catalog.set_alias("houses", "production", version)
            assert (store.cached("houses") or store.model("houses")).card["version"] == version


def test_a_newer_store_is_refused_untouched(settings):
    def contents():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in settings.store.rglob("*")
        }

    with Store(settings) as store:
        store.add("houses", trained())
        with store.database.writing() as db:
            db.exec_driver_sql("UPDATE alembic_version SET version_num = '0999'")
    before = contents()
    with pytest.raises(Conflict, match="format 0999"):
        Store(settings)
    assert contents() == before


@pytest.mark.parametrize(
    ("setting", "module", "extra"),
    [
        ({"database_url": "postgresql://127.0.0.1:1/none"}, "psycopg", "postgres"),
        ({"artifact_url": "s3://none"}, "obstore", "s3"),
    ],
)
def test_a_missing_extra_says_what_to_install(tmp_path, monkeypatch, setting, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Unavailable, match=rf"ridgebeam\[{extra}\].*pip install"):
        Store(Settings(store=tmp_path, **setting))


def test_bad_urls_are_named_without_their_password(tmp_path):
    pytest.importorskip("psycopg")
    for kind, setting in [
        (InvalidInput, {"database_url": "mysql://me:hunter2@127.0.0.1/name"}),
        (InvalidInput, {"database_url": "hunter2"}),
        (InvalidInput, {"artifact_url": "bucket"}),
        (Unavailable, {"database_url": f"postgresql://me:hunter2@127.0.0.1:{free_port()}/name"}),
    ]:
        with pytest.raises(kind) as error:
            Store(Settings(store=tmp_path, **setting))
        assert "hunter2" not in error.value.detail


def test_a_registry_that_is_not_a_database_is_named(tmp_path):
    (tmp_path / "registry.sqlite3").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(Unavailable, match="not a database"):
        Store(Settings(store=tmp_path))
