"""Files under DATA_ROOT, and the Dask workers that read them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from ridgebeam.errors import InvalidInput, Unavailable
from ridgebeam.store.faults import import_extra

DASK_PATIENCE_SECONDS = 30


def find_source(pattern: str, root: Path | None) -> list[Path]:
    """The files that a path or a glob names, in order of name."""
    if root is None:
        raise InvalidInput("source_off", "source is off on this server: RIDGEBEAM_DATA_ROOT is not set.")
    with suppress(OSError, ValueError, RuntimeError):  # a bad pattern, or a loop of links
        real_root, wanted = root.resolve(), Path(pattern)
        if wanted.is_absolute():
            wanted = wanted.relative_to(root.absolute())
        if wanted.parts and ".." not in wanted.parts:
            if (real_root / wanted).is_file():
                found = [real_root / wanted]
            else:
                found = sorted(path for path in real_root.glob(str(wanted)) if not path.name.startswith("."))
            files = dict.fromkeys(path.resolve(strict=True) for path in found if not path.is_dir())
            if files and all(file.is_relative_to(real_root) and file.is_file() for file in files):
                return list(files)
    # One answer for every cause, so that it tells nothing of what lies outside.
    detail = f"source {pattern[:200]!r} must name one or more files, all of them inside DATA_ROOT."
    raise InvalidInput("source_not_found", f"{detail} For a folder's files, write folder/*.")


@contextmanager
def dask_mapper(scheduler: str) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` that runs on the cluster. The scheduler runs again whatever a lost worker had."""
    distributed = import_extra("distributed", "dask", "DASK_SCHEDULER")

    def mapper(function: Callable[..., Any], *items: Iterable[Any]) -> Iterator[Any]:
        futures = deque(client.map(function, *map(list, items), pure=False))
        while futures:
            try:
                futures[0].exception(timeout=DASK_PATIENCE_SECONDS)
            except TimeoutError:  # with no worker left, the scheduler would keep the task for ever
                client.wait_for_workers(1, timeout=DASK_PATIENCE_SECONDS)
            else:
                yield futures.popleft().result()

    failures = OSError, PackageNotFoundError, distributed.KilledWorker, distributed.CancelledError
    try:
        with distributed.Client(scheduler, timeout=DASK_PATIENCE_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=DASK_PATIENCE_SECONDS)
            for package in "ridgebeam", "distributed":  # another release may read or hash rows differently
                theirs = {client.run_on_scheduler(version, package), *client.run(version, package).values()}
                if others := theirs - {version(package)}:
                    raise OSError(f"it has {package} {min(others)}, and this server has {version(package)}.")
            yield mapper
    except failures as error:
        raise Unavailable("dask_unavailable", f"The Dask cluster could not do the work: {error}") from error
