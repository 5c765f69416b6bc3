"""The commands that take a table."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option, Typer

from ridgebeam.cli import views
from ridgebeam.cli.files import readable, writable
from ridgebeam.cli.remote import Remote
from ridgebeam.cli.session import Session, command
from ridgebeam.cli.terminal import progress_bar, warn
from ridgebeam.cli.views import Answer
from ridgebeam.schemas import options

app = Typer()
File = Annotated[Path | None, Argument(metavar="FILE", help="Any table. Default: standard input.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Write CSV to this file.")]


@command(app, views.card_or_job, options.FitOptions, makes_store=True)
def fit(session: Session, file: File = None) -> Answer:
    """Train a model and store it as a new version."""
    return _train(session, "fit", file)


@command(app, views.card_or_job, options.UpdateOptions)
def update(session: Session, file: File = None) -> Answer:
    """Add rows to a model, as a new version."""
    return _train(session, "update", file)


@command(app, views.predictions, options.PredictOptions)
def predict(session: Session, file: File = None, csv: Output = None) -> Answer | None:
    """Predict each row: a table on a terminal, CSV when piped."""
    if csv or not (session.as_json or sys.stdout.isatty()):
        _write_csv(session, "predict", file, csv)
        return None
    with readable(file) as source, progress_bar("predicting"):
        return session.service.predict(source, session.given)


@command(app, views.evaluation, options.EvaluateOptions)
def evaluate(session: Session, file: File = None) -> Answer:
    """Score a model on rows whose target is known."""
    with readable(file) as source, progress_bar("scoring"):
        return session.service.evaluate(source, session.given)


@command(app, views.explanation, options.ExplainOptions)
def explain(session: Session, file: File = None, csv: Output = None) -> Answer | None:
    """Split each prediction over the columns."""
    if csv:
        _write_csv(session, "explain", file, csv)
        return None
    with readable(file) as source:
        return session.service.explain(source, session.given)


@command(app, views.comparables, options.ComparablesOptions)
def comparables(session: Session, file: File = None) -> Answer:
    """Find the most similar training rows."""
    with readable(file) as source:
        return session.service.comparables(source, session.given)


def _train(session: Session, kind: Literal["fit", "update"], file: Path | None) -> Answer:
    table = nullcontext() if "source" in session.given and file is None else readable(file)
    with table as source, progress_bar("starting") as progress:
        return session.service.train(kind, source, session.given, progress)


def _write_csv(
    session: Session, route: Literal["predict", "explain"], file: Path | None, csv: Path | None
) -> None:
    if session.as_json:
        raise BadParameter("--output writes CSV. For JSON, redirect the output of --json.")
    if csv and csv.suffix.lower() in (".xlsx", ".xls", ".json", ".parquet", ".arrow"):
        raise BadParameter(f"--output writes CSV, so name the file {csv.with_suffix('.csv')}.")
    service, given = session.service, session.given
    with readable(file) as source, writable(csv) as stream, progress_bar("writing", shown=csv is not None):
        if isinstance(service, Remote):
            send = service.client.predict_to if route == "predict" else service.client.explain_to
            codes = send(stream, source, **given)
        else:
            write = service.predict_table if route == "predict" else service.explain_table
            with write(source, given, "text/csv") as written:
                stream.writelines(written.chunks)
                codes = [notice["code"] for notice in written.summary["warnings"]]
    if codes:
        warn(f"Warning: {', '.join(dict.fromkeys(codes))}. --json names the rows and columns.")
