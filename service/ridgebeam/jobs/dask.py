"""A Dask cluster as a `map`, for the partitions of a large source."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ridgebeam.errors import Unavailable
from ridgebeam.store.faults import import_extra

PATIENCE_SECONDS = 30


@contextmanager
def dask_mapper(scheduler: str) -> Iterator[Callable[..., Iterator[Any]]]:
    """The scheduler runs again whatever a lost worker had."""
    distributed = import_extra("distributed", "dask", "DASK_SCHEDULER")

    def mapper(function: Callable[..., Any], *items: Iterable[Any]) -> Iterator[Any]:
        futures = deque(client.map(function, *map(list, items), pure=False))
        while futures:
            try:
                futures[0].exception(timeout=PATIENCE_SECONDS)
            except TimeoutError:  # with no worker left, the scheduler would keep the task for ever
                client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
            else:
                yield futures.popleft().result()

    failures = OSError, PackageNotFoundError, distributed.KilledWorker, distributed.CancelledError
    try:
        with distributed.Client(scheduler, timeout=PATIENCE_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
            for package in "ridgebeam", "distributed":  # another release may read or hash rows differently
                theirs = {client.run_on_scheduler(version, package), *client.run(version, package).values()}
                if others := theirs - {version(package)}:
                    raise OSError(f"it has {package} {min(others)}, and this server has {version(package)}.")
            yield mapper
    except failures as error:
        raise Unavailable("dask_unavailable", f"The Dask cluster could not do the work: {error}") from error
