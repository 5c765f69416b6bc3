"""What is learned about a column at fit, stored with the model, and applied to every later table."""

import math
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec

ColumnType = Literal["number", "category", "date", "text"]

# A row of values is all float64: a number is itself, a date is days since 1970-01-01 UTC,
# a category is its level's place in `levels`, text is a hash, and a missing cell is NaN.
UNSEEN = -1.0
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

IDENTIFIER, FREE_TEXT, CONSTANT, EMPTY = "an identifier", "free text", "constant", "empty"
LEFT_OUT = "left out"


class Column(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    type: ColumnType
    reason: str | None = None  # why it is no feature by default, such as "an identifier"
    identifier: bool = False
    levels: tuple[str, ...] = ()  # each in its commonest spelling
    yes_no: bool = False  # any spelling of yes and no will do; a number column then holds 1 and 0
    convention: Literal[".", ",", "dmy", "mdy"] | None = None  # settles 1.234 or 03/04/2021
    dotted: bool = False  # dates were written as 03.04.2021, so `convention` holds for those too
    unit: str | None = None  # such as $ or sq ft, if the numbers were written with one
    missing: tuple[str, ...] = ()  # the user's own marks for a missing cell

    def show(self, value: float) -> float | str | None:
        """A value as a user would write it: a number, a level's text or an ISO date."""
        if not math.isfinite(value) or self.type == "text":
            return None
        if self.type == "category":
            return self.levels[int(value)] if value >= 0 else None
        if self.type == "date":
            moment = EPOCH + timedelta(seconds=round(min(max(value, -719_162), 2_932_896) * 86_400))
            return moment.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
        return float(value)

    def summary(self) -> dict[str, Any]:
        """In the ColumnSummary shape, as it stands before any option picks the features."""
        summary: dict[str, Any] = {"name": self.name, "type": self.type, "used": self.reason is None}
        if self.reason:
            summary["reason"] = self.reason
        elif self.levels:
            summary["levels"] = list(self.levels)
        elif self.unit:
            summary["unit"] = self.unit
        return summary
