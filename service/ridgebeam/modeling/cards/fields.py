"""The parts of the model card that are the same for every method."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.features.inputs import InputSpace
from ridgebeam.modeling.cards.diagnosis import score_rows
from ridgebeam.modeling.figures import finite_list
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.card import Card
from ridgebeam.tables.column import Column

# Every field, in the order of the schema, with what it holds where it does not apply.
BLANK_CARD: dict[str, Any] = {field.alias or name: None for name, field in Card.model_fields.items()}


def column_summaries(
    columns: Sequence[Column],
    reasons: Mapping[str, str],
    space: InputSpace,
    rows: Sample,
    defaults: Mapping[str, Any],
) -> list[dict[str, Any]]:
    typical, spreads = space.typical.tolist(), finite_list(space.spread)
    if space.sale_date is not None:
        typical[space.sale_date] = float(space.fill_values[space.sale_date])
    places, summaries = {column.name: at for at, column in enumerate(space.columns)}, []
    for column in columns:
        summary: dict[str, Any] = {"name": column.name, "type": column.type, "used": column.name in places}
        if (at := places.get(column.name)) is None:
            summary["reason"] = reasons[column.name]
        elif (used := space.columns[at]).type != "category":
            summary["typical"], summary["spread"] = used.show(typical[at]), spreads[at]
            if used.unit:
                summary["unit"] = used.unit
        elif used.levels:
            summary["typical"], summary["levels"] = used.show(typical[at]), list(used.levels)
            summary["shares"] = level_shares(rows, at).tolist()
        if column.name in defaults:
            summary["default"] = defaults[column.name]
        summaries.append(summary)
    return summaries


def level_shares(rows: Sample, at: int) -> Floats:
    codes = rows.inputs.values[:, at].astype(np.intp)
    return np.bincount(codes[codes >= 0], minlength=len(rows.columns[at].levels)) / max(len(codes), 1)


def score_of(rows: Sample, predicted: Floats, covers: str, labels: bool = False) -> dict[str, Any]:
    figures = score_rows(rows.target, predicted, rows.weights, labels)
    return {"rows": len(predicted), **figures, "covers": covers}
