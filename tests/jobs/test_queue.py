from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from ridgebeam.errors import Busy, Conflict, NotFound
from ridgebeam.jobs.queue import Queue
from ridgebeam.jobs.work import Work
from ridgebeam.schemas.registry import Job, JobList, PageOptions
from ridgebeam.store.maintenance import leftovers
from ridgebeam.store.schema import jobs, receipts
from tests.backends import LINEAR, sales


@pytest.fixture
def queue(store):
    return Queue(store)


def add(queue, key=None, seed=0):
    return queue.add("fit", Work.check(queue.settings, "fit", sales(seed=seed), LINEAR, None, key))


def change_all(queue, table, **values):
    with queue.database.writing() as db:
        db.execute(table.update(), values)


def test_each_job_is_taken_once_oldest_first(queue):
    added = [add(queue) for _ in range(5)]
    with ExitStack() as leases, ThreadPoolExecutor(4) as pool:
        assert leases.enter_context(queue.take()).job == added[0]
        taken = list(pool.map(lambda _: leases.enter_context(queue.take()), range(8)))
    assert sorted(lease.job for lease in taken if lease) == sorted(added[1:])
    assert [job.job for job in JobList(**queue.page(PageOptions(limit=2))).jobs] == added[:2:-1]
    assert queue.counts() == {"queued": 0, "running": 5, "succeeded": 0, "failed": 0, "cancelled": 0}


def test_a_runner_that_lost_its_lease_adds_no_version(queue, store):
    job = add(queue)
    with queue.take() as stalled:
        queue.check(stalled)
    with queue.take() as current:
        for go_on in queue.check, queue.run:
            with pytest.raises(Conflict, match="another runner"):
                go_on(stalled)
        card = queue.run(current)
    assert queue.get(job)["result"] == card
    assert (card["version"], Job(**queue.get(job)).status) == (1, "succeeded")
    assert leftovers(store, "artifacts") == set()
    store.delete("houses@1")
    assert Job(**queue.get(job)).result.version == 1
    with pytest.raises(Conflict, match="already succeeded"):
        queue.cancel(job)


def test_a_job_cancelled_at_the_last_moment_adds_no_version_and_drops_its_table(queue, store, monkeypatch):
    job, put = add(queue), store.files.put
    monkeypatch.setattr(store.files, "put", lambda *file: queue.cancel(job) and put(*file))
    with queue.take() as lease, pytest.raises(Conflict, match="has ended"):
        queue.run(lease)
    assert queue.cancel(job)["status"] == "cancelled"
    assert store.files.keys("inputs") == store.files.keys("artifacts") == []


def test_a_full_queue_refuses_new_jobs_but_answers_a_retry(queue, store):
    queue.settings = queue.settings.model_copy(update={"max_queued_jobs": 2})
    with ThreadPoolExecutor(3) as pool:
        [first] = set(pool.map(lambda _: add(queue, "key"), range(3)))
    add(queue)
    with pytest.raises(Busy):
        add(queue)
    with pytest.raises(Conflict, match="different request"):
        add(queue, "key", seed=1)
    assert add(queue, "key") == first
    assert len(store.files.keys("inputs")) == 2


def test_only_ended_jobs_are_forgotten(queue):
    ended, waiting = add(queue, "first"), add(queue, "second")
    queue.cancel(ended)
    queue.forget_old()
    assert add(queue, "first") == ended
    with queue.database.writing() as db:
        db.execute(jobs.update().where(jobs.c.id == ended), {"finished_at": "2001"})
    change_all(queue, receipts, created_at="2001")
    queue.forget_old()
    for unknown in (ended, "../\0"):
        with pytest.raises(NotFound):
            queue.get(unknown)
    assert add(queue, "second") == waiting
    assert add(queue, "first") != ended
