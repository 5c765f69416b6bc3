import os
import signal
import sys
import time

import numpy as np
import pytest

from ridgebeam.errors import InvalidInput, Unavailable
from ridgebeam.jobs.dask import dask_mapper
from ridgebeam.settings import Settings
from ridgebeam.store.store import Store
from tests.backends import LINEAR, eventually, run_here, sales
from tests.servers import free_port

distributed = pytest.importorskip("distributed")

PARTS = 6
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
}


@pytest.fixture(scope="module")
def dask():
    """A client of a real scheduler with two worker processes."""
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def fit(tmp_path):
    """Fits six files, too large to hold, on the given scheduler or here."""
    for part in range(PARTS):
        (tmp_path / f"sales-{part}.csv").write_bytes(sales(500, part))

    def fit(scheduler, held_cells=1000, **options):
        settings = Settings(
            store=tmp_path / "store", data_root=tmp_path, dask_scheduler=scheduler, max_held_cells=held_cells
        )
        with Store(settings) as store:
            return run_here(store, "fit", b"", LINEAR | {"source": "sales-*.csv"} | options)

    return fit


def assert_same(card, expected):
    def figures(card):
        weights = [coefficient["value"] for coefficient in card["coefficients"]]
        scores = [candidate["score"] for candidate in card["cv"]["curve"]]
        return [card["rows"], card["lambda"], card["intercept"], card["test"]["rmse"], *weights, *scores]

    np.testing.assert_allclose(figures(card), figures(expected), rtol=1e-9)


def test_the_cluster_gives_the_local_fit(dask, fit):
    with distributed.get_task_stream(dask) as tasks:
        card = fit(dask.scheduler.address)
    assert len(tasks.data) >= 2 * PARTS
    assert card["rows"] == 500 * PARTS
    assert_same(card, fit(None))


def test_an_error_on_a_worker_comes_back_as_ours(dask, fit, tmp_path):
    (tmp_path / "sales-4.csv").write_bytes(sales(500, 4) + b"big,3,North,100\n")
    errors = []
    for scheduler in (dask.scheduler.address, None):
        with pytest.raises(InvalidInput, match="'big'") as error:
            fit(scheduler, numeric="sqft")
        errors.append(error.value.problem())
    assert errors[0] == errors[1]


def test_a_worker_killed_midway_changes_nothing(dask, fit):
    class DieMidway(distributed.WorkerPlugin):
        started = 0

        def setup(self, worker):
            self.doomed = os.getpid() == victim

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.doomed and self.started == 2:
                os.kill(victim, signal.SIGKILL)

    victim = min(dask.run(os.getpid).values())
    dask.register_plugin(DieMidway())
    assert_same(fit(dask.scheduler.address), fit(None))
    eventually(lambda: len(dask.nthreads()) == 2)
    assert victim not in dask.run(os.getpid).values()


def test_a_worker_with_another_release_is_refused(dask, fit, tmp_path):
    (tmp_path / "ridgebeam-0.0.1.dist-info").mkdir()
    (tmp_path / "ridgebeam-0.0.1.dist-info/METADATA").write_text("Name: ridgebeam\nVersion: 0.0.1\n")
    one = [min(dask.nthreads())]
    dask.run(lambda folder: sys.path.insert(0, folder), str(tmp_path), workers=one)
    try:
        with pytest.raises(Unavailable, match=r"has ridgebeam 0\.0\.1"):
            fit(dask.scheduler.address)
    finally:
        dask.run(lambda: sys.path.pop(0), workers=one)


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_cluster_lost_midway_fails_the_fit(lost, monkeypatch):
    monkeypatch.setattr("ridgebeam.jobs.dask.PATIENCE_SECONDS", 2)
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster,
        pytest.raises(Unavailable, match="Dask cluster"),
        dask_mapper(cluster.scheduler_address) as mapper,
    ):
        results = mapper(lambda seconds: time.sleep(seconds), [0, *[1] * 99])
        next(results)
        cluster.scale(0) if lost == "workers" else cluster.close()
        list(results)


def test_the_dashboards_address_is_refused_at_start():
    with pytest.raises(ValueError, match="dask_scheduler"):
        Settings(dask_scheduler="http://127.0.0.1:8787")


def test_an_absent_scheduler_is_named_and_a_small_source_does_without(fit, monkeypatch):
    monkeypatch.setattr("ridgebeam.jobs.dask.PATIENCE_SECONDS", 0.2)
    absent = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(Unavailable, match="Dask cluster"):
        fit(absent)
    assert fit(absent, held_cells=10**6)["rows"] == 500 * PARTS
