"""Fit workers, each behind an executor of its own, so that one can die or be killed and harm no other fit."""

import logging
import os
import re
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, wait
from traceback import format_exception
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor

from ridgebeam.errors import RidgebeamError, Unavailable
from ridgebeam.jobs import worker
from ridgebeam.jobs.queue import LeaseLost
from ridgebeam.settings import Settings

WORKER_DIED = "worker_died"

Result = TypeVar("Result")

log = logging.getLogger("ridgebeam.jobs")


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._idle: list[Any] = []  # a stack, so that the warm worker is used and the others exit

    def run(
        self, task: Callable[[Settings, Any], Result], argument: Any, watch: Callable[[], None]
    ) -> Result:
        """Run a task in a worker. `watch` is called each second; if it raises, the worker is killed."""
        try:
            executor, future = self._start(task, argument)
            try:
                while not wait([future], min(1, self.settings.job_lease_seconds / 4)).done:
                    watch()
            except BaseException:
                executor.shutdown(kill_workers=True)
                raise
            self._idle.append(executor)
            result: Result = future.result()
            return result
        except (RidgebeamError, LeaseLost):
            raise
        except MemoryError as error:
            raise Unavailable("out_of_memory", "The fit needs more memory than the server has.") from error
        except BrokenExecutor as death:
            how = re.search(r"exit codes of the workers are \{(.+?)\}", str(death))
            detail = f"The process doing the fit died{f' with {how[1]}' if how else ''}."
            raise Unavailable(WORKER_DIED, f"{detail} The usual cause is too little memory.") from death
        except Exception as error:
            # Only the places are logged, since the message may quote a cell.
            places = re.findall(r'(?m)^  File "(.+)", line (\d+)', "".join(format_exception(error)))
            log.error("A fit raised %s, by way of %s", type(error).__name__, " ".join(map(":".join, places)))
            raise RidgebeamError("internal_error", "The fit failed. The server's log says where.") from error

    def _start(self, task: Callable[..., Any], argument: Any) -> tuple[Any, Any]:
        while True:
            try:
                executor = self._idle.pop()
            except IndexError:
                executor = ProcessPoolExecutor(
                    max_workers=1,
                    timeout=self.settings.fit_idle_seconds,
                    initializer=worker.prepare,
                    initargs=(os.getpid(), self.settings),
                )
            try:
                return executor, executor.submit(task, self.settings, argument)
            except BrokenExecutor:  # its worker died earlier, which is no fault of this task
                executor.shutdown()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().shutdown(kill_workers=True)
