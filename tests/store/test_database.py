import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from ridgebeam.errors import Conflict, InvalidInput, Unavailable
from ridgebeam.settings import Settings
from ridgebeam.store.schema import REVISION, metadata, models
from ridgebeam.store.store import Store
from tests.backends import trained
from tests.servers import environment, free_port

OPEN_ON_CUE = """
import sys
from ridgebeam.settings import Settings
from ridgebeam.store.database import open_database
print(flush=True), input()
open_database(Settings()).migrate()
print("alembic" in sys.modules)
"""


def test_the_migrations_build_the_schema(store):
    assert store.database.revision() == REVISION
    with store.database.connect() as db:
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


def test_a_failed_write_is_rolled_back(store):
    with pytest.raises(ZeroDivisionError), store.database.writing() as db:
        db.execute(models.insert(), {"name": "houses", "last_version": 7})
        raise ZeroDivisionError
    assert store.add("houses", trained())["version"] == 1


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
