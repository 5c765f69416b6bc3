"""The engine with no server: `ridgebeam.fit` and `ridgebeam.load`."""

import functools
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.exports import export_model, import_model
from ridgebeam.modeling.model import Trained
from ridgebeam.modeling.prediction import Prediction
from ridgebeam.schemas.merging import merge_options
from ridgebeam.schemas.options import (
    ComparablesOptions,
    EvaluateOptions,
    ExplainOptions,
    FitOptions,
    Options,
    PredictOptions,
    UpdateOptions,
)
from ridgebeam.settings import Limits
from ridgebeam.tables.opening import open_table
from ridgebeam.tables.table import Table

_limits = functools.cache(Limits)


class Model:
    """A fitted model. Methods take a path, a frame, records or an array, and their routes' options."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def __repr__(self) -> str:
        card = self.card
        return f"<Model of {card['target']!r}: {card['basis'] or card['method']}, {card['rows']:,} rows>"

    @property
    def card(self) -> dict[str, Any]:
        return self._trained.model.card

    def predict(self, table: Any, **options: Any) -> np.ndarray[Any, Any]:
        """One prediction a row. For bounds, ids and warnings, use `predict_in_full`."""
        if unusable := sorted(options.keys() & {"interval", "id"}):
            raise InvalidInput("conflicting_options", f"For {unusable[0]}, use predict_in_full.")
        return np.asarray(self.predict_in_full(table, **options).values)

    def predict_in_full(self, table: Any, **options: Any) -> Prediction:
        return self._trained.model.predict(*_open(table, None, PredictOptions, options))

    def evaluate(
        self, table: Any, y: Any = None, *, against: Model | None = None, **options: Any
    ) -> dict[str, Any]:
        other = against._trained.model if against else None
        return self._trained.model.evaluate(*_open(table, y, EvaluateOptions, options), other)

    def explain(self, table: Any, **options: Any) -> dict[str, Any]:
        return self._trained.model.explain(*_open(table, None, ExplainOptions, options))

    def comparables(self, table: Any, **options: Any) -> dict[str, Any]:
        return self._trained.model.comparables(*_open(table, None, ComparablesOptions, options))

    def update(self, table: Any, y: Any = None, **options: Any) -> Model:
        """A new model that has learned these rows too."""
        from ridgebeam.modeling.update import update

        return Model(update(self._trained, *_open(table, y, UpdateOptions, options), _limits()))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the export format, which `load` and a server's import both read."""
        Path(path).write_bytes(export_model(self._trained.model))


def fit(table: Any, y: Any = None, **options: Any) -> Model:
    """Fit a table with `target=`, or arrays X and y. The options are those of /fit; `lambda` is `lambda_`."""
    from ridgebeam.modeling.fit import fit as fit_table

    return Model(fit_table(*_open(table, y, FitOptions, options), _limits()))


def load(path: str | PathLike[str]) -> Model:
    return Model(Trained(import_model(Path(path).read_bytes()), None))


def _open[Kind: Options](source: Any, y: Any, kind: type[Kind], given: dict[str, Any]) -> tuple[Table, Kind]:
    for name in given.keys() & ({"wait", "source"} if kind is FitOptions else {"wait", "source", "model"}):
        raise InvalidInput("unknown_option", f"The option {name!r} applies only to a server or a store.")
    source = Path(source) if isinstance(source, str | PathLike) else source
    table = open_table(source if y is None else (source, y), given, _limits())
    return table, merge_options(kind, given, table.options)
