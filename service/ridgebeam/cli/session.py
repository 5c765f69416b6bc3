"""What all commands on models share: where they run, their flags, and how their answer is printed."""

import gc
import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from typer import BadParameter, Option, Typer

from ridgebeam.cli import views
from ridgebeam.cli.flags import flags_of, parameter
from ridgebeam.cli.remote import Remote
from ridgebeam.cli.serve import load_settings
from ridgebeam.errors import RidgebeamError
from ridgebeam.jobs.imports import do_without_pandas
from ridgebeam.schemas.options import Options

if TYPE_CHECKING:
    from ridgebeam.operations.service import Operations

Command = Callable[..., views.Answer | None]

WHERE = [
    parameter("store", Path | None, Option(None, help="A local store. Default: ./model_store.")),
    parameter("url", str | None, Option(None, help="A server to use instead. Default: $RIDGEBEAM_URL.")),
]
AS_JSON = parameter("as_json", bool, Option(False, "--json", help="Print the HTTP answer."))


class Session(NamedTuple):
    service: Operations | Remote
    given: dict[str, Any]
    as_json: bool


def command(
    app: Typer, view: views.View | None, options: type[Options] = Options, makes_store: bool = False
) -> Callable[[Command], None]:
    """Add a function of a Session and its own arguments to `app`, with a flag for each option."""

    def add(function: Command) -> None:
        own, flags = list(signature(function).parameters.values())[1:], flags_of(options)

        def run(store: Path | None, url: str | None, as_json: bool = False, **values: Any) -> None:
            gc.set_threshold(100_000)  # imports and answers make many objects, and little garbage
            try:
                given = options.parse({flag.name: values.pop(flag.name) for flag in flags}).given()
                with _open(store, url, makes_store) as service:
                    answer = function(Session(service, given, as_json), **values)
            except RidgebeamError as error:
                if as_json:
                    print(json.dumps(error.problem()))
                raise
            if as_json:
                print(json.dumps(answer), flush=True)
            elif view and answer:
                view(answer)
                views.warnings(answer)

        # Typer reads a command's arguments and flags from its signature.
        vars(run)["__signature__"] = Signature([*own, *flags, *WHERE, *([AS_JSON] if view else [])])
        run.__annotations__ = {}
        app.command(function.__name__.rstrip("_"), help=function.__doc__)(run)

    return add


def _open(
    store: Path | None, url: str | None, makes_store: bool
) -> AbstractContextManager[Operations | Remote]:
    if store and url is not None:
        raise BadParameter("Give --store or --url, not both.")
    if not store and url is None:
        url = os.environ.get("RIDGEBEAM_URL") or None
    if url is not None:
        # Never a flag, which other users could read in the list of processes.
        return Remote(url, os.environ.get("RIDGEBEAM_API_KEY") or os.environ.get("RIDGEBEAM_READ_KEY"))
    from ridgebeam.operations.service import Operations
    from ridgebeam.store.database import require_store

    settings = load_settings(store=store)
    if not makes_store:
        require_store(settings)
    if not settings.dask_scheduler:
        do_without_pandas()
    return Operations(settings)
