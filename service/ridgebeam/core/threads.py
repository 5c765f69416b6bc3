"""Independent pieces of array work, side by side on the cores that BLAS was given."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any

from threadpoolctl import ThreadpoolController

WORTHWHILE_CELLS = 1_000_000
_taken: ContextVar[int | None] = ContextVar("cores", default=None)


def _cores_for(cells: float) -> int:
    if cells < WORTHWHILE_CELLS:
        return 1
    return _taken.get() or max((library.num_threads for library in _blas()), default=1)


@contextmanager
def taking_cores_from_blas() -> Iterator[None]:
    """BLAS's threads spin for a while after each call, which slows whatever runs next as much as twofold."""
    token = _taken.set(_cores_for(WORTHWHILE_CELLS))
    try:
        with _blas_threads(1):
            yield
    finally:
        _taken.reset(token)


def lending_cores_to_blas(cells: float) -> AbstractContextManager[object]:
    """For one large call of SciPy's, which holds the interpreter and so cannot run beside another."""
    cores = _cores_for(cells)
    return _blas_threads(cores) if cores > 1 else nullcontext()


def across_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], cells: float
) -> list[Result]:
    """NumPy's elementwise steps use one core, and small matrix products share several badly."""
    if (threads := min(_cores_for(cells), len(items))) < 2:
        return [work(item) for item in items]

    def alone(item: Item) -> Result:
        _taken.set(1)
        return work(item)

    with taking_cores_from_blas(), ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(copy_context().run, alone, item) for item in items]
        return [future.result() for future in futures]


@contextmanager
def _blas_threads(count: int) -> Iterator[None]:
    """Only what is changed is put back, so that fits which overlap cannot leave BLAS on one thread."""
    changed = [(library, before) for library in _blas() if (before := library.num_threads) != count]
    for library, _ in changed:
        library.set_num_threads(count)
    try:
        yield
    finally:
        for library, before in changed:
            library.set_num_threads(before)


def _blas() -> Any:
    return _find_blas(with_scipy="scipy.linalg" in sys.modules)


@functools.cache
def _find_blas(with_scipy: bool) -> Any:
    """SciPy brings its own, perhaps after the first search."""
    return ThreadpoolController().select(user_api="blas").lib_controllers
