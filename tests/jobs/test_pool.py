import os
import time

import psutil
import pytest

from ridgebeam.errors import RidgebeamError, Unavailable
from ridgebeam.jobs.pool import Pool
from ridgebeam.settings import Settings
from tests.backends import eventually


def read_cell(cell, _):
    return float(cell)


def allocate(size, _):
    return bytes(size)


def sleep(seconds, _):
    time.sleep(seconds)
    return os.getpid()


@pytest.fixture
def pool(tmp_path):
    pool = Pool(Settings(store=tmp_path / "store", fit_niceness=0))
    yield pool
    pool.close()


def test_a_foreign_error_is_logged_by_its_place_and_not_by_its_message(pool, caplog):
    with pytest.raises(RidgebeamError) as error:
        pool.run(read_cell, "a private cell", lambda: None)
    with pytest.raises(Unavailable, match="more memory"):
        pool.run(allocate, 2**60, lambda: None)
    assert error.value.status == 500
    assert f"test_pool.py:{read_cell.__code__.co_firstlineno + 1}" in caplog.text
    assert "private" not in caplog.text + error.value.detail


def test_a_worker_needs_no_programs_to_be_killed_and_imports_nothing_from_the_folder(
    pool, tmp_path, monkeypatch
):
    (tmp_path / "random.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")  # a slim image has no pgrep
    worker, looks = pool.run(sleep, 0, lambda: None), iter(range(1))
    with pytest.raises(StopIteration):
        pool.run(sleep, 3600, lambda: next(looks))
    assert not psutil.pid_exists(worker)


def test_a_worker_is_used_again_unless_it_died_while_idle(pool):
    first, second = (pool.run(sleep, 0, lambda: None) for _ in range(2))
    assert first == second
    worker = psutil.Process(first)
    worker.kill()
    eventually(lambda: worker.status() == psutil.STATUS_ZOMBIE and worker.num_threads() == 1)
    assert pool.run(sleep, 0, lambda: None) != first
