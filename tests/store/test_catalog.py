import pytest

from ridgebeam.errors import Conflict, InvalidInput, NotFound
from ridgebeam.schemas.registry import ModelList, PageOptions, VersionList
from ridgebeam.store.references import resolve_parent
from tests.backends import trained


def add(store, name, count):
    for _ in range(count):
        store.add(name, trained())


def test_lists_are_paged(store):
    assert store.catalog.models(PageOptions()) == {"models": [], "total": 0, "limit": 100, "offset": 0}
    for name, count in [("c", 1), ("a", 1), ("b", 4)]:
        add(store, name, count)
    store.catalog.set_alias("b", "production", 2)
    store.delete("b@1")

    models = ModelList(**store.catalog.models(PageOptions(limit=1, offset=1)))
    [b] = models.models
    assert models.total == 3
    assert (b.model, b.version, b.latest, b.versions, b.aliases) == ("b", 2, 4, 3, {"production": 2})
    history = VersionList(**store.catalog.versions("b", PageOptions(offset=1)))
    assert history.total == 3
    assert [(entry.version, entry.aliases) for entry in history.versions] == [(3, []), (2, ["production"])]
    assert history.versions[0].test.rmse == trained().model.card["test"]["rmse"]


def test_rollbacks_retrace_the_promotions(store):
    add(store, "houses", 6)
    for version in (1, 2, 4, 4, 6):
        store.catalog.set_alias("houses", "production", version)
    store.delete("houses@2")
    retraced = []
    while previous := store.catalog.versions("houses", PageOptions())["aliases"][0]["previous"]:
        retraced.append(store.catalog.set_alias("houses", "production", previous)["version"])
    assert retraced == [4, 1]


def test_refused_changes_leave_the_store_as_it_was(store):
    add(store, "houses", 2)
    store.catalog.set_alias("houses", "staging", 2)
    before = store.catalog.versions("houses", PageOptions())
    for kind, words, change in [
        (Conflict, "has the alias 'staging'", lambda: store.delete("houses@2")),
        (Conflict, "has the alias", lambda: store.delete("houses@staging")),
        (Conflict, "has the alias", lambda: store.delete("houses", all_versions=True)),
        (InvalidInput, "add all=true", lambda: store.delete("houses")),
        (InvalidInput, "bare name", lambda: store.delete("houses@1", all_versions=True)),
        (InvalidInput, "cannot be a number", lambda: store.catalog.set_alias("houses", "7", 1)),
        (NotFound, "no version 3", lambda: store.catalog.set_alias("houses", "staging", 3)),
        (NotFound, "no alias", lambda: store.catalog.delete_alias("houses", "production")),
    ]:
        with pytest.raises(kind, match=words):
            change()
    assert store.catalog.versions("houses", PageOptions()) == before


def test_an_update_continues_the_line_of_the_version_named(store):
    def parent(reference):
        with store.database.reading() as db:
            return resolve_parent(db, reference).version

    for follows in (None, 1, 2, None, 4):  # 1 → 2 → 3, and an experiment 4 → 5
        store.add("houses", trained(), follows=follows)
    assert parent("houses") == 5
    store.catalog.set_alias("houses", "production", 1)
    assert [parent(name) for name in ("houses", "houses@production", "houses@1")] == [3, 3, 1]
    store.delete("houses@2")
    assert parent("houses") == 3
    store.catalog.set_alias("houses", "production", 3)
    store.catalog.set_alias("houses", "production", 1)
    assert parent("houses") == 1


def test_a_first_promotion_that_rolls_an_update_back_leaves_its_rows_out(store):
    for follows in (None, 1):
        store.add("houses", trained(), follows=follows)
    store.catalog.set_alias("houses", "production", 1)
    with store.database.reading() as db:
        assert resolve_parent(db, "houses").version == 1
