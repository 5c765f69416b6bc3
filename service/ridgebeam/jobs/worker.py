"""What runs inside a fit worker: a process of its own, at low priority, that dies with its server."""

import gc
import os
import signal
import threading
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from ridgebeam.jobs.imports import do_without_pandas
from ridgebeam.jobs.queue import Lease, Queue
from ridgebeam.jobs.work import Work
from ridgebeam.settings import Settings
from ridgebeam.store.store import Store

REPORT_SECONDS = 0.5

_open_store = cache(Store)


def prepare(server: int, settings: Settings) -> None:
    if not settings.dask_scheduler:
        do_without_pandas()
    # Ctrl-C reaches the whole process group, and the server wants to finish the fits in hand.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=[server], daemon=True).start()
    # On Linux each thread has its own priority, and BLAS has started its threads by now.
    priority = os.getpriority(os.PRIO_PROCESS, 0) + settings.fit_niceness
    for thread in [0, *(int(task.name) for task in Path("/proc/self/task").glob("*"))]:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, thread, priority)
    gc.freeze()  # loky collects garbage between tasks, and need not walk the libraries each time


def _exit_with(server: int) -> None:
    while os.getppid() == server:
        time.sleep(0.2)
    os._exit(1)


def run_waiting(settings: Settings, work: Work) -> dict[str, Any]:
    return work.run(_open_store(settings))


def run_job(settings: Settings, lease: Lease) -> None:
    queue = Queue(_open_store(settings))
    reported = -REPORT_SECONDS

    def progress(share: float, stage: str) -> None:
        nonlocal reported
        if time.monotonic() >= reported + REPORT_SECONDS:
            queue.renew(lease, progress=float(share), stage=stage)
            reported = time.monotonic()

    with queue.work(lease) as work:
        work.run(queue.store, progress, partial(queue.succeed, lease))
