"""The command line. Nothing numeric is imported until a command runs, so that --help answers at once."""

import atexit
import gc
import io
import sys
from typing import Annotated

from typer import Exit, Option, Typer

from ridgebeam.cli import registry, rows, serve, store
from ridgebeam.cli.flags import in_flags
from ridgebeam.cli.terminal import warn
from ridgebeam.errors import Busy, RidgebeamError, Unavailable

app = Typer(
    help="Cross-validated, explainable regression on tables, on a local --store or a server's --url.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.add_typer(rows.app)
app.add_typer(registry.app)
app.add_typer(store.app, name="store")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("ridgebeam"))
        raise Exit


@app.callback()
def _own_flags(
    _: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Exits with 1 on an error, 2 on a mistake in the command, and 3 where trying again may help."""
    atexit.register(gc.freeze)  # collecting every module on the way out is a tenth of a short command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # where the locale is not UTF-8
    try:
        app(prog_name="ridgebeam")
    except RidgebeamError as error:
        warn(f"Error: {in_flags(error.detail, error.column)}")
        sys.exit(3 if isinstance(error, Busy | Unavailable) else 1)
    except OSError as error:
        warn(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
