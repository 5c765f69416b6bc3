import json
import shutil

import pytest

from ridgebeam.settings import Settings
from ridgebeam.store.maintenance import find_damage
from ridgebeam.store.schema import versions
from ridgebeam.store.store import Store
from tests.backends import run_here
from tests.store.make_fixture import FIXTURE, KINDS, houses, predictions


@pytest.fixture(scope="module")
def old_store(tmp_path_factory):
    with Store(Settings(store=shutil.copytree(FIXTURE, tmp_path_factory.mktemp("old") / "store"))) as store:
        yield store


@pytest.mark.parametrize("reference", [*KINDS, "spline@2"])
def test_the_committed_store_gives_the_same_predictions(old_store, reference):
    expected = json.loads((FIXTURE / "expected.json").read_text())
    answer = expected["answers"][reference]
    if reference != "labels":
        answer = {key: pytest.approx(values, rel=1e-9) for key, values in answer.items()}
    assert predictions(old_store, reference, expected["rows"]) == answer


def test_the_committed_store_is_whole_and_can_be_updated(old_store):
    assert list(find_damage(old_store)) == []
    with old_store.database.connect() as db:
        for version in db.execute(versions.select()).all():
            assert (old_store.trained(version).memory is not None) == ("memory" in version.artifacts)
    card = run_here(old_store, "update", houses(50, 3).encode(), {"model": "spline"})
    assert (card["parent"], card["version"], card["rows"]) == (2, 3, 400)
