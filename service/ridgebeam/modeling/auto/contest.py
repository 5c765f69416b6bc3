"""Validation of the designed map, beside the best plain (linear or polynomial) model.

Each round designs a map afresh, so the rows that score it took no part in any choice.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.modeling.auto.design import Design, design, gather
from ridgebeam.modeling.figures import finite, finite_list
from ridgebeam.modeling.fitted import Progress
from ridgebeam.modeling.plain.search import Plan, describe_validation
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions

DESIGN_ROWS = 40_000  # a map is laid out on no more than these; other rows only add their moments
SMALL, LARGE = 1000, 5000
_TIE = 0.02  # of the plain model's squared error


# From rows to train on and rows to score, to the squared errors of the best plain model.
PlainErrors = Callable[[Sample, Sample], Floats]


class Round(NamedTuple):
    design: Design
    train: Sample
    held_out: Sample


class Contest(NamedTuple):
    round: Round  # the one with the latest rows
    scheme: str
    multipliers: Floats  # of every λ, largest first
    scores: Scores
    spreads: Floats  # each mean score's standard error
    winner: int
    rows: int  # scored
    plain_loss: float
    gain: float  # in mean squared error, over the plain model
    doubt: float  # the gain's standard error

    @property
    def multiplier(self) -> float:
        return float(self.multipliers[self.winner])

    def won_outright(self, options: FitOptions) -> bool:
        return self.gain > (
            self.doubt if options.select == "1se" else min(self.doubt, _TIE * self.plain_loss)
        )

    def summary(self, kept: str) -> str:
        ours, plain = np.sqrt([max(self.plain_loss - self.gain, 0), self.plain_loss])
        return (
            f"On {self.rows:,} validation rows, the model with curves had an RMSE of {ours:.4g} "
            f"on the fitted scale, and the best plain model {plain:.4g}. So the {kept} stands."
        )

    def card(self, typical_lambda: float) -> dict[str, Any]:
        lambdas = typical_lambda * (self.multipliers / self.multiplier)
        columns = map(
            finite_list, (lambdas, self.scores.mean_and_error()[0], self.spreads, self.scores.train)
        )
        curve = [
            {"degree": None, "lambda": lam, "score": score, "se": error, "train_score": train}
            for lam, score, error, train in zip(*columns, strict=True)
        ]
        validation = describe_validation(self.scheme, self.scores, self.winner, curve)
        return {"cv": validation, "learning_curve": self._learning_curve()}

    def _learning_curve(self) -> list[dict[str, Any]]:
        """The round's weights, refitted to fewer of its rows."""
        made, train, held_out = self.round
        points = []
        for share in (8, 3):
            some = train.thinned(len(train.target) // share + 1)
            smaller = made._replace(moments=gather(made.features, made.trust(some)))
            rule = smaller.solve(self.multiplier)
            points.append((some, _train_score(smaller, rule), _score(held_out, _errors(held_out, rule))))
        points.append((train, self.scores.train[self.winner], self.scores.folds[-1, self.winner]))
        return [
            {"rows": len(rows.target), "train_score": finite(own), "score": finite(other)}
            for rows, own, other in points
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
    multipliers = np.array([16, 4, 2, 1, 1 / 2, 1 / 4] if len(sample.target) < LARGE else [3, 1, 1 / 3])
    every_round = len(sample.target) < SMALL or options.model_fields_set & {"cv", "fold_column", "select"}
    scores: list[list[float]] = []
    train_scores, latest = [], None
    ours = plain = weights = np.empty(0)
    for members, part in zip(plan.members[::-1], plan.scored[::-1], strict=True):
        progress(0.2 + 0.4 * len(scores) / len(plan.scored), "designing")
        train = sample.where(members[sample.folds] > 0).thinned(DESIGN_ROWS)
        held_out = sample.where(sample.folds == part).thinned(DESIGN_ROWS // 4)
        made = design(train, coordinates)
        latest = latest or Round(made, train, held_out)
        rules = [made.solve(multiplier) for multiplier in multipliers]
        errors = [_errors(held_out, rule) for rule in rules]
        scores.append([_score(held_out, own) for own in errors])
        train_scores.append([_train_score(made, rule) for rule in rules])

        ours = np.append(ours, errors[multipliers.tolist().index(1)])
        plain = np.append(plain, plain_errors(train, held_out))
        weights = np.append(
            weights, np.ones(len(held_out.target)) if held_out.weights is None else held_out.weights
        )
        shares = weights / weights.sum()
        gain = float(shares @ (plain - ours))
        doubt = float(np.linalg.norm(shares * (plain - ours - gain)))
        if not every_round and (abs(gain) > 2 * doubt or len(ours) > SMALL):
            break

    result = Scores(np.array(scores[::-1]), np.mean(train_scores, axis=0))
    means, spreads = result.mean_and_error()
    if len(scores) == 1:  # with no other round to differ from, the rows tell
        spreads = np.linalg.norm(shares * (np.array(errors) - means[:, None]), axis=1)
    winner = simplest_within(means, spreads[best(means)]) if options.select == "1se" else best(means)
    scheme = "holdout" if len(scores) == 1 and plan.scheme == "folds" else plan.scheme
    assert latest is not None
    return Contest(
        latest, scheme, multipliers, result, spreads, winner, len(ours), float(shares @ plain), gain, doubt
    )


def _errors(sample: Sample, rule: Linear) -> Floats:
    return np.square(sample.target - rule.predict(sample.inputs))


def _score(sample: Sample, errors: Floats) -> float:
    return float(np.average(errors, weights=sample.weights))


def _train_score(made: Design, rule: Linear) -> float:
    return float(made.moments.mean_squared_errors(np.array([rule.intercept]), rule.weights[:, None])[0])
