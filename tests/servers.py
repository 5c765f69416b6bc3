"""A real `ridgebeam serve` process on a free loopback port."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(**settings):
    """This process's environment with the given settings, and no others."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RIDGEBEAM_")}
    return inherited | {f"RIDGEBEAM_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    """Keeps its store and log in `folder`. Keywords are settings, such as `workers=2` or `api_key="k"`."""

    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.settings = {"port": free_port(), "store": folder / "model_store", "fit_niceness": 0} | settings
        self.store = self.settings["store"]
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        headers = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)
        self._log = folder / f"server-{self.settings['port']}.log"

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "ridgebeam", "serve"],
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                self.http.get("/health").raise_for_status()
                return self
            time.sleep(0.02)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log()}")

    def log(self):
        return self._log.read_text()

    def kill(self):
        """SIGKILL the server with every process that it started."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        """SIGTERM the server, and give its exit code."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.http.close()
        self.stop()
