"""The parts of the model card that are the same for every method."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.features.inputs import InputSpace
from ridgebeam.modeling.cards.diagnosis import score_rows
from ridgebeam.modeling.figures import finite
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.card import Card, Metrics
from ridgebeam.tables.column import Column

# Every field, in the order of the schema, with what it holds where it does not apply.
BLANK_CARD: dict[str, Any] = {field.alias or name: None for name, field in Card.model_fields.items()}


def column_summaries(
    columns: Sequence[Column], reasons: Mapping[str, str], space: InputSpace, defaults: Mapping[str, Any]
) -> list[dict[str, Any]]:
    typical = space.typical.tolist()
    if space.sale_date is not None:
        typical[space.sale_date] = float(space.fill_values[space.sale_date])
    used = {column.name: (column, value) for column, value in zip(space.columns, typical, strict=True)}
    summaries = []
    for column in columns:
        summary: dict[str, Any] = {"name": column.name, "type": column.type, "used": column.name in used}
        if column.name not in used:
            summary["reason"] = reasons[column.name]
        elif (own := used[column.name][0]).type != "category" or own.levels:
            summary["typical"] = own.show(used[column.name][1])
            summary |= {"levels": list(own.levels)} if own.levels else {}
        if column.name in defaults:
            summary["default"] = defaults[column.name]
        summaries.append(summary)
    return summaries


def score_of(rows: Sample, predicted: Floats, covers: str, labels: bool = False) -> dict[str, Any]:
    return {
        "rows": len(predicted),
        **score_rows(rows.target, predicted, rows.weights, labels),
        "covers": covers,
    }


def score_from_moments(moments: Moments, rule: Linear, covers: str) -> dict[str, Any]:
    mse = moments.mean_squared_errors(np.array([rule.intercept]), rule.weights[:, None])[0]
    bias = rule.intercept + moments.means[:-1] @ rule.weights - moments.means[-1]
    figures = {
        "mse": mse,
        "rmse": np.sqrt(mse),
        "r2": 1 - mse * moments.weight / moments.products[-1, -1],
        "bias": bias,
    }
    known = {name: finite(value) for name, value in figures.items()}
    return {"rows": int(moments.rows), **dict.fromkeys(Metrics.model_fields), **known, "covers": covers}
