"""The commands on stored models, their aliases, and jobs."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from ridgebeam.cli import views
from ridgebeam.cli.files import readable, writable
from ridgebeam.cli.session import Session, command
from ridgebeam.cli.terminal import progress_bar, say
from ridgebeam.cli.views import Answer
from ridgebeam.schemas.registry import PageOptions, VersionList

app = Typer()
Name = Annotated[str, Argument(metavar="NAME", help="A model's name.")]
Reference = Annotated[str, Argument(metavar="MODEL", help="A name, name@version or name@alias.")]
Alias = Annotated[str, Option(metavar="TEXT", help="A model's bare name means its alias production.")]
Output = Annotated[Path | None, Option("--output", "-o", help="Default: a pipe, or a new file.")]
MOVED = views.sentence("{model}@{alias} is now version {version}.")


@command(app, views.models, PageOptions)
def models(session: Session) -> Answer:
    """List the models."""
    return session.service.models(session.given)


@command(app, views.versions, PageOptions)
def versions(session: Session, name: Name) -> Answer:
    """List a model's versions, newest first."""
    return session.service.versions(name, session.given)


@command(app, views.card)
def show(session: Session, model: Reference) -> Answer:
    """Show what a fit chose and how well it did."""
    return session.service.card(model)


@command(app, None)
def report(
    session: Session,
    model: Reference = "",
    flag: Annotated[str | None, Option("--model", metavar="TEXT", help="The same as MODEL.")] = None,
    file: Output = None,
) -> None:
    """Write a version's report, as one HTML file."""
    if model and flag:
        raise BadParameter("Name the model once.")
    version = views.reference(session.service.card(model or flag or "default"))
    with progress_bar("drawing"):
        page = session.service.report(version)
    _save(page.encode(), file, f"{version}.html")


@command(app, MOVED)
def promote(session: Session, model: Reference, alias: Alias = "production") -> Answer:
    """Put a version, such as houses@3, live."""
    if "@" not in model:
        raise BadParameter(f"Say which version, as in {model}@3 or {model}@staging.")
    card = session.service.card(model)
    return session.service.set_alias(card["model"], alias, card["version"])


@command(app, MOVED)
def rollback(session: Session, name: Name, alias: Alias = "production") -> Answer:
    """Go back to the version that was live before."""
    from ridgebeam.client.routes import previous_version

    history = VersionList.model_validate(session.service.versions(name, {"limit": 1}))
    return session.service.set_alias(name, alias, previous_version(history, alias))


@command(app, views.sentence("Removed the alias {model}@{alias}. Version {version} is kept."))
def unalias(session: Session, name: Name, alias: Annotated[str, Argument(metavar="ALIAS")]) -> Answer:
    """Remove an alias, and keep its version."""
    return session.service.delete_alias(name, alias)


@command(app, views.deleted)
def delete(
    session: Session,
    model: Reference,
    every: Annotated[bool, Option("--all", help="Delete every version of a name.")] = False,
) -> Answer:
    """Delete a version, or a whole model."""
    return session.service.delete(model, {"all": every})


@command(app, None)
def export(session: Session, model: Reference, file: Output = None) -> None:
    """Write a version as a data-only file."""
    version = views.reference(session.service.card(model))
    _save(session.service.export(version), file, f"{version}.ridgebeam")


@command(app, views.card, makes_store=True)
def import_(session: Session, name: Name, file: Annotated[Path, Argument(metavar="FILE")]) -> Answer:
    """Store an exported file as a new version."""
    with readable(file) as export:
        return session.service.import_model(name, export.read_bytes())


@command(app, views.jobs, PageOptions)
def jobs(session: Session) -> Answer:
    """List a server's fits and updates, newest first."""
    return session.service.jobs(session.given)


@command(app, views.sentence("Job {job}: {status}."))
def cancel(session: Session, job: Annotated[str, Argument(metavar="JOB")]) -> Answer:
    """Cancel a job."""
    return session.service.cancel(job)


def _save(content: bytes, file: Path | None, default: str) -> None:
    file = file or (Path(default) if sys.stdout.isatty() else None)
    with writable(file) as stream:
        stream.write(content)
    if file:
        say(f"Wrote {file}.")
