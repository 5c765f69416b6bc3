"""Independent pieces of array work, side by side on the cores that BLAS was given."""

import contextvars
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
_WORTHWHILE_CELLS = 1_000_000


def across_cores(work: Callable[[Item], Result], items: Sequence[Item], cells: float) -> list[Result]:
    """NumPy's elementwise steps use one core, and small matrix products share several badly."""
    libraries = _blas().lib_controllers if cells >= _WORTHWHILE_CELLS else []
    cores = max((library.num_threads for library in libraries), default=1)
    if (threads := min(cores, len(items))) < 2:
        return [work(item) for item in items]
    with _blas().limit(limits=cores // threads), ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(contextvars.copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
