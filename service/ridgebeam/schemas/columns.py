"""The answer of /columns."""

from ridgebeam.schemas.card import Answer, ColumnSummary, Notice


class Columns(Answer):
    """How a table is read. `used` says whether a default fit would take the column as a feature."""

    rows: int
    columns: list[ColumnSummary]
    warnings: list[Notice]
