"""`ridgebeam serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import ValidationError
from typer import Option

from ridgebeam.errors import InvalidInput

if TYPE_CHECKING:
    from ridgebeam.settings import Settings


def load_settings(**flags: Any) -> Settings:
    """The flags that were given, over the environment."""
    from ridgebeam.settings import Settings

    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as invalid:
        error = invalid.errors()[0]
    names = "".join(f"{name} (RIDGEBEAM_{str(name).upper()}): " for name in error["loc"][:1])
    raise InvalidInput("invalid_setting", f"Bad setting. {names}{error['msg']}.")


def serve(
    host: Annotated[str | None, Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, Option(help="Default: 8000.")] = None,
    store: Annotated[Path | None, Option(help="The store's folder. Default: ./model_store.")] = None,
    workers: Annotated[int | None, Option(help="Serving processes. Default: 1.")] = None,
) -> None:
    """Run the service. Every setting is also a variable RIDGEBEAM_<NAME>."""
    settings = load_settings(host=host, port=port, store=store, workers=workers)
    from ridgebeam.api import server

    server.serve(settings)
