"""The parts of the model card that are the same for every method."""

from collections.abc import Mapping, Sequence
from typing import Any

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
    columns: Sequence[Column], reasons: Mapping[str, str], space: InputSpace, defaults: Mapping[str, Any]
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
        elif used.levels:
            summary["typical"], summary["levels"] = used.show(typical[at]), list(used.levels)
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
