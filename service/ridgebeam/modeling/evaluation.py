"""Scoring a model on labelled rows: overall, by segment, and against another model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats, Hashes
from ridgebeam.core.metrics import paired_difference, ratio_study
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.cards.diagnosis import score_rows
from ridgebeam.modeling.notices import Notice, merge_notices, notice
from ridgebeam.modeling.rows.labelled import check_weights, fingerprints, usable_targets
from ridgebeam.schemas.options import EvaluateOptions
from ridgebeam.tables.column import Column
from ridgebeam.tables.learning import learn_columns
from ridgebeam.tables.reader import Reader
from ridgebeam.tables.table import Table, find_column

if TYPE_CHECKING:
    from ridgebeam.modeling.model import Model

_MOST_SEGMENTS = 5000


class Outcomes(NamedTuple):
    """One entry for each row that has a target."""

    truth: Floats
    predicted: Floats
    covered: Floats | None
    weights: Floats | None
    segments: Floats | None
    hashes: Hashes

    def take(self, rows: Any) -> Outcomes:
        return Outcomes._make(None if field is None else field[rows] for field in self)

    def figures(self, labels: bool) -> dict[str, Any]:
        scores = score_rows(self.truth, self.predicted, self.weights, labels)
        measurable = self.covered is not None and (self.weights is None or self.weights.any())
        scores["coverage"] = float(np.average(self.covered, weights=self.weights)) if measurable else None  # type: ignore[arg-type]
        study = None if labels else ratio_study(self.truth, self.predicted, self.weights)
        return {"rows": len(self.truth), "metrics": scores, "ratio_study": study}

    def losses(self, labels: bool) -> Floats:
        errors = self.truth - self.predicted
        return (errors != 0).astype(float) if labels else errors**2


@np.errstate(all="ignore")
def evaluate(model: Model, table: Table, options: EvaluateOptions, against: Model | None) -> dict[str, Any]:
    labels = model.target.type == "category"
    if labels and (options.target_min, options.target_max) != (None, None):
        raise InvalidInput("conflicting_options", "target_min and target_max need a target that is a number.")
    segment = _segment_column(table, options.by) if options.by else None
    outcomes, warnings = _outcomes(model, table, options, segment)
    answer = {**model.heading, **outcomes.figures(labels)}
    if segment and outcomes.segments is not None:
        answer["segments"] = list(_segments(outcomes, outcomes.segments, segment, labels))
    if against:
        ours, theirs = model.target, against.target
        if (ours.name.casefold(), ours.type) != (theirs.name.casefold(), theirs.type):
            detail = f"against needs a model of {ours.name!r}, not of {theirs.name!r}."
            raise InvalidInput("conflicting_options", detail)
        others, more = _outcomes(against, table, options, None)
        warnings += [warning for warning in more if warning["code"] == "training_overlap"]
        answer["comparison"] = _compare(outcomes, others, against, labels)
    return answer | {"warnings": [*table.warnings, *warnings]}


def _segment_column(table: Table, by: str) -> Column:
    at = find_column(table.names, by, "by")
    column = learn_columns(table, categorical=[table.names[at]], wanted=[table.names[at]]).columns[at]
    if len(column.levels) > _MOST_SEGMENTS:
        detail = f"by={column.name} makes {len(column.levels):,} segments; the limit is {_MOST_SEGMENTS:,}."
        raise InvalidInput("too_many_segments", detail, column=column.name)
    return column


def _outcomes(
    model: Model, table: Table, options: EvaluateOptions, segment: Column | None
) -> tuple[Outcomes, list[Notice]]:
    target, weight, bounds = model.target, None, (options.target_min, options.target_max)
    if options.weight is not None:
        weight = Column(table.names[find_column(table.names, options.weight, "weight")], "number")
    targets, readers = Reader([target]), [Reader([own]) if own else None for own in (weight, segment)]
    pieces, warnings, first_row = [], [], 0
    for batch in table.batches():
        truth = targets.read(batch).values[:, 0]
        weights, segments = (reader.read(batch).values[:, 0] if reader else None for reader in readers)
        usable, notices = usable_targets(truth, target, bounds, first_row)
        if weight and weights is not None:
            check_weights(np.where(usable, weights, 0), weight, first_row.__add__)
        scored = model.score(batch, first_row, options.allow_missing)
        covered = None
        if options.interval:
            lower, upper = model.bounds(scored, options.interval)
            covered = ((lower <= truth) & (truth <= upper)).astype(float)
        hashes = fingerprints(scored.values, truth, model.space.columns, target)
        predicted = model.in_target_units(scored.outputs, options.estimate)
        pieces.append(Outcomes(truth, predicted, covered, weights, segments, hashes).take(usable))
        warnings += notices + scored.warnings
        first_row += len(truth)

    fields = zip(*pieces, strict=True)
    outcomes = Outcomes._make(None if field[0] is None else np.concatenate(field) for field in fields)
    if not len(outcomes.truth):
        raise InvalidInput("no_rows", f"No row has a {target.name!r} to score against.", column=target.name)
    if weight and outcomes.weights is not None and not outcomes.weights.any():
        raise InvalidInput("invalid_weight", "Every weight is 0.", column=weight.name)
    if seen := model.sketch.overlap(outcomes.hashes):
        name = "{model}@{version}".format(**model.heading)
        message = f"{name} was trained on about {seen:,} of these rows, so its score is too good."
        warnings.append(notice("training_overlap", message, count=seen))
    return outcomes, merge_notices(warnings)


def _segments(outcomes: Outcomes, codes: Floats, column: Column, labels: bool) -> Iterator[dict[str, Any]]:
    order = codes.argsort(kind="stable")
    distinct, starts = np.unique(codes[order], return_index=True)
    for code, rows in zip(distinct.tolist(), np.split(order, starts[1:]), strict=True):
        value = None if code != code else column.levels[int(code)]
        yield {"value": value, **outcomes.take(rows).figures(labels)}


def _compare(ours: Outcomes, theirs: Outcomes, against: Model, labels: bool) -> dict[str, Any]:
    difference = paired_difference(ours.losses(labels), theirs.losses(labels), ours.weights)
    lower, upper = difference["lower"], difference["upper"]
    better = "unclear"
    if lower is not None and upper is not None and not lower <= 0 <= upper:
        better = "model" if upper < 0 else "against"
    return {
        **against.heading,
        "metric": "error_rate" if labels else "mse",
        "metrics": theirs.figures(labels)["metrics"],
        **difference,
        "better": better,
    }
