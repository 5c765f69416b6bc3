import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgebeam.errors import Conflict, InvalidInput
from ridgebeam.jobs.work import Work
from ridgebeam.settings import Settings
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


def test_options_come_from_the_query_and_the_body():
    body = json.dumps({"X": [[1], [2]], "y": [1, 2], "model": "inside", "wait": False}).encode()
    options = Work.check(Settings(), "fit", body, {"degree": "1"}, None).options
    assert (options.model, options.wait, options.degree) == ("inside", False, [1])
    with pytest.raises(InvalidInput, match="model"):
        Work.check(Settings(), "fit", body, {"model": "outside"}, None)
    with pytest.raises(InvalidInput, match="not both"):
        Work.check(Settings(), "fit", sales(), LINEAR | {"source": "sales.csv"}, None)
