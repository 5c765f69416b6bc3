"""Warnings, as they appear on a card or beside an answer."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Ints
from ridgebeam.features.inputs import InputSpace
from ridgebeam.tables.table import Table, quoted

Notice = dict[str, Any]
LISTED_ROWS = 100
_MOST_LEVELS_COMPARED = 500  # more would hold up a small request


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
            message = first["message"].rpartition(" (")[0]
            merged[key] = first | _about(message, rows, first["count"] + later["count"])
    return list(merged.values())


def input_notices(
    space: InputSpace, table: Table, values: Floats, answered: Flags, first_row: int
) -> list[Notice]:
    """For cells that are missing, unseen, or far outside the training range."""
    low, high = space.usual_range
    missing = np.isnan(values) & answered[:, None]
    unusual = ((values < low) | (values > high)) & answered[:, None]
    notices = []
    for at in np.flatnonzero((missing | unusual).any(axis=0)).tolist():
        column, name = space.columns[at], space.columns[at].name
        if len(rows := missing[:, at].nonzero()[0]):
            message = f"{name!r} is missing, and was filled in as in training."
            notices.append(notice("missing_value", message, first_row + rows, column=name))
        if not len(rows := unusual[:, at].nonzero()[0]):
            continue
        if column.type == "category":
            level = table.cell(int(rows[0]), name)
            unseen = f"a level that training never saw: {quoted(level)} in row {first_row + rows[0]}"
            message = f"{name!r} has {unseen}. The average level was used.{_hint(column.levels, level[:80])}"
            notices.append(notice("unseen_category", message, first_row + rows, column=name))
        else:
            message = f"{name!r} is far outside the range seen in training."
            notices.append(notice("extrapolation", message, first_row + rows, column=name))
    return notices


@lru_cache(maxsize=256)
def _hint(levels: tuple[str, ...], level: str) -> str:
    """A number near another, such as a postcode, is no misspelling of it."""
    if len(levels) > _MOST_LEVELS_COMPARED or not any(map(str.isalpha, level)):
        return ""
    known = {name[:80].casefold(): name for name in levels}
    near = get_close_matches(level.casefold(), known, 1)
    return f" Did you mean {quoted(known[near[0]])}?" if near else ""
