"""`ridgebeam store`: check, back up and copy a store, also while it is being served."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer, echo

from ridgebeam.cli.serve import load_settings
from ridgebeam.errors import Conflict, InvalidInput

if TYPE_CHECKING:
    from ridgebeam.settings import Settings
    from ridgebeam.store.store import Store

app = Typer(help="Check, back up or copy the store.", no_args_is_help=True)

StoreFolder = Annotated[Path | None, Option(help="The store's folder. Default: ./model_store.")]


@app.command()
def check(
    store: StoreFolder = None,
    clean: Annotated[bool, Option("--clean", help="Remove the leftover files.")] = False,
) -> None:
    """Read every file, and report damage and leftover files. Exits with 1 on damage."""
    from ridgebeam.store.maintenance import is_empty, leftovers, remove_leftovers

    with _open_existing(_settings(store)) as opened:
        found = leftovers(opened, "artifacts", "inputs")
        if clean:
            if found and is_empty(opened):
                detail = (
                    "The registry has never been used, so these files may be another's. None was removed."
                )
                raise Conflict("empty_registry", detail)
            remove_leftovers(opened, found)
            opened.files.sweep()
        for key in sorted(found):
            echo(f"Removed {key}" if clean else f"Leftover, which --clean removes: {key}")
        _report_damage(opened)


@app.command()
def backup(
    destination: Annotated[Path, Argument(help="A new folder, which becomes a store of its own.")],
    store: StoreFolder = None,
) -> None:
    """Take a consistent copy of the store, and check it."""
    settings = _settings(store)
    _copy(settings, _in_folder(settings, destination))


@app.command()
def copy(
    store: StoreFolder = None,
    database_url: Annotated[str | None, Option(help="Default: RIDGEBEAM_DATABASE_URL.")] = None,
    artifact_url: Annotated[str | None, Option(help="Default: RIDGEBEAM_ARTIFACT_URL.")] = None,
) -> None:
    """Copy a local store or a backup, whole, to an empty PostgreSQL database and S3 bucket."""
    settings = load_settings(store=store, database_url=database_url, artifact_url=artifact_url)
    if not (settings.database_url and settings.artifact_url):
        raise InvalidInput("invalid_setting", "Say where to, with both --database-url and --artifact-url.")
    _copy(_in_folder(settings, settings.store), settings)


def _settings(store: Path | None) -> Settings:
    from ridgebeam.store.database import REGISTRY

    settings = load_settings(store=store)
    if store and settings.database_url and (store / REGISTRY).exists():
        detail = f"{store} is one store and RIDGEBEAM_DATABASE_URL names another. Give only one of them."
        raise InvalidInput("invalid_setting", detail)
    return settings


def _in_folder(settings: Settings, folder: Path) -> Settings:
    return settings.model_copy(update={"store": folder, "database_url": None, "artifact_url": None})


def _open_existing(settings: Settings) -> Store:
    from ridgebeam.store.database import require_store
    from ridgebeam.store.store import Store

    require_store(settings)
    return Store(settings)


def _copy(source: Settings, destination: Settings) -> None:
    from ridgebeam.store.maintenance import copy_store
    from ridgebeam.store.store import Store

    with _open_existing(source) as original, Store(destination) as duplicate:
        echo(f"Versions copied: {copy_store(original, duplicate):,}.")
        _report_damage(duplicate)


def _report_damage(store: Store) -> None:
    from ridgebeam.store.maintenance import find_damage

    damage = list(find_damage(store))
    echo("\n".join(damage) or "No damage found.")
    if damage:
        raise Exit(1)
