import errno
import os
import pwd
import random
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from ridgebeam.errors import Conflict, InvalidInput, NotFound, Unavailable
from ridgebeam.modeling.model import Trained
from ridgebeam.schemas.options import PredictOptions
from ridgebeam.settings import Limits, Settings
from ridgebeam.store import artifacts
from ridgebeam.store.maintenance import leftovers
from ridgebeam.store.receipts import Receipt
from ridgebeam.store.references import resolve
from ridgebeam.store.schema import versions
from ridgebeam.store.store import Store
from ridgebeam.tables.opening import open_table
from tests.backends import HOUSE, trained


def price(model):
    return model.predict(open_table(HOUSE, {}, Limits()), PredictOptions()).values[0]


def contents(store, key):
    with store.files.open(key) as file:
        return file.read()


def row_of(store, reference):
    with store.database.connect() as db:
        return resolve(db, reference)


def test_a_stored_model_predicts_the_same_in_another_store_object(store, settings):
    card = store.add("houses", trained())
    with Store(settings) as other:
        assert other.model("houses").card == card
        assert price(other.model("houses@1")) == price(trained().model)
        assert other.trained(row_of(other, "houses")).memory is not None
    assert (card["model"], card["version"]) == ("houses", 1)


def test_concurrent_writes_get_distinct_numbers_that_are_never_reused(store):
    model = trained()
    with ThreadPoolExecutor(4) as pool:
        numbers = list(pool.map(lambda _: store.add("houses", model)["version"], range(8)))
    assert sorted(numbers) == list(range(1, 9))
    assert store.delete("houses", all_versions=True) == {"model": "houses", "versions": sorted(numbers)}
    assert store.files.keys("artifacts") == []
    assert store.add("houses", model)["version"] == 9


def test_every_change_reaches_another_readers_next_look(store, settings):
    with Store(settings) as reader:

        def seen():
            return (reader.cached("houses") or reader.model("houses")).card["version"]

        for change, expected in [
            (lambda: store.add("houses", trained(1)), 1),
            (lambda: store.add("houses", trained(2)), 2),
            (lambda: store.catalog.set_alias("houses", "production", 1), 1),
            (lambda: store.add("houses", trained(3)), 1),
            (lambda: store.catalog.set_alias("houses", "production", 2), 2),
            (lambda: store.catalog.delete_alias("houses", "production"), 3),
            (lambda: store.delete("houses@3"), 2),
        ]:
            change()
            assert (seen(), seen()) == (expected, expected)
        assert (reader.cached("houses") is None) == bool(settings.database_url)
        store.delete("houses", all_versions=True)
        with pytest.raises(NotFound):
            seen()


def test_a_version_deleted_while_it_loads_gives_way_to_the_next(store, monkeypatch):
    store.add("houses", trained(1))
    store.add("houses", trained(2))
    read = store.files.open

    def delete_then_read(key):
        monkeypatch.setattr(store.files, "open", read)
        store.delete("houses@2")
        return read(key)

    monkeypatch.setattr(store.files, "open", delete_then_read)
    assert store.model("houses").card["version"] == 1


@pytest.mark.parametrize(("limit", "kept"), [({"cache_models": 2}, [1, 3]), ({"cache_bytes": 1}, [3])])
def test_the_cache_drops_the_least_recently_used(tmp_path, limit, kept):
    with Store(Settings(store=tmp_path, **limit)) as store:
        for _ in range(3):
            store.add("houses", trained())
        for version in (1, 2, 1, 3):
            store.model(f"houses@{version}")
        assert [version for version in (1, 2, 3) if store.cached(f"houses@{version}")] == kept


def test_a_flipped_bit_is_refused_for_that_version_alone(store, settings, monkeypatch):
    monkeypatch.setattr(artifacts, "HASHES_APART", 0)
    store.add("houses", trained(1))
    store.add("houses", trained(2))
    row, choose = row_of(store, "houses@1"), random.Random(0)
    for artifact in row.artifacts.values():
        whole = contents(store, artifact["key"])
        for bit in choose.sample(range(8 * len(whole)), 5):
            flipped = bytearray(whole)
            flipped[bit // 8] ^= 1 << bit % 8
            store.files.keep(artifact["key"], bytes(flipped))
            with Store(settings) as fresh:
                with pytest.raises(Unavailable, match=r"houses@1 is damaged.*checksum"):
                    fresh.trained(row)
                assert price(fresh.model("houses@2")) == price(trained(2).model)
        store.files.keep(artifact["key"], whole)


def test_predicting_never_reads_the_memory(store):
    store.add("houses", trained())
    row = row_of(store, "houses")
    store.files.delete(row.artifacts["memory"]["key"])
    assert price(store.model("houses")) == price(trained().model)
    with pytest.raises(Unavailable, match="is missing"):
        store.trained(row)


@pytest.mark.parametrize("inside_an_array", [False, True])
def test_only_plain_data_loads_even_with_a_matching_checksum(tmp_path, inside_an_array):
    content = np.array([Fraction(1, 3)]) if inside_an_array else Fraction(1, 3)
    with Store(Settings(store=tmp_path)) as store:
        artifact = artifacts.save(store.files, "artifacts/odd", {"weights": content})
        with pytest.raises(Unavailable, match="not plain data"):
            store.trained(SimpleNamespace(model="odd", version=1, artifacts={"model": artifact}))


def test_a_retried_write_gives_the_same_version(store):
    receipt, model = Receipt.of("once", "import", "houses", b"file"), Trained(trained().model, None)
    with ThreadPoolExecutor(3) as pool:
        cards = list(pool.map(lambda _: store.add("houses", model, receipt), range(3)))
    assert cards == [store.model("houses").card] * 3
    assert cards[0]["version"] == 1
    with pytest.raises(Conflict, match="different request"):
        store.add("houses", model, Receipt.of("once", "import", "houses", b"another file"))
    assert leftovers(store, "artifacts") == set()


def test_a_full_disk_fails_the_write_and_leaves_nothing(store, monkeypatch):
    store.add("houses", trained())
    put = store.files.put

    def fill_up(key, spooled):
        if "memory" in key:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        put(key, spooled)

    monkeypatch.setattr(store.files, "put", fill_up)
    with pytest.raises(Unavailable, match="No space left"):
        store.add("houses", trained())
    assert store.model("houses").card["version"] == 1
    assert leftovers(store, "artifacts") == set()
    assert not list(store.files.root.glob("spool/*"))


def test_a_read_only_store_opens_and_predicts():
    owner = os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(store=folder)
        with Store(settings) as store:
            store.add("houses", trained())
            expected = price(store.model("houses"))
        for path in [settings.store, *settings.store.rglob("*")]:
            path.chmod(0o555)
        os.seteuid(owner or pwd.getpwnam("nobody").pw_uid)  # modes do not bind root
        try:
            with Store(settings) as store:
                store.ping()
                with store.spool() as upload:
                    upload.write(b"rows to predict")
                with pytest.raises(Unavailable, match="read-only"):
                    store.add("houses", trained())
                with pytest.raises(Unavailable, match="readonly"):
                    store.delete("houses@1")
                assert price(store.model("houses")) == expected
        finally:
            os.seteuid(owner)


def test_a_store_that_was_moved_away_is_not_ready(tmp_path):
    with Store(Settings(store=tmp_path / "store")) as store:
        store.ping()
        (tmp_path / "store").rename(tmp_path / "elsewhere")
        with pytest.raises(Unavailable, match="registry"):
            store.ping()


def test_the_store_is_its_owners_alone(tmp_path):
    (tmp_path / "README.md").touch(0o600)
    tmp_path.chmod(0o755)
    with Store(Settings(store=tmp_path)) as store, store.database.lock("houses"):
        store.add("houses", trained())
    assert {stat.S_IMODE(path.stat().st_mode) for path in [tmp_path, *tmp_path.rglob("*")]} == {0o600, 0o700}


@pytest.mark.parametrize("reference", ["../x", "", "a@", "a@b@c", "a\0", "a\n", "a" * 65, "a@²"])
def test_bad_references_are_refused(tmp_path, reference):
    with Store(Settings(store=tmp_path)) as store, pytest.raises(InvalidInput, match="not a valid name"):
        store.model(reference)


def test_a_near_name_is_found_among_thousands(store):
    row = {"version": 1, "created_at": "", "summary": {}, "artifacts": {}}
    with store.database.writing() as db:
        db.execute(versions.insert(), [row | {"model": f"shop{number:04}"} for number in range(2000)])
    with pytest.raises(NotFound, match="Did you mean 'shop1234'"):
        store.model("shop1234s")


def test_unknown_references_say_what_is_unknown(store):
    store.add("houses", trained())
    for reference, code in [
        ("house", "unknown_model"),
        ("house@1", "unknown_model"),
        ("default", "unknown_model"),
        ("houses@2", "unknown_version"),
        ("houses@" + "9" * 40, "unknown_version"),
        ("houses@production", "unknown_alias"),
    ]:
        with pytest.raises(NotFound, match="houses") as error:
            store.model(reference)
        assert error.value.code == code
