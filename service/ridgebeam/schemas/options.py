"""The options of each operation, the same over HTTP, in Python and on the command line."""

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

import msgspec
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ridgebeam.errors import InvalidInput
from ridgebeam.schemas.conflicts import conflicts

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
T = TypeVar("T")
Cell = str | float | bool | None


def _as_list(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _as_mapping(value: Any) -> Any:
    """Outside JSON, a mapping is written as a JSON object or as repeated `column:value` pairs."""
    if not isinstance(value, str | list):
        return value
    mapping: dict[str, Any] = {}
    for item in map(str, _as_list(value)):
        if item.startswith("{"):
            mapping |= msgspec.json.decode(item, type=dict[str, Cell])
        elif ":" in item:
            name, _, cell = item.partition(":")
            mapping[name] = cell
        else:
            raise ValueError("write each as column:value")
    return mapping


def _percent_hint(share: Any) -> str:
    written = re.fullmatch(r"([1-9][0-9]?(?:\.[0-9]+)?)%?", str(share))
    percent = float(written[1]) if written else 0
    return f" For {percent:g}%, write {percent / 100:g}." if percent > 1 else ""


Many = Annotated[list[T], Field(min_length=1, max_length=20_000), BeforeValidator(_as_list)]
Grid = Annotated[list[T], Field(min_length=1, max_length=1000), BeforeValidator(_as_list)]
Share = Annotated[float, Field(gt=0, lt=1)]
Name = Annotated[str, Field(pattern=f"^{NAME}$")]
Reference = Annotated[str, Field(pattern=f"^{NAME}(@{NAME})?$")]
Defaults = Annotated[dict[str, Cell], BeforeValidator(_as_mapping)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check options as a user wrote them. None means left out, and `lambda_` is `lambda`."""
        given = {"lambda" if key == "lambda_" else key: v for key, v in given.items() if v is not None}
        try:
            return cls.model_validate(given)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        name = str(error["loc"][0]) if error["loc"] else ""
        if error["type"] == "extra_forbidden":
            known = [field.alias or key for key, field in cls.model_fields.items()]
            hint = "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(name, known, 1))
            raise InvalidInput("unknown_option", f"There is no option {name[:80]!r} here.{hint}")
        if error["type"] == "string_pattern_mismatch":
            rule = "A name has up to 64 letters, digits, '_', '.' and '-', and starts with a letter or digit."
            raise InvalidInput("invalid_name", f"Option {name!r} is not a valid name. {rule}")
        hint = _percent_hint(error["input"]) if name in ("interval", "quantile", "test_size") else ""
        raise InvalidInput("invalid_option", f"Option {name!r}: {error['msg']}.{hint}")

    def given(self) -> dict[str, Any]:
        """The options that the user set, in the form that `parse` takes."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)


class ReadOptions(Options):
    """How to read a file that is ambiguous by itself."""

    sheet: str | None = Field(None, description="The workbook sheet to read.")
    date_order: Literal["dmy", "mdy"] | None = Field(None, description="How to read 03/04/2021.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    missing: Many[str] | None = Field(None, description="More marks for a missing cell.")


class TargetRange(ReadOptions):
    target_min: float | None = Field(None, description="Leave out rows whose target is below this.")
    target_max: float | None = Field(None, description="Leave out rows whose target is above this.")


class WriteOptions(TargetRange):
    wait: bool = Field(True, description="With false, answer 202 with a job at once.")
    source: str | None = Field(None, description="A path or glob under DATA_ROOT, in place of a body.")


class UpdateOptions(WriteOptions):
    model: Reference = Field("default", description="The model to add rows to.")


class FitOptions(WriteOptions):
    model: Name = Field("default", description="The name to store the new version under.")
    target: str | None = Field(None, description="The column to predict.")
    features: Many[str] | None = Field(None, description="Use these columns only.")
    exclude: Many[str] | None = Field(None, description="Leave these columns out.")
    defaults: Defaults | None = Field(None, description="Values for columns unknown at prediction time.")
    latitude: str | None = Field(None, description="The latitude column, if it was not found.")
    longitude: str | None = Field(None, description="The longitude column, if it was not found.")
    categorical: Many[str] | None = Field(None, description="Read these columns as categories.")
    numeric: Many[str] | None = Field(None, description="Read these columns as numbers.")
    weight: str | None = Field(None, description="A column of row weights, scaled to mean 1.")
    basis: Literal["auto", "linear", "polynomial", "spline", "custom"] = Field(
        "auto", description="The feature map."
    )
    degree: Grid[Annotated[int, Field(ge=0, le=1000)]] | None = Field(
        None, description="The polynomial's total degree, or a list to choose from."
    )
    terms: Many[str] | None = Field(None, description="Expressions that make up the whole feature map.")
    penalty: Literal["ridge", "lasso", "elastic_net", "none"] = Field("ridge", description="R(w).")
    l1_ratio: float = Field(0.5, ge=0, le=1, description="The elastic net's share of lasso.")
    lambda_: Grid[Annotated[float, Field(ge=0, le=1e100)]] | None = Field(
        None, alias="lambda", description="The penalty's strength, or a list to choose from."
    )
    max_norm: Grid[Annotated[float, Field(ge=0, le=1e100)]] | None = Field(
        None, description="A bound on R(w) in place of lambda, or a list to choose from."
    )
    standardize: bool = Field(True, description="Whether the penalty sees standardised terms.")
    intercept: Literal["free", "penalized", "none"] = Field(
        "free", description="How the intercept is fitted."
    )
    loss: Literal["squared", "absolute", "huber", "quantile"] = Field("squared", description="The loss.")
    huber_delta: float | None = Field(
        None, gt=0, description="Where Huber loss turns linear. Default: 1.35 robust standard deviations."
    )
    quantile: Share = Field(0.5, description="The quantile that quantile loss estimates.")
    target_transform: Literal["auto", "none", "log"] = Field(
        "auto", description="Fit the target's logarithm."
    )
    cv: Annotated[int, Field(ge=2)] | Literal["loo", "holdout"] = Field(
        5, description="A number of folds, leave-one-out, or one development split."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Shuffles the folds and the test split.")
    fold_column: str | None = Field(None, description="A column that gives each row's fold.")
    group: str | None = Field(None, description="A column whose groups stay whole in every split.")
    time: str | None = Field(None, description="A column by which to train on the past and score the future.")
    select: Literal["min", "1se"] = Field("min", description="The best score, or the simplest near it.")
    test_size: float | None = Field(
        None, ge=0, lt=1, description="The share held out for the test score. Default: 0.2; 0 under 50 rows."
    )
    solver: Literal["auto", "direct", "cg", "gd"] = Field("auto", description="How the weights are found.")
    method: Literal["linear", "knn"] = Field("linear", description="Linear weights or nearest neighbours.")
    k: Grid[Annotated[int, Field(ge=1)]] | None = Field(
        None, description="The number of neighbours, or a list to choose from."
    )
    keep_rows: bool = Field(False, description="Store the training rows, for /comparables.")

    @property
    def feature_map(self) -> str:
        """`basis`, or the one that `degree` or `terms` implies."""
        return "custom" if self.terms else "polynomial" if self.degree else self.basis

    @property
    def l1_share(self) -> float:
        return {"lasso": 1.0, "elastic_net": self.l1_ratio}.get(self.penalty, 0.0)

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        for reason in conflicts(self):
            raise InvalidInput("conflicting_options", reason)
        return self


class UseOptions(ReadOptions):
    model: Reference = Field("default", description="A name, name@version or name@alias.")
    allow_missing: bool = Field(False, description="Treat a column that the table lacks as missing values.")


class EstimateOptions(UseOptions):
    estimate: Literal["mean", "median"] = Field("mean", description="What to predict under a log target.")


class ExplainOptions(EstimateOptions):
    id: str | None = Field(None, description="A column to carry through to the answer.")
    on_error: Literal["fail", "skip"] = Field(
        "fail", description="With skip, a bad row gets null and a reason."
    )


class PredictOptions(ExplainOptions):
    interval: Share | None = Field(None, description="Add bounds that cover this share of rows.")


class ComparablesOptions(UseOptions):
    k: int = Field(5, ge=1, le=1000, description="How many similar rows to give.")


class EvaluateOptions(EstimateOptions, TargetRange):
    weight: str | None = Field(None, description="A column of importance weights.")
    by: str | None = Field(None, description="A column whose values are scored apart, as segments.")
    against: Reference | None = Field(None, description="Another model to compare with, row by row.")
    interval: Share | None = Field(None, description="Measure the coverage of intervals at this level.")
