"""Validation of the designed map, beside the best plain (linear or polynomial) model.

A round designs a map afresh, so the rows that score it took no part in any choice. Once such rounds have
settled the choices, the other folds are scored with the first round's map, which is much quicker.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.moments import Moments
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.core.threads import across_cores
from ridgebeam.modeling.auto.design import Design, design
from ridgebeam.modeling.auto.evidence import ridge_multiples
from ridgebeam.modeling.figures import finite, finite_list
from ridgebeam.modeling.fitted import Progress
from ridgebeam.modeling.plain.search import Plan, describe_validation
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions

DESIGN_ROWS = 40_000  # a map is laid out on no more than these; other rows only add their moments
SMALL, LARGE = 1000, 5000
_MULTIPLIERS = np.array([4, 2, 1, 1 / 2, 1 / 4])  # of every λ
_AS_TUNED = 2
_TIE = 0.02  # of the plain model's squared error

# From rows to train on and rows to score, to the squared errors of the best plain model.
PlainErrors = Callable[[Sample, Sample], Floats]


class Trial(NamedTuple):
    """A map's weights at each multiplier, fitted to some rows and scored on others."""

    errors: Floats  # (n, L), squared
    scores: Floats
    train_scores: Floats

    @classmethod
    def of(cls, made: Design, moments: Moments, held_out: Sample) -> "Trial":
        intercepts, weights = ridge_multiples(moments, made.penalty.lambdas(), _MULTIPLIERS)
        errors = held_out.target[:, None] - intercepts
        for chunk in made.features.chunks(len(errors)):
            for block, span in zip(made.features.blocks, made.features.spans, strict=True):
                errors[chunk] -= block.expand(held_out.inputs.take(chunk)) @ weights[span]
        errors **= 2
        scores = np.average(errors, axis=0, weights=held_out.weights)
        return cls(errors, scores, moments.mean_squared_errors(intercepts, weights))


class Contest(NamedTuple):
    plan: Plan
    design: Design  # of the first round, with the rows that scored it added
    train: Sample
    held_out: Sample
    trials: list[Trial]  # of the rounds that designed a map, from the last fold back
    winner: int
    plain_loss: float
    gain: float  # in mean squared error, over the plain model
    doubt: float  # the gain's standard error

    @property
    def multiplier(self) -> float:
        return float(_MULTIPLIERS[self.winner])

    @property
    def learned(self) -> Ints:
        return np.append(self.train.places, self.held_out.places)

    def won_outright(self, options: FitOptions) -> bool:
        margin = self.doubt if options.select == "1se" else min(self.doubt, _TIE * self.plain_loss)
        return self.gain > margin

    def summary(self, kept: str) -> str:
        ours, plain = np.sqrt([max(self.plain_loss - self.gain, 0), self.plain_loss])
        rows = sum(len(trial.errors) for trial in self.trials)
        return (
            f"On {rows:,} validation rows, the model with curves had an RMSE of {ours:.4g} "
            f"on the fitted scale, and the best plain model {plain:.4g}. The {kept} was kept."
        )

    def card(self) -> dict[str, Any]:
        """Each λ in the curve is a multiple of the chosen one."""
        made, trials, folds = self.design, list(self.trials), np.unique(self.train.folds).tolist()

        def without(fold: int) -> Trial:
            others = [part for at, part in enumerate(made.parts) if at != folds.index(fold)]
            return Trial.of(made, reduce(operator.add, others), self.train.where(self.train.folds == fold))

        trials += across_cores(without, self.plan.scored[::-1][len(trials) :], made.features.size**2 * 10)
        scores = _scores(trials)
        lambdas = _MULTIPLIERS / self.multiplier
        columns = map(finite_list, (lambdas, *scores.mean_and_error(), scores.train))
        curve = [
            {"degree": None, "lambda": lam, "score": score, "se": error, "train_score": train}
            for lam, score, error, train in zip(*columns, strict=True)
        ]
        validation = describe_validation(self.plan.scheme, scores, self.winner, curve)
        return {"cv": validation, "learning_curve": self._learning_curve()}

    def _learning_curve(self) -> list[dict[str, Any]]:
        """The first round's weights, refitted to one and to two of its folds."""
        parts = self.design.parts[:-1]
        fewer = [reduce(operator.add, parts[-count:]) for count in (1, 2) if count < len(parts)]
        points = [(int(own.rows), Trial.of(self.design, own, self.held_out)) for own in fewer]
        return [
            {
                "rows": rows,
                "train_score": finite(own.train_scores[self.winner]),
                "score": finite(own.scores[self.winner]),
            }
            for rows, own in [*points, (len(self.train.target), self.trials[0])]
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
    trials: list[Trial] = []
    gains = weights = np.empty(0)
    for members, part in zip(plan.members[::-1], plan.scored[::-1], strict=True):
        progress(0.2 + 0.4 * len(trials) / len(plan.scored), "designing")
        train = sample.where(members[sample.folds] > 0).thinned(DESIGN_ROWS)
        held_out = sample.where(sample.folds == part).thinned(DESIGN_ROWS // 4)
        made = design(train, coordinates, by_fold=not trials)
        if not trials:
            first = made.with_rows(held_out), train, held_out
        trials.append(Trial.of(made, made.moments, held_out))

        gains = np.append(gains, plain_errors(train, held_out) - trials[-1].errors[:, _AS_TUNED])
        weights = np.append(
            weights, np.ones(len(held_out.target)) if held_out.weights is None else held_out.weights
        )
        shares = weights / weights.sum()
        gain = float(shares @ gains)
        doubt = float(np.linalg.norm(shares * (gains - gain)))
        clear = abs(gain) > 2 * doubt or len(gains) > SMALL
        if (
            clear
            and not own_folds
            and len(sample.target) >= SMALL
            and len(np.unique(train.folds)) == len(plan.scored) - 1
        ):
            break

    means, spreads = _scores(trials).mean_and_error()
    winner = simplest_within(means, spreads[best(means)]) if options.select == "1se" else best(means)
    ours = float(shares @ np.concatenate([trial.errors[:, _AS_TUNED] for trial in trials]))
    return Contest(plan, *first, trials, winner, ours + gain, gain, doubt)


def _scores(trials: list[Trial]) -> Scores:
    folds = np.array([trial.scores for trial in trials[::-1]])
    return Scores(folds, np.mean([trial.train_scores for trial in trials], axis=0))
