"""What all commands on models share: where they run, their files, and how their answer is printed."""

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from inspect import Signature, signature
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

from typer import BadParameter, Option

from ridgebeam.cli import views
from ridgebeam.cli.flags import flags_of, parameter
from ridgebeam.cli.serve import load_settings
from ridgebeam.errors import RidgebeamError
from ridgebeam.jobs.imports import do_without_pandas
from ridgebeam.schemas.options import Options

if TYPE_CHECKING:
    from ridgebeam.cli.remote import Remote
    from ridgebeam.operations.service import Operations

Command = Callable[..., views.Answer | None]

WHERE = [
    parameter("store", Path | None, Option(None, help="A local store. Default: ./model_store.")),
    parameter("url", str | None, Option(None, help="A server to use instead. Default: $RIDGEBEAM_URL.")),
]
AS_JSON = parameter("as_json", bool, Option(False, "--json", help="Print the HTTP answer."))


@dataclass
class Session:
    given: dict[str, Any]
    store: Path | None
    url: str | None
    as_json: bool
    exits: ExitStack

    @cached_property
    def service(self) -> "Operations | Remote":
        if self.url is None:
            from ridgebeam.operations.service import Operations

            settings = load_settings(store=self.store)
            if not settings.dask_scheduler:
                do_without_pandas()
            return self.exits.enter_context(Operations(settings))
        from ridgebeam.cli.remote import Remote
        from ridgebeam.client import Client

        # Never a flag, which other users could read in the list of processes.
        key = os.environ.get("RIDGEBEAM_API_KEY") or os.environ.get("RIDGEBEAM_READ_KEY")
        return Remote(self.exits.enter_context(Client(self.url, key)))

    def write_csv(self, source: Path, stream: IO[bytes]) -> list[str]:
        """Stream the predictions, and return the codes of their warnings."""
        if self.url is not None:
            return cast("Remote", self.service).client.predict_to(stream, source, **self.given)
        with cast("Operations", self.service).predict_table(source, self.given, "text/csv") as written:
            stream.writelines(written.chunks)
            return list(dict.fromkeys(notice["code"] for notice in written.summary["warnings"]))

    def input(self, file: Path | None) -> Path:
        """A file that can be read twice: standard input and other pipes are copied to one."""
        if file is None and sys.stdin.isatty():
            raise BadParameter("Name a file, or pipe a table in.")
        if file is None or str(file) == "-":
            pipe = sys.stdin.buffer
        elif file.is_file():
            return file
        else:
            pipe = self.exits.enter_context(file.open("rb"))
        copy = Path(self.exits.enter_context(tempfile.TemporaryDirectory())) / "input"
        with copy.open("wb") as spool:
            shutil.copyfileobj(pipe, spool)
        return copy


@contextmanager
def output(file: Path | None) -> Iterator[IO[bytes]]:
    """Standard output, or a file that is not touched until all its new content is ready."""
    if file is None:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with file.open("wb") as destination:
            shutil.copyfileobj(spool, destination)


def command(
    view: Callable[[views.Answer], None] | None, options: type[Options] = Options
) -> Callable[[Command], Command]:
    """Make a command from a function of a Session and its own arguments, with a flag for each option."""

    def decorate(function: Command) -> Command:
        own, flags = list(signature(function).parameters.values())[1:], flags_of(options)

        def run(store: Path | None, url: str | None, as_json: bool = False, **values: Any) -> None:
            if store and url is not None:
                raise BadParameter("Give --store or --url, not both.")
            if not store and url is None:
                url = os.environ.get("RIDGEBEAM_URL") or None
            written = {flag.name: values.pop(flag.name) for flag in flags}
            try:
                with ExitStack() as exits:
                    session = Session(options.parse(written).given(), store, url, as_json, exits)
                    answer = function(session, **values)
            except RidgebeamError as error:
                if as_json:
                    print(json.dumps(error.problem()))
                raise
            if as_json:
                print(json.dumps(answer), flush=True)
            elif view and answer:
                view(answer)
                views.warnings(answer)

        parameters = [*own, *flags, *WHERE, *([AS_JSON] if view else [])]
        vars(run)["__signature__"], run.__annotations__ = Signature(parameters), {}
        run.__name__, run.__doc__ = function.__name__.rstrip("_"), function.__doc__
        return run

    return decorate
