"""A fitted model, and its predictions."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.conformal import Calibration
from ridgebeam.core.sketch import Sketch
from ridgebeam.errors import InvalidInput, RidgebeamError
from ridgebeam.features.block import Inputs
from ridgebeam.features.inputs import InputSpace
from ridgebeam.features.terms import Expressions
from ridgebeam.modeling.evaluation import evaluate
from ridgebeam.modeling.kept import KeptRows
from ridgebeam.modeling.memory import Memory
from ridgebeam.modeling.notices import Notice, input_notices
from ridgebeam.modeling.prediction import Prediction
from ridgebeam.modeling.reasons import Similarity, comparables, explain, similarity
from ridgebeam.modeling.rules import Linear, Neighbours
from ridgebeam.schemas.options import ComparablesOptions, EvaluateOptions, ExplainOptions, PredictOptions
from ridgebeam.tables.column import Column
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.table import Table

_LARGEST_LOG = 700.0  # its exponential is still finite


class Scored(msgspec.Struct):
    """A batch of rows with the rule's output for each: NaN for a row that was skipped."""

    values: Floats
    inputs: Inputs
    outputs: Floats
    warnings: list[Notice]
    problems: list[RidgebeamError]


class Model(msgspec.Struct, frozen=True, dict=True):
    card: dict[str, Any]
    space: InputSpace
    defaults: dict[str, str | float | bool | None]
    target: Column
    rule: Linear | Neighbours
    log: bool
    log_mean_factor: float  # from the median to the mean, under a log target
    calibration: Calibration | None
    sketch: Sketch
    kept: KeptRows | None

    def named(self, name: str, version: int, created_at: str | None) -> Model:
        card = self.card | {"model": name, "version": version, "created_at": created_at}
        return msgspec.structs.replace(self, card=card)

    @cached_property
    def heading(self) -> dict[str, Any]:
        return {"model": self.card["model"], "version": self.card["version"]}

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.space.columns, self.defaults)

    @cached_property
    def similarity(self) -> Similarity:
        assert self.kept is not None
        return similarity(self.rule, self.space, self.kept)

    def score(
        self, table: Table, first_row: int = 0, allow_missing: bool = False, skip_bad: bool = False
    ) -> Scored:
        rows = self.reader.read(table, allow_missing=allow_missing, skip_bad=skip_bad)
        values, (low, high) = rows.values, self._usual_range
        usual = np.count_nonzero((values >= low) & (values <= high)) == values.size
        if usual and not rows.problems and not self._has_domain:
            inputs = Inputs(values, None)
            return Scored(values, inputs, self.rule.predict(inputs), [], [])

        inputs, problems = self.space.fill(values), list(rows.problems)
        skipped = np.zeros(len(values), bool)
        skipped[list(rows.skipped)] = True
        with np.errstate(all="ignore"):
            outputs = self.rule.predict(inputs)
        for at in np.flatnonzero(~np.isfinite(outputs) & ~skipped).tolist():
            problems.append(self._no_value(inputs, at, first_row + at))
            skipped[at] = True
            if not skip_bad:
                raise problems[-1]
        outputs[skipped] = np.nan
        warnings = [] if usual else input_notices(self.space, table, values, ~skipped, first_row)
        problems.sort(key=lambda problem: problem.row or 0)
        return Scored(values, inputs, outputs, warnings, problems)

    @cached_property
    def _usual_range(self) -> tuple[Floats, Floats]:
        """Each as a row, so that NumPy has nothing to broadcast for a lone one."""
        low, high = self.space.usual_range
        return low[None], high[None]

    @cached_property
    def _has_domain(self) -> bool:
        return any(isinstance(block, Expressions) for block in self.rule.blocks)

    def _no_value(self, inputs: Inputs, at: int, row: int) -> InvalidInput:
        for block in self.rule.blocks:
            if isinstance(block, Expressions):
                return block.domain_error(inputs, at, row, self.space.columns)
        name = self.space.columns[int((np.abs(inputs.values[at]) / self.space.spread).argmax())].name
        detail = f"Row {row}, column {name!r}: the value is too large to use."
        return InvalidInput("out_of_range", detail, row, name)

    def log_offset(self, estimate: str) -> float:
        return self.log_mean_factor if estimate == "mean" else 0.0

    def in_target_units(self, outputs: Floats, estimate: str) -> Floats:
        return np.exp(np.minimum(outputs + self.log_offset(estimate), _LARGEST_LOG)) if self.log else outputs

    def bounds(self, scored: Scored, level: float) -> tuple[Floats, Floats]:
        if self.target.type != "number":
            raise InvalidInput("conflicting_options", "interval needs a model whose target is a number.")
        have, needed = self.calibration.rows if self.calibration else 0, Calibration.rows_needed(level)
        if self.calibration is None or have < needed:
            detail = f"interval={level:g} needs {needed:,} test rows, and this model had {have:,}."
            raise InvalidInput("too_few_rows", f"{detail} Fit it with more rows or a larger test_size.")
        low, high = self.calibration.bounds(scored.outputs, self.space.strangeness(scored.inputs), level)
        return self.in_target_units(low, "median"), self.in_target_units(high, "median")

    def score_batches(self, table: Table, options: ExplainOptions) -> Iterator[tuple[Scored, Prediction]]:
        first_row = 0
        for batch in table.batches():
            scored = self.score(batch, first_row, options.allow_missing, options.on_error == "skip")
            yield scored, self._predict(scored, batch, first_row, options)
            first_row += len(scored.outputs)

    def predict_batches(self, table: Table, options: PredictOptions) -> Iterator[Prediction]:
        return (prediction for _, prediction in self.score_batches(table, options))

    def predict(self, table: Table, options: PredictOptions) -> Prediction:
        if not table.held:
            return Prediction.join(list(self.predict_batches(table, options)))
        scored = self.score(table, 0, options.allow_missing, options.on_error == "skip")
        return self._predict(scored, table, 0, options)

    def _predict(self, scored: Scored, table: Table, first_row: int, options: ExplainOptions) -> Prediction:
        values: Floats | list[str | None] = self.in_target_units(scored.outputs, options.estimate)
        if self.target.type == "category":
            labels = self.target.levels
            values = [None if code != code else labels[int(code)] for code in scored.outputs.tolist()]
        level = getattr(options, "interval", None)  # an explanation has none
        lower, upper = self.bounds(scored, level) if level else (None, None)
        ids = None if options.id is None else table.cells(options.id)
        errors = scored.problems if options.on_error == "skip" else None
        warnings = [*scored.warnings, *table.whole().warnings]
        return Prediction(self.heading, values, lower, upper, options.id, ids, errors, warnings, first_row)

    def evaluate(
        self, table: Table, options: EvaluateOptions, against: Model | None = None
    ) -> dict[str, Any]:
        return evaluate(self, table, options, against)

    def explain(self, table: Table, options: ExplainOptions) -> dict[str, Any]:
        return explain(self, table, options)

    def comparables(self, table: Table, options: ComparablesOptions) -> dict[str, Any]:
        return comparables(self, table, options)


class Trained(NamedTuple):
    model: Model
    memory: Memory | None  # what /update needs. It can give away a rare row, so it is never served.
