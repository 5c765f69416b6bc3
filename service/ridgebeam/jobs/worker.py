"""A fit worker: a process at low priority that does the tasks on its pipe, and dies with its server."""

import gc
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection

from ridgebeam.errors import RidgebeamError, Unavailable
from ridgebeam.jobs.imports import do_without_pandas


def main() -> None:
    # Ctrl-C reaches the whole process group, and the server wants to finish the fits in hand.
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.SIG_IGN)
    os.nice(int(sys.argv[2]))  # before BLAS starts its threads, since on Linux each has its own priority
    threading.Thread(target=_exit_with_server, daemon=True).start()

    gc.disable()  # the libraries leave no garbage as they load, and need never be walked
    pipe = Connection(int(sys.argv[1]))
    settings = pipe.recv()
    if not settings.dask_scheduler:
        do_without_pandas()
    import_module("ridgebeam.modeling.fit")
    from ridgebeam.store.store import Store

    gc.freeze()
    gc.enable()

    store = None
    while True:
        task, argument = pipe.recv()
        try:
            store = store or Store(settings)
            pipe.send(task(argument, store))
        except RidgebeamError as error:
            pipe.send(error)
        except MemoryError:
            pipe.send(Unavailable("out_of_memory", "The fit needs more memory than the server has."))
        except Exception as error:
            # Only the places are told, since the message may quote a cell.
            places = [
                f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)
            ]
            pipe.send(RuntimeError(f"A fit raised {type(error).__name__}, by way of {' '.join(places)}"))
        gc.collect()


def _exit_with_server() -> None:
    os.read(0, 1)  # the server holds the other end of standard input, and never writes
    os._exit(1)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # the server has gone
        main()
