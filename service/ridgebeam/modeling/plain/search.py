"""Cross-validation: the degree and λ are chosen together, on the development parts alone."""

from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.losses import default_delta
from ridgebeam.core.moments import Moments
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.core.splits import validation_rounds
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.figures import finite, finite_list
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.modeling.plain.grids import extension, given_grid, scaled_grid
from ridgebeam.modeling.plain.leave_one_out import leave_one_out
from ridgebeam.modeling.plain.trainers import CLOSED_FORM, MomentTrainer, RowTrainer, Trainer, solver_name
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions

_ROUNDING = 1e-13  # scores this close, as a share of the target's variance, are equal


class Plan(NamedTuple):
    """Which parts train and which score, from the number of rows and the total weight in each."""

    scheme: str
    sizes: Floats  # (parts,), the test part last
    members: Floats  # (R, parts); no rounds where the rows are too few
    scored: list[int]

    @classmethod
    def of(cls, scheme: str, sizes: Floats, weights: Floats, options: FitOptions) -> "Plan":
        members, scored = validation_rounds(weights, scheme)
        least = 2 if scheme != "folds" or "cv" in options.model_fields_set else 3
        kept = (
            slice(0)
            if np.count_nonzero(weights[:-1]) < least
            else slice(-1 if scheme == "holdout" else 0, None)
        )
        return cls(scheme, sizes, members[kept], scored[kept].tolist())

    @classmethod
    def for_rows(cls, scheme: str, rows: Sample, parts: int, options: FitOptions) -> "Plan":
        sizes, weights = (np.bincount(rows.folds, own, parts).astype(float) for own in (None, rows.weights))
        return cls.of(scheme, sizes, weights, options)

    @property
    def development(self) -> Floats:
        return np.append(np.ones(len(self.sizes) - 1), 0)


class Problem(NamedTuple):
    features: FeatureMap  # of the highest degree
    degrees: list[int | None]
    options: FitOptions
    plan: Plan
    parts: Moments | None  # of as many leading terms as a matrix is worth having for
    rows: Sample | None  # None where only the moments are at hand
    groups: Ints | None = None
    parameter: float = 0.0  # the quantile, or Huber's δ

    def trainer(self, degree: int | None) -> Trainer:
        features, options = self.features.to_degree(degree), self.options
        solver = solver_name(options, features.size, int(self.plan.sizes.sum()), self.rows is not None)
        parts = self.moments(features)
        if parts and options.loss == "squared" and solver != "dual":
            return MomentTrainer(features, options, solver, parts)
        assert self.rows is not None
        return RowTrainer(features, options, solver, self.rows, self.parameter)

    def moments(self, features: FeatureMap) -> Moments | None:
        covered = self.parts is not None and features.size < self.parts.means.shape[1]
        return self.parts.leading(features.size) if self.parts and covered else None

    def with_loss_parameter(self) -> "Problem":
        """Huber's default δ comes from the residuals of a fit that outliers cannot sway."""
        options = self.options
        if options.loss != "huber" or options.huber_delta or self.rows is None:
            return self._replace(parameter=options.huber_delta or options.quantile)
        changes = {"loss": "absolute", "penalty": "ridge", "standardize": True}
        pilot = self._replace(options=options.model_copy(update=changes)).trainer(self.degrees[0])
        assert isinstance(pilot, RowTrainer)
        members = self.plan.development
        # Where terms are many, a light penalty would leave no residuals to measure.
        crowding = pilot.features.size / self.plan.sizes[:-1].sum()
        grid = scaled_grid(pilot, members)
        solved = pilot.solve(members[None], grid[[-1 if crowding < 0.2 else len(grid) // 4]])
        residuals = self.rows.target - pilot.terms @ solved.weights[0, :, 0] - solved.intercepts[0, 0]
        return self._replace(parameter=default_delta(residuals, pilot.weights * members[self.rows.folds]))


class Choice(NamedTuple):
    trainer: Trainer
    degree: int | None
    grid: Floats
    place: int  # in the grid
    validation: dict[str, Any] | None
    notices: list[Notice]


def choose(problem: Problem) -> Choice:
    options, plan, given = problem.options, problem.plan, given_grid(problem.options)
    if not plan.scored:
        if len(options.degree or ()) > 1 or (given is not None and len(given) > 1):
            raise InvalidInput(
                "too_few_rows", "There are too few distinct rows to choose from a list by validation."
            )
        trainer = problem.trainer(problem.degrees[0])
        grid = scaled_grid(trainer, plan.development) if given is None else given
        return Choice(trainer, problem.degrees[0], grid, len(grid) - 1, None, [])

    trainers = [problem.trainer(degree) for degree in problem.degrees]
    tried = [_try(problem, trainer, given) for trainer in trainers]
    scores = tried[0][1]
    for _, more in tried[1:]:
        scores = scores.followed_by(more)
    means, errors = scores.mean_and_error()
    if not np.isfinite(means).any():
        raise InvalidInput(
            "out_of_range", "No candidate has a finite score: the values are too large to square."
        )
    candidates = [(at, place) for at, (grid, _) in enumerate(tried) for place in range(len(grid))]
    winner = _winner(means, errors, [at for at, _ in candidates], options)
    at, place = candidates[winner]

    values = [value for grid, _ in tried for value in grid.tolist()]
    key = "max_norm" if options.max_norm else "lambda"
    curve = [
        {
            "degree": problem.degrees[own],
            "lambda": None,
            key: value,
            "score": score,
            "se": error,
            "train_score": train,
        }
        for (own, _), value, score, error, train in zip(
            candidates,
            values,
            finite_list(means),
            finite_list(errors),
            finite_list(scores.train),
            strict=True,
        )
    ]
    validation = describe_validation(plan.scheme, scores, winner, curve)
    return Choice(
        trainers[at],
        problem.degrees[at],
        tried[at][0],
        place,
        validation,
        _edge_notices(given, tried[at], key),
    )


def describe_validation(
    scheme: str, scores: Scores, winner: int, curve: list[dict[str, Any]]
) -> dict[str, Any]:
    fold_scores = None if scheme == "loo" else finite_list(scores.folds[:, winner])
    return {
        "folds": len(scores.folds),
        "scheme": scheme,
        "curve": curve,
        "chosen": winner,
        "fold_scores": fold_scores,
    }


def _winner(means: Floats, errors: Floats, owners: list[int], options: FitOptions) -> int:
    winner = best(means)
    if options.select == "1se":
        return simplest_within(means, errors[winner])
    if owners[winner]:  # a higher degree must win by more than rounding
        owner = owners[simplest_within(means, _ROUNDING * means[0])]
        return best(np.where(np.array(owners) == owner, means, np.inf))
    return winner


def _try(problem: Problem, trainer: Trainer, given: Floats | None) -> tuple[Floats, Scores]:
    grid = scaled_grid(trainer, problem.plan.development) if given is None else given
    scores = _score(problem, trainer, grid)
    if given is not None or len(grid) == 1:
        return grid, scores
    if trainer.solver in CLOSED_FORM:  # end the grid where λ stops mattering, or rounding would choose
        means = scores.folds.sum(axis=0)
        matters = np.abs(means[:-1] - means[1:]) > 1e-9 * means[1:] + _ROUNDING / 100 * means[0]
        end = len(grid) - int(matters[::-1].argmax()) if matters.any() else 1
        return grid[:end], scores._replace(folds=scores.folds[:, :end], train=scores.train[:end])
    for _ in range(2):
        means = scores.mean_and_error()[0]
        place = best(means)
        gain = means[1] - means[0] if place == 0 else means[-2] - means[-1]
        if 0 < place < len(grid) - 1 or gain <= 1e-4 * means[place]:
            break
        more = extension(grid, downwards=place > 0)
        extra = _score(problem, trainer, more)
        grid, scores = (
            (np.append(grid, more), scores.followed_by(extra))
            if place
            else (np.append(more, grid), extra.followed_by(scores))
        )
    return grid, scores


def _score(problem: Problem, trainer: Trainer, grid: Floats) -> Scores:
    plan = problem.plan
    if plan.scheme == "loo" and problem.rows and problem.groups is not None:
        kept = np.flatnonzero(plan.development[problem.rows.folds])
        groups = np.unique(problem.groups[kept], return_inverse=True)[1]
        return leave_one_out(trainer, problem.rows.take(kept), groups, problem.parameter, grid)
    losses, train = trainer.validate(plan.members, plan.scored, grid)
    return Scores(losses, train.sum(axis=0) / len(train))


def _edge_notices(given: Floats | None, tried: tuple[Floats, Scores], key: str) -> list[Notice]:
    grid, scores = tried
    if given is None or len(grid) < 2:
        return []
    place = best(scores.mean_and_error()[0])
    if 0 < place < len(grid) - 1 or grid[place] == 0:
        return []
    end = "largest" if grid[place] == grid.max() else "smallest"
    return [
        notice(
            "lambda_at_edge", f"The best {key} is the {end} in the list, so a better one may lie beyond it."
        )
    ]


def learning_curve(plan: Plan, trainer: Trainer, value: Floats) -> list[dict[str, Any]]:
    """Errors against rows, at one value of λ. Each round trains on ever more of its parts, latest first."""
    cheap = trainer.solver == "direct" and trainer.features.size <= 500 and plan.scheme != "time"
    first = -5 if cheap and plan.sizes[plan.scored[-1]] < 2000 else -1  # one small fold is too noisy to show
    rounds, scored = plan.members[first:], plan.scored[first:]
    most = int(rounds[-1].sum())
    counts = np.arange(1, most + 1) if most <= 8 else np.unique(np.geomspace(1, most, 8).round())
    members = rounds * (rounds[:, ::-1].cumsum(axis=1)[:, ::-1] <= counts[:, None, None])
    losses = trainer.validate(members.reshape(-1, len(plan.sizes)), scored * len(counts), value)
    scores, train = losses.reshape(2, len(counts), -1).sum(axis=2) / len(rounds)
    points = zip(
        (members.sum(axis=1) @ plan.sizes / len(rounds)).tolist(),
        train.tolist(),
        scores.tolist(),
        strict=True,
    )
    return [
        {"rows": round(rows), "train_score": finite(own), "score": finite(other)}
        for rows, own, other in points
    ]
