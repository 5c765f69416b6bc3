"""The answers of the routes that use a model."""

from typing import Any, Literal

from pydantic import Field

from ridgebeam.schemas.card import Answer, Metrics, Notice, RatioStudy


class Problem(Answer):
    """An error, as in RFC 9457."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    row: int | None = None
    column: str | None = None
    line: int | None = None


class ModelAnswer(Answer):
    model: str
    version: int
    warnings: list[Notice] = Field(default_factory=list)


class Predictions(ModelAnswer):
    predictions: list[float | None] | list[str | None]
    lower: list[float | None] | None = None
    upper: list[float | None] | None = None
    ids: list[Any] | None = Field(None, description="The cells of the `id` column.")
    errors: list[Problem] | None = Field(None, description="Why each skipped row has no prediction.")


class Segment(Answer):
    value: str | None
    rows: int
    metrics: Metrics
    ratio_study: RatioStudy | None


class Comparison(Answer):
    """`difference` is this model's mean loss less the other's, with its 95% interval."""

    model: str
    version: int
    metric: Literal["mse", "error_rate"]
    metrics: Metrics
    difference: float | None
    se: float | None
    lower: float | None
    upper: float | None
    better: Literal["model", "against", "unclear"]


class Evaluation(ModelAnswer):
    rows: int
    metrics: Metrics
    ratio_study: RatioStudy | None
    segments: list[Segment] | None = None
    comparison: Comparison | None = None


class ExplainedRow(Answer):
    prediction: float | None
    contributions: dict[str, float] | None


class Explanation(ModelAnswer):
    scale: Literal["linear", "log"]
    baseline: float
    rows: list[ExplainedRow]
    ids: list[Any] | None = None
    errors: list[Problem] | None = None


class Comparable(Answer):
    distance: float
    row: dict[str, float | str | None]


class ComparableRows(Answer):
    comparables: list[Comparable]


class Comparables(ModelAnswer):
    rows: list[ComparableRows]
