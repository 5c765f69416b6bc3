"""The options and the answer of /columns."""

from pydantic import Field

from ridgebeam.schemas.card import Answer, ColumnSummary, Notice
from ridgebeam.schemas.options import Many, ReadOptions


class ColumnsOptions(ReadOptions):
    categorical: Many[str] | None = Field(None, description="Read these columns as categories.")
    numeric: Many[str] | None = Field(None, description="Read these columns as numbers.")


class Columns(Answer):
    """How a table is read. `used` says whether a default fit would take the column as a feature."""

    rows: int
    columns: list[ColumnSummary]
    warnings: list[Notice]
