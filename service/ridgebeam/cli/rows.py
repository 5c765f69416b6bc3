"""The commands that take a table."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from ridgebeam.cli import views
from ridgebeam.cli.session import Session, command, output
from ridgebeam.cli.terminal import progress_bar, warn
from ridgebeam.cli.views import Answer
from ridgebeam.schemas import options

File = Annotated[Path | None, Argument(metavar="FILE", help="Any table. Default: standard input.")]


def _train(session: Session, kind: Literal["fit", "update"], file: Path | None) -> Answer:
    source = None if "source" in session.given and file is None else session.input(file)
    with progress_bar("starting") as progress:
        return session.service.train(kind, source, session.given, progress)


@command(views.card_or_job, options.FitOptions)
def fit(session: Session, file: File = None) -> Answer:
    """Train a model and store it as a new version."""
    return _train(session, "fit", file)


@command(views.predictions, options.PredictOptions)
def predict(
    session: Session,
    file: File = None,
    csv: Annotated[Path | None, Option("--output", "-o", help="Write CSV to this file.")] = None,
) -> Answer | None:
    """Predict each row: a table on a terminal, CSV when piped."""
    if csv and session.as_json:
        raise BadParameter("--output writes CSV. For JSON, redirect the output of --json.")
    source = session.input(file)
    if session.as_json or (sys.stdout.isatty() and not csv):
        with progress_bar("predicting"):
            return session.service.predict(source, session.given)
    with output(csv) as stream, progress_bar("predicting", shown=csv is not None):
        codes = session.write_csv(source, stream)
    if codes:
        warn(f"Warning: {', '.join(codes)}. --json names the rows and columns.")
    return None


@command(views.evaluation, options.EvaluateOptions)
def evaluate(session: Session, file: File = None) -> Answer:
    """Score a model on rows whose target is known."""
    source = session.input(file)
    with progress_bar("scoring"):
        return session.service.evaluate(source, session.given)


@command(views.explanation, options.ExplainOptions)
def explain(session: Session, file: File = None) -> Answer:
    """Split each prediction over the columns."""
    return session.service.explain(session.input(file), session.given)


@command(views.comparables, options.ComparablesOptions)
def comparables(session: Session, file: File = None) -> Answer:
    """Find the most similar training rows."""
    return session.service.comparables(session.input(file), session.given)


@command(views.card_or_job, options.UpdateOptions)
def update(session: Session, file: File = None) -> Answer:
    """Add rows to a model, as a new version."""
    return _train(session, "update", file)
