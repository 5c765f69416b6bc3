"""Rows with their targets, read by the columns' roles; those that cannot train are left out and counted."""

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Hashes, Ints
from ridgebeam.core.hashing import hash_rows
from ridgebeam.core.sketch import among
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.tables.column import Column

LARGEST = 1e70  # its fourth power, which a score's standard error needs, must be finite


class Labelled(NamedTuple):
    values: Floats  # (n, features), NaN where missing
    target: Floats
    weights: Floats | None
    order: Floats | None  # the fold or time column
    keys: Floats  # (n, k): ids, or the group
    hashes: Hashes  # of values and target
    places: Ints  # each row's number in the user's table

    def take(self, rows: Ints | Flags | slice) -> Labelled:
        return Labelled._make(None if field is None else field[rows] for field in self)

    def without(self, hashes: Hashes) -> Labelled:
        return self.take(~among(self.hashes, hashes))

    def links(self) -> list[Hashes]:
        """The hashes that may tie rows together: of their cells, and then of each key that they have."""
        return [
            self.hashes,
            *(np.where(np.isnan(key), self.hashes, hash_rows(key[:, None])) for key in self.keys.T),
        ]

    @staticmethod
    def join(pieces: Sequence[Labelled]) -> Labelled:
        fields = zip(*pieces, strict=True)
        return Labelled._make(None if field[0] is None else np.concatenate(field) for field in fields)


def by_name(values: Floats, columns: Sequence[Column]) -> Floats:
    """The values with each level's code replaced by a number that its name alone decides."""
    categories = [at for at, column in enumerate(columns) if column.type == "category"]
    values = values.copy() if categories else values
    for at in categories:
        names = np.array([*(zlib.crc32(level.encode()) for level in columns[at].levels), np.nan, -1])
        values[:, at] = names[np.nan_to_num(values[:, at], nan=-2).astype(np.intp)]
    return values


def fingerprints(values: Floats, target: Floats, columns: Sequence[Column], label: Column) -> Hashes:
    return hash_rows(by_name(values, columns), by_name(target[:, None], [label])[:, 0])


def usable_targets(
    target: Floats, column: Column, bounds: tuple[float | None, float | None], first_row: int
) -> tuple[Flags, list[Notice]]:
    """Which rows have a target, within `bounds`, and a warning for each kind that has not."""
    usable, notices = ~np.isnan(target), []
    if not usable.all():
        message = f"Rows with no {column.name!r} were left out."
        rows = first_row + np.flatnonzero(~usable)
        notices.append(notice("missing_target", message, rows, column=column.name))
    low, high = bounds
    if bounds != (None, None):
        outside = (target < (-np.inf if low is None else low)) | (target > (np.inf if high is None else high))
        if outside.any():
            message = f"Rows whose {column.name!r} is outside target_min and target_max were left out."
            rows = first_row + np.flatnonzero(outside)
            notices.append(notice("target_out_of_range", message, rows, column=column.name))
        usable &= ~outside
    huge = usable & (np.abs(target) > LARGEST)
    refuse_any(huge, "out_of_range", f"is beyond ±{LARGEST:g}", column, lambda at: first_row + at)
    return usable, notices


def check_weights(weights: Floats, column: Column, place: Callable[[int], int]) -> None:
    fault = "is missing or negative, and a weight cannot be"
    refuse_any(~(weights >= 0), "invalid_weight", fault, column, place)


def refuse_any(bad: Flags, code: str, fault: str, column: Column, place: Callable[[int], int]) -> None:
    if bad.any():
        row = int(place(int(bad.argmax())))
        raise InvalidInput(code, f"Row {row}, column {column.name!r}: the value {fault}.", row, column.name)
