"""Why a row gets its prediction: each column's contribution, and the most similar training rows."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import astuple

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.neighbours import nearest
from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.features.block import Inputs
from ridgebeam.features.inputs import InputSpace
from ridgebeam.modeling.kept import KeptRows
from ridgebeam.modeling.prediction import Explanation
from ridgebeam.modeling.rules import Linear, Rule
from ridgebeam.schemas.options import ComparablesOptions, ExplainOptions
from ridgebeam.tables.column import Column
from ridgebeam.tables.table import Table

if TYPE_CHECKING:
    from ridgebeam.modeling.model import Model

_MOST_ANSWER_CELLS = 4_000_000
_ONE_HOT_LEVELS = 200
Similarity = tuple[Callable[[Inputs], Floats], Floats]  # a way to place rows, and the kept rows' places


def explain(model: Model, table: Table, options: ExplainOptions) -> dict[str, Any]:
    explanation = next(explain_batches(model, table, options))
    if not table.held or explanation.contributions.size > _MOST_ANSWER_CELLS:
        raise _too_large("Ask for CSV or Arrow, or send fewer rows at a time.")
    return explanation.answer()


def explain_batches(model: Model, table: Table, options: ExplainOptions) -> Iterator[Explanation]:
    if not isinstance(model.rule, Linear):
        detail = "A knn model has no weights to split. /comparables shows its neighbours."
        raise InvalidInput("cannot_explain", detail)
    scale, names = "log" if model.log else "linear", [column.name for column in model.space.columns]
    baseline = model.rule.baseline + model.log_offset(options.estimate)
    for scored, prediction in model.score_batches(table, options):
        with np.errstate(all="ignore"):
            parts = model.rule.contributions(scored.inputs)
        parts[np.isnan(scored.outputs)] = np.nan
        yield Explanation(*astuple(prediction), scale, baseline, names, parts)  # type: ignore[call-arg]


def comparables(model: Model, table: Table, options: ComparablesOptions) -> dict[str, Any]:
    if (kept := model.kept) is None:
        raise InvalidInput("rows_not_kept", "This model holds no training rows. Fit it with keep_rows=true.")
    columns, k = [*model.space.columns, model.target], min(options.k, len(kept.target))
    scored = model.score(table, 0, options.allow_missing) if table.held else None
    if scored is None or len(scored.outputs) * k * len(columns) > _MOST_ANSWER_CELLS:
        raise _too_large("Send fewer rows at a time.")
    place, points = model.similarity
    with np.errstate(all="ignore"):
        found, distances = nearest(points, np.nan_to_num(place(scored.inputs)), k)

    chosen, places = np.unique(found, return_inverse=True)
    sales = _shown(kept, columns, chosen)
    rows = [
        {"comparables": [{"distance": far, "row": sales[row]} for row, far in zip(*own, strict=True)]}
        for own in zip(places.reshape(found.shape).tolist(), distances.tolist(), strict=True)
    ]
    return {**model.heading, "rows": rows, "warnings": [*table.warnings, *scored.warnings]}


def _shown(kept: KeptRows, columns: list[Column], rows: Ints) -> list[dict[str, Any]]:
    """Kept rows as a user would write them."""
    cells: dict[str, Any] = {name: [own[row] for row in rows.tolist()] for name, own in kept.notes.items()}
    for column, own in zip(columns, [*kept.values[rows].T, kept.target[rows]], strict=True):
        plain = column.type == "number" and np.isfinite(own).all()
        cells[column.name] = own.tolist() if plain else map(cache(column.show), own.tolist())
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def similarity(rule: Rule, space: InputSpace, kept: KeptRows) -> Similarity:
    """A way to place rows so that distance counts each column by how much it moves the prediction.

    Contributions alone would call two unlike houses the same if they happen to be worth as much, so the
    columns' own values count too, scaled to the spread of their contributions.
    """
    training = space.fill(kept.values)
    if not isinstance(rule, Linear):
        return rule.place, rule.place(training)
    sizes = np.abs(rule.contributions(training)).mean(axis=0)
    low, high = training.values.min(axis=0), training.values.max(axis=0)
    sizes_by_level = sizes * space.categories
    levels = [
        (at, code)
        for at in np.argsort(-sizes_by_level)
        if sizes_by_level[at]
        for code in range(len(space.columns[at].levels))
    ]
    owners, codes = np.array(levels[:_ONE_HOT_LEVELS], np.intp).reshape(-1, 2).T
    unit = float(np.sqrt(2 * sizes @ sizes)) or 1.0

    def place(inputs: Inputs) -> Floats:
        clipped = np.where(space.categories, inputs.values, inputs.values.clip(low, high))
        inputs = inputs._replace(values=clipped)
        numbers = (inputs.values - space.typical) * (sizes / space.spread)
        one_hot = (inputs.values[:, owners] == codes) * sizes[owners]
        return np.hstack([rule.contributions(inputs), numbers[:, ~space.categories], one_hot]) / unit

    return place, place(training)


def _too_large(remedy: str) -> TooLarge:
    return TooLarge("answer_too_large", f"The answer would pass {_MOST_ANSWER_CELLS:,} values. {remedy}")
