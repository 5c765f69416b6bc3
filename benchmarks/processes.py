"""Servers as real processes on loopback, and the memory that a process takes with its children."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
import psutil

from tests.servers import environment, free_port

MIB = 1 << 20


@dataclass
class Server:
    http: httpx.Client
    pid: int
    started: float

    def post(self, path, content=None, headers=None, **options):
        answer = self.http.post(path, content=content, headers=headers, params=options or None)
        if answer.is_error:
            raise RuntimeError(f"{path} answered {answer.status_code}: {answer.text[:500]}")
        return answer


@contextmanager
def serving(command, port, ready, env, headers=None):
    """Run `command` until the block ends. The block starts once the path `ready` answers 200."""
    headers = {"Content-Type": "application/json"} | (headers or {})
    with (
        tempfile.TemporaryFile() as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=900) as http,
    ):
        started = time.perf_counter()
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
        try:
            while not _answers(http, ready):
                if process.poll() is not None or time.perf_counter() > started + 120:
                    log.seek(0)
                    raise RuntimeError(f"{command} did not start:\n{log.read().decode()}")
                time.sleep(0.01)
            yield Server(http, process.pid, started)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _answers(http, path):
    with suppress(httpx.TransportError):
        return http.get(path).is_success
    return False


def ridgebeam_server(folder, **settings):
    """One worker with default settings but these. `source` reads from `folder`, which holds the store too."""
    port = free_port()
    settings |= {"port": port, "store": folder / "store", "data_root": folder}
    headers = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
    command = [sys.executable, "-m", "ridgebeam", "serve"]
    return serving(command, port, "/ready", environment(**settings), headers)


def memory(pid, kind="rss"):
    """MiB in a process and its children. RSS counts shared pages in each; PSS shares them out."""
    total, root = 0, psutil.Process(pid)
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += getattr(process.memory_info() if kind == "rss" else process.memory_full_info(), kind)
    return total / MIB


@contextmanager
def repeating(call):
    """Call again and again in a thread until the block ends. Gives the list that collects the values."""
    values, done = [], threading.Event()

    def repeat():
        while not done.is_set():
            values.append(call())

    with ThreadPoolExecutor(1) as thread:
        calls = thread.submit(repeat)
        try:
            yield values
        finally:
            done.set()
        calls.result()


def sampling_memory(pid, every):
    def sample():
        time.sleep(every)
        return memory(pid)

    return repeating(sample)
