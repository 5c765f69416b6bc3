"""Durable jobs: rows in the registry, which a runner holds under a lease.

A lease is a lock, which ends with its holder, and the number of an attempt. Only the latest attempt of a
running job may write to it. A job succeeds in the transaction that adds its version, so however often it
runs it gives exactly one.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, NamedTuple, get_args

from sqlalchemy import Connection, func, select

from ridgebeam.errors import Busy, Conflict, NotFound, RidgebeamError, Unavailable
from ridgebeam.jobs.work import OPTIONS, Kind, Work
from ridgebeam.schemas.registry import JobStatus, PageOptions
from ridgebeam.store.database import timestamp
from ridgebeam.store.schema import Record, jobs, receipts
from ridgebeam.store.store import Store

MAX_SETBACKS = 3  # deaths of its worker, or failures of the store
MAX_ATTEMPTS = 25  # also counts deaths of the whole server, which are seldom the job's doing
KEEP_DAYS = 7
REPORT_SECONDS = 0.5

_UNFINISHED = jobs.c.status.in_(["queued", "running"])
_SHOWN = ("kind", "model", "status", "progress", "stage", "attempts", "created_at", "finished_at", "error")


class Lease(NamedTuple):
    job: str
    attempt: int


class Queue:
    def __init__(self, store: Store) -> None:
        self.store, self.database, self.settings = store, store.database, store.settings

    def add(self, kind: Kind, work: Work) -> str:
        """Give the job's id once it and its table are durable."""
        with self.database.connect() as db:
            if earlier := self._admit(db, work):
                return earlier
        job = uuid.uuid4().hex
        key = _input_key(job) if work.body else None
        if key:
            self.store.files.keep(key, work.body)
        row: dict[str, Any] = {"id": job, "kind": kind, "model": work.options.model, "input": key}
        row |= {"options": work.options.given(), "content_type": work.content_type, "created_at": timestamp()}
        row |= {"status": "queued", "progress": 0, "attempts": 0, "setbacks": 0}
        try:
            with self.database.writing() as db:
                if earlier := self._admit(db, work):
                    return earlier
                self.store.require([key] if key else [])
                db.execute(jobs.insert(), row)
                if work.receipt:
                    work.receipt.record(db, job)
        finally:
            self.drop_input(job)
        return job

    def _admit(self, db: Connection, work: Work) -> str | None:
        earlier = work.receipt.outcome(db) if work.receipt else None
        limit = self.settings.max_queued_jobs
        if not earlier and db.execute(select(func.count()).where(_UNFINISHED)).scalar_one() >= limit:
            raise Busy("queue_full", f"The queue is full, at {limit} jobs. Try again later.")
        return earlier

    def get(self, job: str) -> dict[str, Any]:
        with self.database.connect() as db:
            answer = _answer(_find(db, job))
        if result := answer["result"]:
            with suppress(NotFound):
                answer["result"] = self.store.model("{model}@{version}".format(**result)).card
        return answer

    def page(self, page: PageOptions) -> dict[str, Any]:
        newest_first = jobs.select().order_by(jobs.c.created_at.desc(), jobs.c.id)
        with self.database.reading() as db:
            total = db.scalar(select(func.count()).select_from(jobs))
            rows = db.execute(newest_first.limit(page.limit).offset(page.offset)).all()
        return {"jobs": [_answer(row) for row in rows], "total": total, **page.model_dump()}

    def counts(self) -> dict[str, int]:
        with self.database.connect() as db:
            found = db.execute(select(jobs.c.status, func.count()).group_by("status")).all()
        return dict.fromkeys(get_args(JobStatus), 0) | dict(found)

    def cancel(self, job: str) -> dict[str, Any]:
        with self.database.writing() as db:
            row = _find(db, job)
            if row.status in ("succeeded", "failed"):
                raise Conflict("job_ended", f"Job {job} has already {row.status}.")
            db.execute(jobs.update().where(jobs.c.id == job, _UNFINISHED), _ended("cancelled"))
        self.drop_input(job)
        return self.get(job)

    @contextmanager
    def take(self) -> Iterator[Lease | None]:
        """Hold the oldest unfinished job that no other runner holds."""
        with self.database.connect() as db:
            unfinished = db.scalars(select(jobs.c.id).where(_UNFINISHED).order_by("created_at")).all()
        for job in unfinished:
            with self.database.lock(f"job@{job}", wait=False) as held:
                if held and (lease := self._begin(job)):
                    yield lease
                    return
        yield None

    def _begin(self, job: str) -> Lease | None:
        with self.database.writing() as db:
            begun = jobs.update().values(status="running", attempts=jobs.c.attempts + 1, progress=0)
            if db.execute(begun.where(jobs.c.id == job, _UNFINISHED)).rowcount:  # unless it has just ended
                return Lease(job, _find(db, job).attempts)
        return None

    def check(self, lease: Lease) -> None:
        """Raise if the job was cancelled or taken over."""
        with suppress(Unavailable), self.database.connect() as db:  # the work goes on through an outage
            _require_held(db, lease, "running", "succeeded")

    def run(self, lease: Lease) -> dict[str, Any]:
        """Do the job in this process."""
        reported = -REPORT_SECONDS

        def progress(share: float, stage: str) -> None:
            nonlocal reported
            if time.monotonic() >= reported + REPORT_SECONDS:
                with suppress(Unavailable), self.database.writing() as db:
                    _write(db, lease, progress=float(share), stage=stage)
                reported = time.monotonic()

        def succeed(db: Connection, version: int) -> None:
            _write(db, lease, **_ended("succeeded"), progress=1, version=version)

        with self.database.connect() as db:
            row = _find(db, lease.job)
        with self.store.files.local(row.input) if row.input else nullcontext(b"") as body:
            work = Work(OPTIONS[row.kind].parse(row.options), body, row.content_type)
            return work.run(self.store, progress, succeed)

    def fail(self, lease: Lease, error: RidgebeamError) -> None:
        with self.database.writing() as db:
            _write(db, lease, **_ended("failed"), error=error.problem())

    def release(self, lease: Lease) -> None:
        with self.database.writing() as db:
            _write(db, lease, status="queued")

    def retry(self, lease: Lease, error: RidgebeamError) -> None:
        with self.database.writing() as db:
            setbacks = _find(db, lease.job).setbacks + 1
            if setbacks < MAX_SETBACKS:
                _write(db, lease, status="queued", setbacks=setbacks)
            else:
                last = Unavailable(error.code, f"{error.detail} The job was tried {setbacks} times.")
                _write(db, lease, **_ended("failed"), error=last.problem())

    def drop_input(self, job: str) -> None:
        """Remove a job's table, unless the job still needs it."""
        with suppress(Unavailable):  # the runner's sweep will find it
            with self.database.writing() as db:  # which waits for any commit still in doubt
                needed = db.scalar(select(jobs.c.input).where(jobs.c.id == job))
            if not needed:
                self.store.files.delete(_input_key(job))

    def forget_old(self) -> None:
        cutoff = timestamp(KEEP_DAYS)
        unfinished = select(jobs.c.id).where(_UNFINISHED)
        with self.database.writing() as db:
            db.execute(jobs.delete().where(jobs.c.finished_at < cutoff))
            db.execute(
                receipts.delete().where(receipts.c.created_at < cutoff, receipts.c.outcome.not_in(unfinished))
            )


def _input_key(job: str) -> str:
    return f"inputs/{job}"


def _find(db: Connection, job: str) -> Record:
    row = db.execute(jobs.select().where(jobs.c.id == job)).first() if job.isalnum() else None
    if row is None:
        raise NotFound("unknown_job", f"There is no job {job[:80]!r}. Ended jobs are kept {KEEP_DAYS} days.")
    return row


def _require_held(db: Connection, lease: Lease, *statuses: JobStatus) -> None:
    row = _find(db, lease.job)
    if row.attempts != lease.attempt or row.status not in statuses:
        raise Conflict("lease_lost", "The job has ended, or another runner has it.")


def _write(db: Connection, lease: Lease, **values: Any) -> None:
    _require_held(db, lease, "running")
    db.execute(jobs.update().filter_by(id=lease.job), values)


def _ended(status: JobStatus) -> dict[str, Any]:
    return {"status": status, "finished_at": timestamp(), "stage": None, "input": None}


def _answer(row: Record) -> dict[str, Any]:
    result = row.version and {"model": row.model.partition("@")[0], "version": row.version}
    return {"job": row.id, **{field: getattr(row, field) for field in _SHOWN}, "result": result}
