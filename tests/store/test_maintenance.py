import threading
import time

import pytest
from typer.testing import CliRunner

from ridgebeam.cli.store import app
from ridgebeam.errors import Conflict, InvalidInput, NotFound, Unavailable
from ridgebeam.jobs.queue import Queue
from ridgebeam.jobs.work import Work
from ridgebeam.schemas.registry import PageOptions
from ridgebeam.settings import Settings
from ridgebeam.store.maintenance import copy_store, find_damage, leftovers, remove_leftovers
from ridgebeam.store.store import Store
from tests.backends import LINEAR, sales, trained


def run(*arguments, **settings):
    variables = {f"RIDGEBEAM_{name.upper()}": str(value) for name, value in settings.items()}
    return CliRunner().invoke(app, list(map(str, arguments)), env=variables, catch_exceptions=False)


def fill(store):
    for seed in range(3):
        store.add("houses", trained(seed))
    store.delete("houses@3")
    store.catalog.set_alias("houses", "production", 1)
    Queue(store).add("fit", Work.check(store.settings, "fit", sales(), LINEAR, None, "key"))


def assert_same_and_working(copy, original):
    assert copy.catalog.versions("houses", PageOptions()) == original.catalog.versions(
        "houses", PageOptions()
    )
    assert copy.model("houses").card == original.model("houses@1").card
    queue = Queue(copy)
    with queue.take() as lease:
        assert queue.add("fit", Work.check(copy.settings, "fit", sales(), LINEAR, None, "key")) == lease.job
        assert queue.run(lease)["version"] == 4


def test_a_backup_restores_versions_aliases_numbers_and_jobs(store, backend, tmp_path):
    fill(store)
    result = run("backup", tmp_path / "backup", store=store.settings.store, **backend)
    assert (result.exit_code, result.output) == (0, "Versions copied: 2.\nNo damage found.\n")
    with pytest.raises(Conflict, match="already holds"):
        run("backup", tmp_path / "backup", store=store.settings.store, **backend)
    with Store(Settings(store=(tmp_path / "backup").rename(tmp_path / "restored"))) as restored:
        assert_same_and_working(restored, store)


def test_copy_moves_a_local_store_to_postgres_and_s3(cluster, tmp_path):
    with Store(Settings(store=tmp_path / "local")) as local:
        fill(local)
        assert run("copy", "--store", tmp_path / "local", **cluster).exit_code == 0
        with Store(Settings(store=tmp_path / "replica", **cluster)) as replica:
            assert_same_and_working(replica, local)
        assert list(find_damage(local)) == []


def test_a_backup_is_of_one_moment_while_the_store_changes(store, tmp_path, monkeypatch):
    fill(store)
    local, one_at_a_time = store.files.local, threading.Lock()

    def change_then_read(key):
        with one_at_a_time:
            if store.model("houses").card["version"] == 1:
                store.add("houses", trained())
                store.catalog.set_alias("houses", "production", 4)
                store.delete("houses@1")
        return local(key)

    monkeypatch.setattr(store.files, "local", change_then_read)
    with Store(Settings(store=tmp_path / "backup")) as backup:
        copy_store(store, backup)
        assert backup.catalog.versions("houses", PageOptions()) == store.catalog.versions(
            "houses", PageOptions()
        )
        assert (list(find_damage(backup)), leftovers(backup, "artifacts", "inputs")) == ([], set())


def test_check_reports_damage_and_leftovers(store, backend, tmp_path):
    where = {"store": store.settings.store, **backend}
    fill(store)
    store.files.keep("artifacts/stray", b"stray")
    result = run("check", **where)
    assert (result.exit_code, "Leftover" in result.output, "artifacts/stray" in result.output) == (
        0,
        True,
        True,
    )
    assert run("check", "--clean", **where).output == "Removed artifacts/stray\nNo damage found.\n"

    store.files.delete(*store.files.keys("inputs"))
    store.files.keep(min(key for key in store.files.keys("artifacts") if "memory" in key), b"rot")
    for result in (run("check", **where), run("backup", tmp_path / "backup", **where)):
        assert result.exit_code == 1
        assert (result.output.count("is damaged"), result.output.count("has lost its table")) == (1, 1)


def test_a_store_that_fails_in_mid_check_is_not_called_damaged(store, monkeypatch):
    def fail(_):
        raise Unavailable("store_unavailable", "The store could not read a file.")

    fill(store)
    monkeypatch.setattr(store.files, "open", fail)
    with pytest.raises(Unavailable, match="could not read"):
        list(find_damage(store))


def test_cleaning_beside_a_write_fails_that_write_and_damages_nothing(store, monkeypatch):
    put = store.files.put

    def put_then_clean(key, spooled):
        put(key, spooled)
        remove_leftovers(store, leftovers(store, "artifacts"))

    monkeypatch.setattr(store.files, "put", put_then_clean)
    with pytest.raises(Unavailable, match="being cleaned"):
        store.add("houses", trained())
    assert store.catalog.models(PageOptions())["total"] == 0


def test_cleaning_keeps_the_write_lock_while_a_bucket_is_slow(cluster, tmp_path, monkeypatch):
    with Store(Settings(store=tmp_path, **cluster)) as store:
        store.files.keep("artifacts/stray", b"stray")
        store.database.begin_write = store.database.begin_write.replace("'20s'", "'500ms'")
        delete = store.files.delete
        monkeypatch.setattr(store.files, "delete", lambda *keys: time.sleep(1) or delete(*keys))
        remove_leftovers(store, {"artifacts/stray"})  # its commit would fail, had the session been ended
        assert store.files.keys("artifacts") == []


def test_cleaning_is_refused_when_the_registry_may_be_the_wrong_one(tmp_path):
    with Store(Settings(store=tmp_path / "store")) as store:
        store.add("houses", trained())
    other = f"sqlite:///{tmp_path}/other.db"
    with pytest.raises(InvalidInput, match="names another"):
        run("check", "--clean", "--store", tmp_path / "store", database_url=other)
    with pytest.raises(Conflict, match="never been used"):
        run("check", "--clean", store=tmp_path / "store", database_url=other)
    assert run("check", store=tmp_path / "store").output == "No damage found.\n"


def test_a_mistyped_folder_is_not_taken_for_an_empty_store(tmp_path):
    with pytest.raises(NotFound, match="no store"):
        run("check", "--store", tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
