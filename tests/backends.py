"""Fixtures for both kinds of store: SQLite with files, and a real PostgreSQL with a real S3 server."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import pytest

from ridgebeam.jobs.work import Work
from ridgebeam.modeling.fit import fit
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits, Settings
from ridgebeam.store.store import Store
from ridgebeam.tables.opening import open_table
from tests.servers import free_port

__all__ = ["backend", "cluster", "postgres", "pytest_collection_finish", "settings", "store"]

LINEAR = {"model": "houses", "target": "price", "basis": "linear"}
HOUSE = {"sqft": 1500, "beds": 3, "area": "North"}


def sales(rows=60, seed=0):
    """A CSV of made-up sales. Different seeds share no row."""
    random = np.random.default_rng(seed)
    sqft, beds = random.uniform(500, 3000, rows), random.integers(1, 6, rows)
    area = random.choice(["North", "South", "East"], rows)
    price = 50 + 0.2 * sqft + 9 * beds + 40 * (area == "North") + random.normal(0, 20, rows)
    lines = [",".join(map(str, row)) for row in zip(sqft, beds, area, price, strict=True)]
    return "\n".join(["sqft,beds,area,price", *lines, ""]).encode()


@cache
def trained(seed=0):
    return fit(open_table(sales(seed=seed), {}, Limits()), FitOptions.parse(LINEAR), Limits())


def run_here(store, kind, body, options, progress=None):
    return Work.check(store.settings, kind, body, options, None).run(store, progress)


def eventually(condition, seconds=120):
    """Wait for a true value, and give it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def _require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {missing[0]} on PATH")


class Postgres:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self._as = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self._as:
            shutil.chown(folder, "nobody")
        self._run("initdb", "--username=ridgebeam", "--auth=trust", "--no-sync", "--encoding=UTF8")

    def _run(self, *command):
        subprocess.run(
            [*command, "-D", "data"], cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._as
        )

    def start(self):
        # `crash` spares the system's cache, and with fsync a restart would sync every test's database.
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self):
        psycopg = pytest.importorskip("psycopg")
        server, name = f"postgresql://ridgebeam@127.0.0.1:{self.port}", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def _running_postgres():
    _require("initdb", "pg_ctl")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.start()
        yield server
        server.crash()


@contextmanager
def _running_s3():
    """SeaweedFS with the bucket `models`. Gives the variables that lead to it."""
    _require("weed")
    obstore = pytest.importorskip("obstore")
    ports = set()
    while len(ports) < 8:
        ports.add(free_port())
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, ports, strict=True))
    keys = {"accessKey": "test", "secretKey": uuid.uuid4().hex}
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
    }
    with tempfile.TemporaryDirectory() as folder:
        users = {
            "identities": [
                {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
            ]
        }
        Path(folder, "s3.json").write_text(json.dumps(users))
        command = (
            "weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none"
        )
        command += " -master.volumeSizeLimitMB=1024 -volume.max=100 -s3 -s3.config=s3.json -s3.port.iceberg=0"
        command += " -filer.localSocket=filer.sock -s3.localSocket=s3.sock"
        arguments = [*command.split(), *(f"-{name}={port}" for name, port in ports.items())]
        bare = {"PATH": os.environ["PATH"]}
        server = subprocess.Popen(arguments, cwd=folder, env=bare, stderr=subprocess.DEVNULL)

        def takes_a_file():
            assert server.poll() is None, "weed has stopped"
            with suppress(httpx.TransportError, obstore.exceptions.BaseError, FileNotFoundError):
                httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/models/", trust_env=False)
                return obstore.store.S3Store(
                    "models", client_options={"allow_http": True}, retry_config={"max_retries": 0}
                ).put("ready", bytes(9999))

        try:
            with pytest.MonkeyPatch.context() as patch:
                _use_only(patch, variables)
                eventually(takes_a_file)
            yield variables
        finally:
            server.kill()
            server.wait()
            for port in ports.values():
                for socket in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                    socket.unlink()


def _use_only(patch, variables):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        patch.delenv(name)
    for name, value in variables.items():
        patch.setenv(name, value)


@cache
def _started_once(server, config):
    """A session fixture would start again for each conftest that imports it."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    return stack.enter_context(server())


def pytest_collection_finish(session):
    """SeaweedFS holds up writes for its first 15 seconds, which can pass while other tests run."""
    if not session.config.option.collectonly and any("[cluster" in item.name for item in session.items):
        with suppress(pytest.skip.Exception):
            _started_once(_running_s3, session.config)


@pytest.fixture
def postgres(pytestconfig):
    return _started_once(_running_postgres, pytestconfig)


@pytest.fixture
def cluster(postgres, pytestconfig, monkeypatch):
    """The settings of an empty store on PostgreSQL and S3."""
    _use_only(monkeypatch, _started_once(_running_s3, pytestconfig))
    return {"database_url": postgres.new_database(), "artifact_url": f"s3://models/{uuid.uuid4().hex}"}


@pytest.fixture(params=["local", "cluster"])
def backend(request):
    return request.getfixturevalue("cluster") if request.param == "cluster" else {}


@pytest.fixture
def settings(backend, tmp_path):
    return Settings(store=tmp_path / "store", fit_niceness=0, **backend)


@pytest.fixture
def store(settings):
    with Store(settings) as store:
        yield store
