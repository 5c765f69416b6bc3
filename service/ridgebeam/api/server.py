"""Runs the service under uvicorn."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from uvicorn.supervisors import Multiprocess

from ridgebeam.api.access import Access
from ridgebeam.api.app import create_app
from ridgebeam.api.gate import Gate
from ridgebeam.api.log import Log
from ridgebeam.api.protocol import Protocol
from ridgebeam.errors import Unavailable
from ridgebeam.settings import Settings
from ridgebeam.store.store import Store


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in hand."""
    Access(settings)
    with _listen(settings.host, settings.port) as listener:
        if settings.workers == 1:
            # uvicorn raises the signal again once it has stopped. A stop that was asked for is no failure.
            for stop in signal.SIGTERM, signal.SIGINT:
                signal.signal(stop, lambda *_: sys.exit())
            uvicorn.Server(_config(settings, None)).run([listener])
            sys.exit("Error: the server could not start.")
        Store(settings).close()  # a store that cannot be opened is reported once, from here
        Log()
        with TemporaryDirectory(prefix="ridgebeam-metrics-") as folder:
            Multiprocess(_config(settings, Path(folder)), [listener]).run()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise Unavailable("cannot_listen", f"Cannot listen on {host}, port {port}: {reason}.") from None


def _start_worker(settings: Settings, metrics_folder: Path | None) -> Gate:
    if settings.workers > 1 and (supervisor := multiprocessing.parent_process()):
        # uvicorn's workers would outlive a supervisor that was killed, and keep its port.
        def stop_with_supervisor() -> None:
            supervisor.join()
            os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_with_supervisor, daemon=True).start()
    return create_app(settings, metrics_folder)


def _config(settings: Settings, metrics_folder: Path | None) -> uvicorn.Config:
    return uvicorn.Config(
        partial(_start_worker, settings, metrics_folder),
        factory=True,
        workers=settings.workers,
        lifespan="on",
        http=Protocol,
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_worker_healthcheck=60,
    )
