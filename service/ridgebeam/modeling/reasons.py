"""Why a row gets its prediction: each column's contribution, and the most similar training rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.neighbours import nearest
from ridgebeam.errors import InvalidInput, TooLarge
from ridgebeam.features.block import Inputs
from ridgebeam.features.inputs import InputSpace
from ridgebeam.modeling.kept import KeptRows
from ridgebeam.modeling.prediction import listed_ids
from ridgebeam.modeling.rules import Linear, Rule
from ridgebeam.schemas.options import ComparablesOptions, ExplainOptions
from ridgebeam.tables.table import Table

if TYPE_CHECKING:
    from ridgebeam.modeling.model import Model

_MOST_ANSWER_CELLS = 4_000_000
_ONE_HOT_LEVELS = 200
Similarity = tuple[Callable[[Inputs], Floats], Floats]  # a way to place rows, and the kept rows' places


def explain(model: "Model", table: Table, options: ExplainOptions) -> dict[str, Any]:
    if not isinstance(model.rule, Linear):
        raise InvalidInput(
            "cannot_explain", "A knn model has no weights to split. /comparables shows its neighbours."
        )
    _check_size(table, len(model.space.columns))
    scored = model.score(table, 0, options.allow_missing, options.on_error == "skip")
    with np.errstate(all="ignore"):
        parts = model.rule.contributions(scored.inputs).tolist()
    names = [column.name for column in model.space.columns]
    rows: list[dict[str, Any]] = [
        {"prediction": prediction, "contributions": dict(zip(names, own, strict=True))}
        for prediction, own in zip(
            model.in_target_units(scored.outputs, options.estimate).tolist(), parts, strict=True
        )
    ]
    for problem in scored.problems:
        rows[problem.row or 0] = {"prediction": None, "contributions": None}
    baseline = model.rule.baseline + model.log_offset(options.estimate)
    answer = {**model.heading, "scale": "log" if model.log else "linear", "baseline": baseline, "rows": rows}
    if options.id is not None:
        answer["ids"] = listed_ids(table.cells(options.id))
    if options.on_error == "skip":
        answer["errors"] = [problem.problem() for problem in scored.problems]
    return answer | {"warnings": [*table.warnings, *scored.warnings]}


def comparables(model: "Model", table: Table, options: ComparablesOptions) -> dict[str, Any]:
    if (kept := model.kept) is None:
        raise InvalidInput("rows_not_kept", "This model holds no training rows. Fit it with keep_rows=true.")
    columns, k = [*model.space.columns, model.target], min(options.k, len(kept.target))
    _check_size(table, k * len(columns))
    scored = model.score(table, 0, options.allow_missing)
    place, points = model.similarity
    with np.errstate(all="ignore"):
        found, distances = nearest(points, np.nan_to_num(place(scored.inputs)), k)

    def shown(row: int) -> dict[str, Any]:
        cells = zip(columns, [*kept.values[row].tolist(), float(kept.target[row])], strict=True)
        ids = {name: own[row] for name, own in kept.notes.items()}
        return ids | {column.name: column.show(cell) for column, cell in cells}

    sales = {row: shown(row) for row in np.unique(found).tolist()}
    rows = [
        {
            "comparables": [
                {"distance": distance, "row": sales[row]} for row, distance in zip(*own, strict=True)
            ]
        }
        for own in zip(found.tolist(), distances.tolist(), strict=True)
    ]
    return {**model.heading, "rows": rows, "warnings": [*table.warnings, *scored.warnings]}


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
        inputs = inputs._replace(
            values=np.where(space.categories, inputs.values, inputs.values.clip(low, high))
        )
        numbers = (inputs.values - space.typical) * (sizes / space.spread)
        one_hot = (inputs.values[:, owners] == codes) * sizes[owners]
        return np.hstack([rule.contributions(inputs), numbers[:, ~space.categories], one_hot]) / unit

    return place, place(training)


def _check_size(table: Table, cells_in_row: int) -> None:
    if not table.held or table.rows * cells_in_row > _MOST_ANSWER_CELLS:
        raise TooLarge(
            "answer_too_large",
            f"The answer would pass {_MOST_ANSWER_CELLS:,} values. Send fewer rows at a time.",
        )
