import os
from contextlib import nullcontext

import psutil
import pytest

from ridgebeam.errors import Busy, InvalidInput, NotFound, Unavailable
from ridgebeam.jobs.queue import MAX_ATTEMPTS, Queue
from ridgebeam.jobs.runner import Runner
from ridgebeam.settings import Settings
from ridgebeam.store.schema import jobs
from ridgebeam.store.store import Store
from tests.backends import LINEAR, eventually, sales, trained

LATER = LINEAR | {"wait": "false"}
UPDATE_LATER = {"model": "houses", "wait": "false"}


@pytest.fixture
def start(tmp_path):
    """Starts a runner on a local store that holds houses@1."""
    started = []

    def start(**settings):
        usual = {"store": tmp_path, "fit_niceness": 0, "job_lease_seconds": 2}
        started.append(runner := Runner(Store(Settings(**usual | settings))))
        runner.store.add("houses", trained())
        runner.start()
        return runner

    yield start
    for runner in started:
        runner.stop()
        runner.store.close()


def workers():
    def is_worker(child):
        try:
            return "ridgebeam.jobs.worker" in " ".join(child.cmdline())
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_worker, psutil.Process().children()))


def ended(runner, accepted):
    return eventually(lambda: (job := runner.queue.get(accepted.result()["job"]))["finished_at"] and job)


def test_a_job_and_a_waiting_fit_give_the_same_model_and_the_same_errors(start, backend):
    runner = start(**backend)
    card = runner.submit("fit", sales(), LINEAR, key="once").result()
    assert runner.submit("fit", sales(), LINEAR, key="once").result(0) == card
    with runner.store.spool() as file:
        file.write(sales())
        file.flush()
        accepted = runner.submit("fit", runner.store.files.root / file.name, LATER)
    job = ended(runner, accepted)
    assert (job["status"], job["progress"], job["result"]["version"]) == ("succeeded", 1, 3)
    assert job["result"]["coefficients"] == card["coefficients"] == trained().model.card["coefficients"]

    bad, as_number = sales() + b"big,3,North,100\n", {"numeric": "sqft"}
    with pytest.raises(InvalidInput) as error:
        runner.submit("fit", bad, LINEAR | as_number).result()
    assert (error.value.row, error.value.column) == (60, "sqft")
    assert ended(runner, runner.submit("fit", bad, LATER | as_number))["error"] == error.value.problem()
    eventually(lambda: not runner.store.files.keys("inputs"))


def test_a_job_that_cannot_work_is_refused_at_once(start):
    runner = start()
    for kind, body, query, error in [
        ("fit", sales(), LATER | {"lamda": "1"}, InvalidInput),
        ("fit", sales(), LATER | {"target": "prize"}, InvalidInput),
        ("fit", b"", LATER, InvalidInput),
        ("fit", b"", LATER | {"source": "sales.csv"}, InvalidInput),
        ("update", sales(), UPDATE_LATER | {"model": "flats"}, NotFound),
    ]:
        with pytest.raises(error):
            runner.submit(kind, body, query)
    assert not any(runner.queue.counts().values())


def test_a_job_that_keeps_killing_its_worker_fails_with_the_reason(start, backend):
    runner, killed = start(**backend), []
    with runner.store.database.lock("houses"):  # holds the update in its worker
        accepted = runner.submit("update", sales(20, 1), UPDATE_LATER)
        for _ in range(3):
            killed.extend(eventually(lambda: [worker for worker in workers() if worker not in killed]))
            killed[-1].kill()
        job = ended(runner, accepted)
    assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 3, "worker_died")
    assert "SIGKILL" in job["error"]["detail"]


def test_cancelling_ends_the_worker_and_stopping_hands_the_job_back(start):
    runner = start()
    with runner.store.database.lock("houses"):
        job = runner.submit("update", sales(20, 1), UPDATE_LATER).result()["job"]
        eventually(workers)
        runner.queue.cancel(job)
        eventually(lambda: not workers())

        job = runner.submit("update", sales(20, 1), UPDATE_LATER).result()["job"]
        eventually(workers)
        runner.stop()
    assert (runner.queue.get(job)["status"], workers()) == ("queued", [])


def test_waiting_fits_are_bounded_and_outlive_a_dead_worker(start):
    runner = start(max_queued_jobs=1, fit_niceness=1, fit_idle_seconds=0.5)
    with runner.store.database.lock("houses"):
        doomed = runner.submit("update", sales(20, 1), {"model": "houses"})
        with pytest.raises(Busy):
            runner.submit("fit", sales(), LINEAR)
        [worker] = eventually(workers)
        lower = min(psutil.Process().nice() + 1, 19)
        eventually(
            lambda: {os.getpriority(os.PRIO_PROCESS, thread.id) for thread in worker.threads()} == {lower}
        )
        worker.kill()
        with pytest.raises(Unavailable, match="died"):
            doomed.result()
    assert runner.submit("fit", sales(), LINEAR).result()["version"] == 2
    eventually(lambda: not workers())


def test_a_cancelled_waiting_fit_stores_nothing_whether_or_not_it_had_begun(start):
    runner = start(fit_workers=1)
    with runner.store.database.lock("houses"):
        begun = runner.submit("update", sales(20, 1), {"model": "houses"})
        queued = runner.submit("fit", sales(), LINEAR)
        eventually(workers)
        assert queued.cancel() and begun.cancel()
        eventually(lambda: not workers())
    assert runner.submit("fit", sales(), LINEAR).result()["version"] == 2


def test_a_job_that_has_lost_its_table_fails_with_the_reason(store):
    store.settings = store.settings.model_copy(update={"job_lease_seconds": 0.5})
    runner = Runner(store)
    accepted = runner.submit("fit", sales(), LATER)
    store.files.delete(*store.files.keys("inputs"))
    runner.start()
    try:
        job = ended(runner, accepted)
    finally:
        runner.stop()
    assert (job["attempts"], job["error"]["code"]) == (3, "store_unavailable")


def test_a_job_under_which_servers_keep_dying_is_given_up(store):
    runner = Runner(store)
    accepted = runner.submit("fit", sales(), LATER)
    with store.database.writing() as db:
        db.execute(jobs.update(), {"status": "running", "attempts": MAX_ATTEMPTS})
    runner.start()
    try:
        assert ended(runner, accepted)["error"]["code"] == "job_abandoned"
    finally:
        runner.stop()


def test_tables_left_by_a_crash_are_swept_but_a_queued_jobs_is_kept(store, monkeypatch):
    store.settings = store.settings.model_copy(update={"job_lease_seconds": 0.01})
    monkeypatch.setattr(Queue, "take", lambda _: nullcontext())
    runner = Runner(store)
    job = runner.submit("fit", sales(), LATER).result()["job"]
    store.files.keep("inputs/orphan", b"rows")
    runner.start()
    try:
        eventually(lambda: store.files.keys("inputs") == [f"inputs/{job}"])
    finally:
        runner.stop()
