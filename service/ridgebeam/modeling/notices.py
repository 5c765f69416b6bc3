"""Warnings, as they appear on a card or beside an answer."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Ints
from ridgebeam.features.inputs import InputSpace

Notice = dict[str, Any]
LISTED_ROWS = 100


def notice(code: str, message: str, rows: Ints | None = None, **more: Any) -> Notice:
    if rows is None:
        return {"code": code, **more, "message": message}
    return {"code": code, **more, **_about(message, rows[:LISTED_ROWS].tolist(), len(rows))}


def _about(message: str, rows: list[int], count: int) -> Notice:
    return {"rows": rows, "count": count, "message": f"{message} ({count:,} row{'s' * (count != 1)})"}


def merge_notices(notices: Iterable[Notice]) -> list[Notice]:
    """One for each code and column, from those of a table's batches."""
    merged: dict[tuple[str, str | None], Notice] = {}
    for later in notices:
        first = merged.setdefault(key := (later["code"], later.get("column")), later)
        if first is not later and "rows" in later:
            rows = (first["rows"] + later["rows"])[:LISTED_ROWS]
            merged[key] = first | _about(
                first["message"].rpartition(" (")[0], rows, first["count"] + later["count"]
            )
    return list(merged.values())


def input_notices(space: InputSpace, values: Floats, answered: Flags, first_row: int) -> list[Notice]:
    """For cells that are missing, unseen, or far outside the training range."""
    low, high = space.usual_range
    missing, unusual = (
        np.isnan(values) & answered[:, None],
        ((values < low) | (values > high)) & answered[:, None],
    )
    notices = []
    for at in np.flatnonzero((missing | unusual).any(axis=0)).tolist():
        name, category = space.columns[at].name, space.columns[at].type == "category"
        kinds = [
            (missing, "missing_value", f"{name!r} is missing, and was filled in as in training."),
            (
                unusual,
                "unseen_category",
                f"{name!r} has a level that training never saw; the average one was used.",
            )
            if category
            else (unusual, "extrapolation", f"{name!r} is far outside the range seen in training."),
        ]
        for cells, code, message in kinds:
            if len(rows := np.flatnonzero(cells[:, at])):
                notices.append(notice(code, message, first_row + rows, column=name))
    return notices
