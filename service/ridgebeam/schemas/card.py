"""The model card: what a fit chose and how well it did. It holds summaries, never a training row."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Answer(BaseModel):
    """Fields that a newer server adds are kept."""

    model_config = ConfigDict(extra="allow", defer_build=True, serialize_by_alias=True)


class Notice(Answer):
    """A warning. `rows` holds the first rows concerned, and `count` how many there are."""

    code: str
    message: str
    column: str | None = None
    columns: list[str] | None = None
    rows: list[int] | None = None
    count: int | None = None


class Metrics(Answer):
    """In the target's own units. A label target has `accuracy` alone."""

    mse: float | None = None
    mse_se: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    bias: float | None = None
    mdape_percent: float | None = None
    within_10_percent: float | None = None
    within_20_percent: float | None = None
    coverage: float | None = None
    accuracy: float | None = None


class Score(Metrics):
    rows: int
    covers: str | None = Field(None, description="Which rows were scored, in words.")


class RatioStudy(Answer):
    median_ratio: float | None
    cod: float | None
    prd: float | None
    prb: float | None


class ColumnSummary(Answer):
    name: str
    type: Literal["number", "category", "date", "text"]
    used: bool
    reason: str | None = None
    unit: str | None = Field(None, description="What a number was written with. Under %, 6% is 0.06.")
    levels: list[str] | None = None
    shares: list[float] | None = Field(None, description="The share of the rows that each level has.")
    typical: float | str | None = Field(None, description="What stands in for a missing cell.")
    spread: float | None = Field(None, description="How far a number, or a date in days, usually varies.")
    default: str | float | bool | None = None


class Coefficient(Answer):
    term: str
    value: float | None
    std_error: float | None = None


class Candidate(Answer):
    """A score is the mean loss, of the logarithm where the card's `target_transform` is log."""

    degree: int | None = None
    lambda_: float | None = Field(None, alias="lambda")
    max_norm: float | None = None
    k: int | None = None
    score: float | None
    se: float | None
    train_score: float | None


class Validation(Answer):
    folds: int
    scheme: Literal["folds", "loo", "holdout", "given", "time"]
    curve: list[Candidate]
    chosen: int = Field(description="The place in `curve` of the candidate that won.")
    fold_scores: list[float | None] | None = Field(None, description="Of the chosen candidate.")


class LearningPoint(Answer):
    rows: int
    train_score: float | None
    score: float | None


class WeightPath(Answer):
    """The largest weights, as the penalty sees them: `weights[term][lambda]`."""

    lambdas: list[float]
    terms: list[str]
    weights: list[list[float | None]]


class Verdict(Answer):
    fit: Literal["good", "underfitting", "overfitting", "unknown"]
    message: str


class SolverReport(Answer):
    name: str
    iterations: int | None = None
    optimality: float | None = None
    converged: bool = True
    loss_history: list[float | None] | None = None


class Effect(Answer):
    """How a typical row's prediction, or its logarithm, changes as this column alone takes `values`."""

    column: str
    importance: float = Field(description="A share of 1, interactions included.")
    values: list[float | str]
    effects: list[float | None]


class Surface(Answer):
    """The effect of place: `effects[latitude][longitude]`, null where no sales are near."""

    latitude: str
    longitude: str
    latitudes: list[float]
    longitudes: list[float]
    effects: list[list[float | None]]


class Band(Answer):
    """Rows of like prediction: their mean prediction, and the 10th, 50th and 90th percentile of the truth."""

    rows: int
    predicted: float
    low: float
    median: float
    high: float


class Residuals(Answer):
    """From the test rows, or from the training rows where there are none."""

    source: Literal["test", "train"]
    bands: list[Band]
    edges: list[float]
    counts: list[int]


class UpdateSummary(Answer):
    added: int
    skipped: int
    parent_score: Score | None


class Card(Answer):
    model: str
    version: int
    created_at: str | None = None
    parent: int | None = None
    target: str
    rows: int = Field(description="Those with a usable target, any that were set aside included.")
    method: Literal["linear", "knn"]
    basis: Literal["auto", "linear", "polynomial", "spline", "custom"] | None
    degree: int | None
    penalty: str | None
    loss: str | None
    lambda_: float | None = Field(alias="lambda")
    lambda_per_row: float | None
    lambdas: dict[str, float] | None = None
    max_norm: float | None = None
    huber_delta: float | None = None
    k: int | None = None
    target_transform: Literal["none", "log"]
    options: dict[str, Any] = Field(description="The options as they were given.")
    choices: list[str] = Field([], description="What the fit worked out for itself, in words.")
    columns: list[ColumnSummary]
    intercept: float | None
    intercept_std_error: float | None = None
    coefficients: list[Coefficient] | None = Field(description="Null for a model with curves, and for knn.")
    effects: list[Effect] | None = None
    surface: Surface | None = None
    cv: Validation | None
    learning_curve: list[LearningPoint] | None = None
    path: WeightPath | None = None
    verdict: Verdict | None = None
    solver: SolverReport | None = None
    train: Score
    test: Score | None
    max_interval: float | None = Field(None, description="The highest level that `interval` can take.")
    ratio_study: RatioStudy | None = None
    residuals: Residuals | None = None
    update: UpdateSummary | None = None
    warnings: list[Notice]
