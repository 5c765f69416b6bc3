"""A serving process keeps freed memory while tables keep coming, and gives it back when they stop."""

import ctypes
import platform
from asyncio import TimerHandle, get_running_loop

import pyarrow as pa

from ridgebeam.settings import MIB

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_QUIET_SECONDS = 2


class Heap:
    def __init__(self) -> None:
        self._timer: TimerHandle | None = None
        pa.set_memory_pool(pa.system_memory_pool())  # so that all memory is in the one heap
        # Left to itself, glibc maps fresh pages for each large table, which doubles the table's cost.
        if platform.libc_ver()[0] == "glibc":
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_ARENA_MAX, 1)
            mallopt(_M_MMAP_THRESHOLD, 32 * MIB)
            mallopt(_M_TRIM_THRESHOLD, 256 * MIB)

    def release_when_quiet(self) -> None:
        if self._timer:
            self._timer.cancel()
        loop = get_running_loop()
        self._timer = loop.call_later(_QUIET_SECONDS, loop.run_in_executor, None, _release)


def _release() -> None:
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
