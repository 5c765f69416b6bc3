"""The command line."""

import sys

import typer

from ridgebeam.cli.serve import serve
from ridgebeam.errors import RidgebeamError

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)
app.command()(serve)


@app.callback()
def ridgebeam() -> None:
    """Cross-validated, explainable regression on tables."""


def main() -> None:
    try:
        app(prog_name="ridgebeam")
    except (RidgebeamError, OSError) as error:
        sys.exit(f"Error: {error}")
