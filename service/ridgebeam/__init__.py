"""Ridgebeam: cross-validated, explainable regression on tables."""

import importlib
from typing import TYPE_CHECKING, Any

from ridgebeam.errors import RidgebeamError

if TYPE_CHECKING:
    from ridgebeam.client import AsyncClient, Client
    from ridgebeam.library import Model, fit, load

__all__ = ["AsyncClient", "Client", "Model", "RidgebeamError", "fit", "load"]


def __getattr__(name: str) -> Any:
    """Names are imported on first use, so that the client and `--help` do not pay for NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'ridgebeam' has no attribute {name!r}")
    module = "client" if name.endswith("Client") else "library"
    return globals().setdefault(name, getattr(importlib.import_module(f"ridgebeam.{module}"), name))
