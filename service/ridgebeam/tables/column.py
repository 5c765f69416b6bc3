"""What is learned about a column at fit, stored with the model, and applied to every later table."""

from typing import Literal

import msgspec

ColumnType = Literal["number", "category", "date", "text"]

# A row of values is all float64: a number is itself, a date is days since 1970-01-01 UTC,
# a category is its level's place in `levels`, and a missing cell is NaN.
UNSEEN = -1.0


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    type: ColumnType
    reason: str | None = None  # why it is no feature by default, such as "an identifier"
    identifier: bool = False
    levels: tuple[str, ...] = ()
