"""The command line. Nothing numeric is imported until a command runs, so that --help answers at once."""

import io
import sys

from typer import Typer

from ridgebeam.cli import registry, rows, serve, store
from ridgebeam.cli.flags import in_flags
from ridgebeam.cli.terminal import warn
from ridgebeam.errors import Busy, RidgebeamError, Unavailable

COMMANDS = [
    serve.serve,
    *(rows.fit, rows.predict, rows.evaluate, rows.explain, rows.comparables, rows.update),
    *(registry.models, registry.versions, registry.show, registry.report),
    *(registry.promote, registry.rollback, registry.unalias, registry.delete),
    *(registry.export, registry.import_, registry.jobs, registry.cancel),
]

app = Typer(
    help="Cross-validated, explainable regression on tables, on a local --store or a server's --url.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for each in COMMANDS:
    app.command()(each)
app.add_typer(store.app, name="store")


def main() -> None:
    """Exits with 1 on an error, 2 on a mistake in the command, and 3 where trying again may help."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # where the locale is not UTF-8
    try:
        app(prog_name="ridgebeam")
    except RidgebeamError as error:
        warn(f"Error: {in_flags(error.detail)}")
        sys.exit(3 if isinstance(error, Busy | Unavailable) else 1)
    except OSError as error:
        warn(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
