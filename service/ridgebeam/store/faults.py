"""Foreign errors of disks, databases and missing extras, as our own."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from ridgebeam.errors import Unavailable

STORE_UNAVAILABLE = "store_unavailable"


@contextmanager
def failing_cleanly(action: str, *kinds: type[Exception]) -> Iterator[None]:
    foreign: tuple[type[Exception], ...] = (OSError, *kinds)
    try:
        yield
    except foreign as error:
        cause = getattr(error, "strerror", None) or getattr(error, "orig", None) or error
        reason = str(cause).partition("\n")[0].rstrip(".")
        raise Unavailable(STORE_UNAVAILABLE, f"The store could not {action}: {reason}.") from error


def import_extra(module: str, extra: str, setting: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f"RIDGEBEAM_{setting} needs ridgebeam[{extra}]. In the checkout: pip install '.[{extra}]'"
        raise Unavailable("missing_extra", advice) from error
