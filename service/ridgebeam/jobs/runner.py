"""A serving process's side of fitting: it hands waiting fits to workers, and takes jobs from the queue."""

import logging
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ridgebeam.errors import Busy, Conflict, RidgebeamError, Unavailable
from ridgebeam.jobs.pool import WORKER_DIED, Pool
from ridgebeam.jobs.queue import MAX_ATTEMPTS, Lease, Queue
from ridgebeam.jobs.work import Kind, Work
from ridgebeam.store.faults import STORE_UNAVAILABLE
from ridgebeam.store.maintenance import leftovers, remove_leftovers
from ridgebeam.store.references import resolve
from ridgebeam.store.store import Store
from ridgebeam.tables.table import find_column

POLL_SECONDS = 1  # for other servers' jobs; this one's own are taken at once
SWEEP_SECONDS = 60
STOPPING = "server_stopping"

log = logging.getLogger("ridgebeam.jobs")


class Runner:
    """Waiting fits and jobs each have `fit_workers` turns, so a long queue never holds up a waiting fit."""

    def __init__(self, store: Store) -> None:
        self.store, self.settings, self.queue = store, store.settings, Queue(store)
        self._pool = Pool(self.settings)
        self._waiting = ThreadPoolExecutor(self.settings.fit_workers, "waiting-fit")
        self._places = threading.Semaphore(self.settings.max_queued_jobs)
        self._news = threading.Semaphore(0)
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        loops: list[Callable[[], None]] = [self._sweep, *[self._take_jobs] * self.settings.fit_workers]
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """End the workers. Running jobs go back to the queue."""
        self._stopping.set()
        self._news.release(self.settings.fit_workers)
        self._waiting.shutdown()
        for thread in self._threads:
            thread.join()
        self._pool.close()

    def submit(
        self,
        kind: Kind,
        body: bytes | Path,
        query: Mapping[str, Any],
        content_type: str | None = None,
        key: str | None = None,
    ) -> Future[dict[str, Any]]:
        """The new version's card, or {"job": id} under wait=false. A `body` in the spool may be moved.

        Cancelling the future ends a waiting fit, even one that has begun.
        """
        work = Work.check(self.settings, kind, body, query, content_type, key)
        answer = self.store.replay(work.receipt) if work.options.wait else self._enqueue(kind, work)
        future: Future[dict[str, Any]] = Future()
        if answer:
            future.set_result(answer)
        elif self._places.acquire(blocking=False):
            self._waiting.submit(self._run_waiting, work, future)
        else:
            raise Busy("queue_full", f"{self.settings.max_queued_jobs} fits are waiting. Try again later.")
        return future

    def _run_waiting(self, work: Work, future: Future[dict[str, Any]]) -> None:
        def watch() -> None:
            self._check_running()
            if future.cancelled():
                raise CancelledError

        try:
            settle = partial(future.set_result, self._pool.run(Work.run, work, watch))
        except Exception as error:
            settle = partial(future.set_exception, error)
        self._places.release()
        with suppress(InvalidStateError):  # it was cancelled
            settle()

    def _enqueue(self, kind: Kind, work: Work) -> dict[str, Any]:
        # Refuse now what is cheap to find and would only fail later.
        if kind == "update":
            with self.store.database.connect() as db:
                resolve(db, work.options.model)
        if isinstance(work.body, bytes) and work.options.source is None:
            names = work.table(self.settings).names
            if target := getattr(work.options, "target", None):
                find_column(names, target, "target")
        job = self.queue.add(kind, work)
        self._news.release()
        return {"job": job}

    def _check_running(self) -> None:
        if self._stopping.is_set():
            raise Unavailable(STOPPING, "The server is stopping.")

    def _take_jobs(self) -> None:
        while not self._stopping.is_set():
            try:
                with self.queue.take() as lease, suppress(Conflict):  # the lease was lost
                    if lease:
                        self._attempt(lease)
                if lease:
                    self.queue.drop_input(lease.job)
                    continue
            except Unavailable:
                pass  # a job whose end was not recorded is taken again
            except Exception:
                log.exception("Could not run the queue")
            self._news.acquire(timeout=POLL_SECONDS)

    def _attempt(self, lease: Lease) -> None:
        def watch() -> None:
            self._check_running()
            self.queue.check(lease)

        try:
            if lease.attempt > MAX_ATTEMPTS:
                detail = f"The server stopped or died under this job {MAX_ATTEMPTS} times."
                raise Unavailable("job_abandoned", f"{detail} The job may need more memory than there is.")
            self._pool.run(_run_job, lease, watch)
        except RidgebeamError as error:
            log.warning("Job %s, attempt %d: %s", *lease, error.code)  # a detail may quote a cell
            if error.code == STOPPING:
                self.queue.release(lease)
            elif error.code == WORKER_DIED:
                self.queue.retry(lease, error)
            elif error.code == STORE_UNAVAILABLE:
                self._stopping.wait(self.settings.job_lease_seconds)  # with the job held, so none takes it
                self.queue.retry(lease, error)
            else:
                self.queue.fail(lease, error)

    def _sweep(self) -> None:
        """Remove the tables that crashes left behind. One seen only once may be a job on its way in."""
        suspects: set[str] = set()
        while True:
            self.store.files.sweep()
            with suppress(Unavailable):
                found = leftovers(self.store, "inputs")
                remove_leftovers(self.store, found & suspects)
                suspects = found
                self.queue.forget_old()
            if self._stopping.wait(self.settings.job_lease_seconds if suspects else SWEEP_SECONDS):
                return


def _run_job(lease: Lease, store: Store) -> None:
    Queue(store).run(lease)
