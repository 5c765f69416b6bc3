"""Fit workers, one task to each at a time, so that one can die or be killed and harm no other fit.

They are plain child processes: loky cannot kill a worker without psutil or pgrep, and leaves two helpers.
"""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from signal import Signals

from ridgebeam.errors import RidgebeamError, Unavailable
from ridgebeam.settings import Settings
from ridgebeam.store.store import Store

WORKER_DIED = "worker_died"
WATCH_SECONDS = 0.25


log = logging.getLogger("ridgebeam.jobs")


class _Worker:
    retirement: threading.Timer

    def __init__(self, settings: Settings) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            arguments = [str(theirs.fileno()), str(settings.fit_niceness)]
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-X", "faulthandler", "-m", "ridgebeam.jobs.worker", *arguments],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # our own imports, and no others
            )
        self.pipe.send(settings)

    def kill(self) -> int:
        with self.process, self.pipe:
            self.process.kill()
        return self.process.returncode


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._idle: list[_Worker] = []  # a stack, so that the warm worker is used and the others retire

    def run[Argument, Result](
        self, task: Callable[[Argument, Store], Result], argument: Argument, watch: Callable[[], None]
    ) -> Result:
        """Run a task in a worker. `watch` is called every so often; if it raises, the worker is killed."""
        watch()
        worker = self._hire()
        try:
            worker.pipe.send((task, argument))
            while not worker.pipe.poll(WATCH_SECONDS):
                watch()
            outcome: Result | Exception = worker.pipe.recv()
        except (EOFError, OSError) as error:
            code = worker.kill()
            cause = Signals(-code).name if code < 0 else f"exit code {code}"
            detail = f"The process doing the fit died with {cause}. The usual cause is too little memory."
            raise Unavailable(WORKER_DIED, detail) from error
        except BaseException:
            worker.kill()
            raise
        worker.retirement = threading.Timer(self.settings.fit_idle_seconds, self._retire, [worker])
        worker.retirement.daemon = True
        self._idle.append(worker)
        worker.retirement.start()

        if isinstance(outcome, RidgebeamError):
            raise outcome
        if isinstance(outcome, Exception):
            watch()  # a fit that was called off may have lost its table
            log.error("%s", outcome)
            raise RidgebeamError("internal_error", "The fit failed. The server's log says where.")
        return outcome

    def _hire(self) -> _Worker:
        with suppress(IndexError):
            while worker := self._idle.pop():
                worker.retirement.cancel()
                if worker.process.poll() is None:
                    return worker
                worker.kill()  # it died while idle, which is no fault of this task
        try:
            return _Worker(self.settings)
        except OSError as error:
            raise Unavailable(WORKER_DIED, f"No process could be started for the fit: {error}.") from error

    def _retire(self, worker: _Worker) -> None:
        worker.retirement.cancel()
        with suppress(ValueError):  # it was hired just now
            self._idle.remove(worker)
            worker.kill()

    def close(self) -> None:
        for worker in list(self._idle):
            self._retire(worker)
