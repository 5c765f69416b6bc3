"""Validation of the designed map, beside the best plain (linear or polynomial) model.

Each round designs a map afresh, so the rows that score it took no part in any of its choices.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.core.threads import across_cores
from ridgebeam.modeling.auto.design import DESIGN_ROWS, Design, design
from ridgebeam.modeling.auto.evidence import ridge, ridge_multiples
from ridgebeam.modeling.figures import finite, finite_list
from ridgebeam.modeling.fitted import Progress
from ridgebeam.modeling.sample import Sample
from ridgebeam.modeling.validation import Plan, describe_validation
from ridgebeam.schemas.options import FitOptions

_MULTIPLIERS = np.array([4, 2, 1, 1 / 2, 1 / 4])  # of every λ
_AS_TUNED = 2
_ENOUGH_ROWS = 1000
_TIE = 0.02  # of the plain model's squared error

# From rows to train on and rows to score, to the squared errors of the best plain model.
PlainErrors = Callable[[Sample, Sample], Floats]


class Round(NamedTuple):
    """Squared errors on one fold: of the map at each multiplier, and of the plain model."""

    errors: Floats  # (n, L)
    plain_errors: Floats
    weights: Floats
    train_scores: Floats


class Contest(NamedTuple):
    plan: Plan
    rounds: list[Round]  # from the last fold back
    design: Design  # the first round's, as are these rows
    train: Sample
    held_out: Sample
    one_se: bool

    @property
    def stopped_early(self) -> bool:
        return len(self.rounds) < len(self.plan.scored)

    def _pooled(self, figures: Callable[[Round], Floats]) -> tuple[Floats, Floats]:
        """The mean over all the rows scored, and its standard error."""
        weights = np.concatenate([own.weights for own in self.rounds])
        return Scores(np.concatenate([*map(figures, self.rounds)]), np.empty(0), weights).mean_and_error()

    def gain(self) -> tuple[float, float]:
        """By how much the map's mean squared error is the lower, and the standard error of that."""
        gain, doubt = self._pooled(lambda own: own.plain_errors - own.errors[:, _AS_TUNED])
        return float(gain), float(np.nan_to_num(doubt))

    def _plain_loss(self) -> float:
        return float(self._pooled(lambda own: own.plain_errors)[0])

    def is_clear(self) -> bool:
        gain, doubt = self.gain()
        return abs(gain) > 2 * doubt or sum(len(own.errors) for own in self.rounds) > _ENOUGH_ROWS

    def won_outright(self) -> bool:
        gain, doubt = self.gain()
        return gain > (doubt if self.one_se else min(doubt, _TIE * self._plain_loss()))

    def _scores(self) -> Scores:
        folds = [np.average(own.errors, axis=0, weights=own.weights) for own in self.rounds[::-1]]
        return Scores(np.array(folds), np.mean([own.train_scores for own in self.rounds], axis=0))

    @property
    def winner(self) -> int:
        means, errors = self._scores().mean_and_error()
        return simplest_within(means, errors[best(means)]) if self.one_se else best(means)

    @property
    def multiplier(self) -> float:
        return float(_MULTIPLIERS[self.winner])

    def summary(self, kept: str) -> str:
        plain, rows = self._plain_loss(), sum(len(own.errors) for own in self.rounds)
        ours = max(plain - self.gain()[0], 0)
        return (
            f"On {rows:,} validation rows, the model with curves had an RMSE of {ours**0.5:.4g} "
            f"on the fitted scale, and the best plain model {plain**0.5:.4g}. The {kept} was kept."
        )

    def card(self, chosen_lambda: float) -> dict[str, Any]:
        scores, scheme = self._scores(), self.plan.scheme
        means, errors = scores.mean_and_error()
        if self.stopped_early:  # too few folds to tell the error by their spread
            scheme, errors = "holdout", self._pooled(lambda own: own.errors)[1]
        lambdas = chosen_lambda * _MULTIPLIERS / self.multiplier
        figures = zip(*map(finite_list, (lambdas, means, errors, scores.train)), strict=True)
        curve = [
            {"degree": None, "lambda": lam, "score": score, "se": error, "train_score": train}
            for lam, score, error, train in figures
        ]
        validation = describe_validation(scheme, scores, self.winner, curve)
        return {"cv": validation, "learning_curve": self._learning_curve()}

    def _learning_curve(self) -> list[dict[str, Any]]:
        """The first round, and its weights refitted to a ninth and to a third of its rows."""
        made, first, rows = self.design, self.rounds[0], len(self.train.target)
        fewer = [self.train.thinned(rows // share + 1) for share in (9, 3)]
        points = []
        for moments in across_cores(made.gather, fewer, rows * made.features.size):
            rule = ridge(made.features, moments, self.multiplier * made.penalty.lambdas())
            train = moments.mean_squared_errors(np.array([rule.intercept]), rule.weights[:, None])[0]
            errors = (self.held_out.target - rule.predict(self.held_out.inputs)) ** 2
            points.append((int(moments.rows), train, errors))
        points.append((rows, first.train_scores[self.winner], first.errors[:, self.winner]))
        return [
            {
                "rows": size,
                "train_score": finite(train),
                "score": finite(np.average(errors, weights=first.weights)),
            }
            for size, train, errors in points
        ]


def hold_contest(
    sample: Sample,
    plan: Plan,
    coordinates: tuple[int, int] | None,
    plain_errors: PlainErrors,
    options: FitOptions,
    progress: Progress,
) -> Contest:
    """Unless the table is small or the user set the folds, rounds stop once the outcome is clear."""
    own_folds = options.model_fields_set & {"cv", "fold_column", "time", "select"}
    rounds: list[Round] = []
    for members, fold in zip(plan.members[::-1], plan.scored[::-1], strict=True):
        progress(0.2 + 0.4 * len(rounds) / len(plan.scored), "designing")
        train = sample.where(members[sample.folds] > 0).thinned(DESIGN_ROWS)
        held_out = sample.where(sample.folds == fold).thinned(DESIGN_ROWS // 4)
        made = design(train, coordinates)
        if not rounds:
            contest = Contest(plan, rounds, made, train, held_out, options.select == "1se")
        rounds.append(_play(made, held_out, plain_errors(train, held_out)))
        if not own_folds and len(sample.target) >= _ENOUGH_ROWS and contest.is_clear():
            break
    return contest


def _play(made: Design, held_out: Sample, plain_errors: Floats) -> Round:
    features, rows = made.features, len(held_out.target)
    intercepts, weights = ridge_multiples(made.moments, made.penalty.lambdas(), _MULTIPLIERS)
    errors = held_out.target[:, None] - intercepts
    for chunk in features.chunks(rows):
        for block, span in zip(features.blocks, features.spans, strict=True):
            errors[chunk] -= block.expand(held_out.inputs.take(chunk)) @ weights[span]
    row_weights = np.ones(rows) if held_out.weights is None else held_out.weights
    return Round(errors**2, plain_errors, row_weights, made.moments.mean_squared_errors(intercepts, weights))
