"""Real servers, killed at bad moments. Set KILLS and KILL_SEED for a longer or another run."""

import itertools
import os
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from ridgebeam.settings import Settings
from ridgebeam.store.maintenance import find_damage
from ridgebeam.store.store import Store
from tests.backends import HOUSE, LINEAR, eventually, sales, trained
from tests.servers import Server

QUICK = {"fit_niceness": 0, "fit_workers": 1, "job_lease_seconds": 1}


def get(server, path):
    return (
        server.http.get(path, params={"limit": 1000} if path.endswith("s") else None)
        .raise_for_status()
        .json()
    )


def predict(server):
    return server.http.post("/predict?model=houses", json=HOUSE)


def promote(server, version):
    return server.http.put("/models/houses/aliases/production", json={"version": version})


def job_in(server, job, status):
    return eventually(lambda: (found := get(server, f"/jobs/{job}"))["status"] == status and found)


class Writer:
    """Makes random writes, keeps what was acknowledged, and retries the one that a kill cut short."""

    def __init__(self, server, seed):
        self.server, self.random, self.numbers = server, random.Random(seed), itertools.count(1)
        self.cards, self.deleted, self.jobs, self.production = {}, set(), [], None
        self.fitted, self.pending = threading.Event(), None

    def run(self):
        with suppress(httpx.TransportError):
            while True:
                self.step()

    def step(self):
        self.pending = self.pending or self.choose()
        self.pending()
        self.pending = None

    def choose(self):
        number, spare = next(self.numbers), sorted(self.cards.keys() - self.deleted - {self.production})
        action = self.random.choice(["fit", "update", "job", "promote", "delete"]) if spare else "fit"
        argument = self.random.choice(spare) if action in ("promote", "delete") else number
        return lambda: getattr(self, action)(argument)

    def post(self, path, number, options):
        request = {"params": options, "headers": {"Idempotency-Key": str(number)}}
        return self.server.http.post(path, content=sales(seed=number), **request).raise_for_status().json()

    def note(self, card):
        assert card["version"] not in self.cards
        self.cards[card["version"]] = card
        self.fitted.set()

    def fit(self, number):
        self.note(self.post("/fit", number, LINEAR))

    def update(self, number):
        self.note(self.post("/update", number, {"model": "houses"}))

    def job(self, number):
        self.jobs.append(self.post("/fit", number, LINEAR | {"wait": False})["job"])

    def promote(self, version):
        promote(self.server, version).raise_for_status()
        self.production = version

    def delete(self, version):
        assert self.server.http.delete(f"/models/houses@{version}").status_code in (200, 404)
        self.deleted.add(version)


def test_kills_lose_nothing_acknowledged_and_leave_nothing_half_written(backend, tmp_path):
    seed = int(os.environ.get("KILL_SEED", "0"))
    moments = random.Random(seed)
    with Server(tmp_path, **QUICK, **backend) as server, ThreadPoolExecutor(1) as pool:
        writer = Writer(server, seed)
        for _ in range(int(os.environ.get("KILLS", "1" if backend else "2"))):
            writer.fitted.clear()
            writing = pool.submit(writer.run)
            eventually(lambda: writer.fitted.is_set() or writing.done())  # noqa: B023
            time.sleep(moments.uniform(0, 0.3))
            server.kill()
            writing.result()
            server.start()
            if writer.production and writer.pending:
                writer.step()
                assert predict(server).json()["version"] == writer.production
        writer.step()

        from_jobs = [job_in(server, job, "succeeded")["result"]["version"] for job in writer.jobs]
        listed = [entry["version"] for entry in get(server, "/models/houses/versions")["versions"]]
        kept = writer.cards.keys() - writer.deleted
        assert sorted(listed) == sorted([*kept, *from_jobs])
        assert all(get(server, f"/models/houses@{version}") == writer.cards[version] for version in kept)
    with Store(Settings(store=server.store, **backend)) as store:
        assert list(find_damage(store)) == []


@pytest.mark.parametrize(
    ("backend", "fate"),
    [("local", signal.SIGKILL), ("cluster", signal.SIGKILL), ("cluster", signal.SIGSTOP)],
    indirect=["backend"],
)
def test_a_server_takes_over_the_job_of_one_that_died_or_froze(store, backend, tmp_path, fate):
    lease = {"job_lease_seconds": 2 if fate == signal.SIGSTOP else 3600}  # the dead are not waited for
    first, second = (Server(tmp_path, store=store.settings.store, **QUICK | lease, **backend) for _ in "12")
    store.add("houses", trained())
    with first, ExitStack() as later:
        with store.database.lock("houses"):  # holds the update in its worker
            job = first.http.post("/update?model=houses&wait=false", content=sales(20, 1)).json()["job"]
            [worker] = eventually(psutil.Process(first.process.pid).children)
            later.enter_context(second)
            assert get(second, f"/jobs/{job}")["attempts"] == 1
            first.process.send_signal(fate)  # the server alone: its worker must follow by itself
            eventually(lambda: get(second, f"/jobs/{job}")["attempts"] == 2)
            first.process.send_signal(signal.SIGCONT)
            eventually(lambda: not is_alive(worker))
        assert job_in(second, job, "succeeded")["result"]["rows"] == 80
        assert get(second, "/models/houses/versions")["total"] == 2


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_replicas_agree_and_recover_from_a_database_crash(cluster, postgres, tmp_path):
    first, second = (Server(tmp_path / name, **QUICK, **cluster) for name in ("first", "second"))
    with first, second, ThreadPoolExecutor(1) as pool:
        for seed in (1, 2):
            first.http.post("/fit", params=LINEAR, content=sales(seed=seed)).raise_for_status()
        for version in (1, 2, 1):
            promote(first, version).raise_for_status()
            assert predict(second).json()["version"] == version

        statuses, jobs, done = [], [], threading.Event()

        def load():
            while not done.is_set():
                statuses.append(predict(second).status_code)
                if len(statuses) % 10 == 1 and len(jobs) < 10:
                    answer = first.http.post("/fit", params=LINEAR | {"wait": False}, content=sales())
                    statuses.append(answer.status_code)
                    jobs.extend([answer.json()["job"]] if answer.is_success else [])

        loading = pool.submit(load)
        try:
            eventually(lambda: len(jobs) >= 3)
            postgres.crash()
            try:
                eventually(lambda: 503 in statuses)
                assert [second.http.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
            finally:
                postgres.start()
            eventually(lambda: statuses[-1] == 200)
        finally:
            done.set()
        loading.result()

        assert set(statuses) == {200, 202, 503}
        assert predict(second).json()["version"] == 1
        assert len({job_in(second, job, "succeeded")["result"]["version"] for job in jobs}) == len(jobs)
        assert get(second, "/models/houses/versions")["total"] == 2 + get(second, "/jobs")["total"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit a running process")
def test_with_no_room_to_write_predictions_go_on(tmp_path):
    def allow_files_of(size):
        parent = psutil.Process(server.process.pid)
        for process in [parent, *parent.children(recursive=True)]:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def fit(**options):
        return server.http.post("/fit", params=LINEAR | options, content=sales())

    with Server(tmp_path, **QUICK) as server:
        assert fit().status_code == 201
        allow_files_of(100)
        for answer in (fit(), fit(wait=False), promote(server, 1), server.http.delete("/models/houses@1")):
            assert (answer.status_code, answer.json()["code"]) == (503, "store_unavailable")
            assert predict(server).json()["version"] == 1
        allow_files_of(resource.RLIM_INFINITY)
        assert fit().json()["version"] == 2
        assert len(list(server.store.glob("*/*"))) == 4
