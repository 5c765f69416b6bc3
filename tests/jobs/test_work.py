import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgebeam.errors import Conflict, InvalidInput
from ridgebeam.jobs.work import Work
from ridgebeam.settings import Settings
from ridgebeam.store import artifacts
from ridgebeam.store.maintenance import find_damage, leftovers
from tests.backends import LINEAR, run_here, sales, trained


def update(store, seed, progress=None):
    return run_here(store, "update", sales(20, seed), {"model": "houses"}, progress=progress)


@pytest.mark.parametrize("promoted", [False, True])
def test_concurrent_updates_chain_and_lose_no_rows(store, promoted):
    store.add("houses", trained())
    if promoted:
        store.catalog.set_alias("houses", "production", 1)
    with ThreadPoolExecutor(4) as pool:
        cards = list(pool.map(lambda seed: update(store, seed), range(1, 5)))
    chain = sorted((card["parent"], card["version"], card["rows"]) for card in cards)
    assert chain == [(1, 2, 80), (2, 3, 100), (3, 4, 120), (4, 5, 140)]
    assert store.model("houses").card["version"] == (1 if promoted else 5)


def test_an_update_overtaken_by_a_fit_starts_again_from_it(store):
    store.add("houses", trained())
    refits = [trained(9)]
    card = update(store, 1, lambda *_: refits and store.add("houses", refits.pop()))
    assert (card["parent"], card["version"], card["rows"]) == (2, 3, 80)


def test_a_retried_update_is_applied_once(store):
    store.add("houses", trained())
    work = Work.check(store.settings, "update", sales(20, 1), {"model": "houses"}, None, "key")
    assert [work.run(store)["version"] for _ in range(2)] == [2, 2]
    store.delete("houses@2")
    with pytest.raises(Conflict, match="houses@2, which has since been deleted"):
        work.run(store)


def hash_files(store):
    return {key for key in store.files.keys("artifacts") if ".hashes." in key}


def test_updates_share_a_file_of_hashes_that_lasts_as_long_as_any_of_them(store, monkeypatch):
    monkeypatch.setattr(artifacts, "HASHES_APART", 0)
    run_here(store, "fit", sales(400), LINEAR)
    shared = hash_files(store)
    assert [update(store, seed)["rows"] for seed in (1, 2)] == [420, 440]
    assert len(shared) == 1 and hash_files(store) == shared

    store.delete("houses@1")
    store.delete("houses@2")
    assert list(find_damage(store)) == []
    known = b"".join([sales(400), *sales(20, 1).splitlines(keepends=True)[1:]])
    assert run_here(store, "update", known, {"model": "houses"})["rows"] == 440

    assert update(store, 3)["rows"] == 460  # more than an eighth are recent, so they get a new file
    store.delete("houses@3")
    assert len(hash_files(store)) == 2
    store.delete("houses@4")
    assert len(hash_files(store) - shared) == len(hash_files(store)) == 1
    assert run_here(store, "update", known, {"model": "houses"})["rows"] == 460


def test_an_update_whose_parent_is_deleted_midway_names_no_lost_file(store, monkeypatch):
    monkeypatch.setattr(artifacts, "HASHES_APART", 0)
    for seed in (7, 8):
        run_here(store, "fit", sales(400, seed), LINEAR)
    doomed = ["houses@2"]
    card = update(store, 1, lambda *_: doomed and store.delete(doomed.pop()))
    assert (card["parent"], card["rows"]) == (1, 420)
    assert (list(find_damage(store)), leftovers(store, "artifacts")) == ([], set())


def test_options_come_from_the_query_and_the_body():
    body = json.dumps({"X": [[1], [2]], "y": [1, 2], "model": "inside", "wait": False}).encode()
    options = Work.check(Settings(), "fit", body, {"degree": "1"}, None).options
    assert (options.model, options.wait, options.degree) == ("inside", False, [1])
    with pytest.raises(InvalidInput, match="model"):
        Work.check(Settings(), "fit", body, {"model": "outside"}, None)
    with pytest.raises(InvalidInput, match="not both"):
        Work.check(Settings(), "fit", sales(), LINEAR | {"source": "sales.csv"}, None)
