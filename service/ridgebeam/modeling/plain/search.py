"""Cross-validation: the degree and λ are chosen together, on the development parts alone."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.figures import finite, finite_list
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.modeling.plain.from_rows import Trainer
from ridgebeam.modeling.plain.grids import extension, given_grid, scaled_grid
from ridgebeam.modeling.plain.leave_one_out import leave_one_out
from ridgebeam.modeling.plain.problem import Problem
from ridgebeam.modeling.plain.solvers import CLOSED_FORM
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.validation import Plan, describe_validation
from ridgebeam.schemas.options import FitOptions

_ROUNDING = 1e-13  # scores this close, as a share of the target's variance, are equal


class Choice(NamedTuple):
    trainer: Trainer
    degree: int | None
    grid: Floats
    place: int  # in the grid
    validation: dict[str, Any] | None
    notices: list[Notice]

    @property
    def value(self) -> Floats:
        """As a grid of one."""
        return self.grid[self.place : self.place + 1]

    def rule(self, members: Floats) -> Linear:
        intercepts, weights, _, _, means, _ = self.trainer.solve(members, self.value)
        return Linear.of(self.trainer.features, intercepts[0, 0], weights[0, :, 0], means[0])


def choose(problem: Problem) -> Choice:
    options, plan, degrees = problem.options, problem.plan, problem.degrees
    given = given_grid(options)
    if not plan.scored:
        if len(options.degree or ()) > 1 or (given is not None and len(given) > 1):
            raise InvalidInput("too_few_rows", "Too few distinct rows to choose from a list by validation.")
        trainer = problem.trainer(degrees[0])
        grid = scaled_grid(trainer, plan) if given is None else given
        return Choice(trainer, degrees[0], grid, len(grid) - 1, None, [])

    trainers = [problem.trainer(degree) for degree in degrees]
    grids, by_degree = zip(*(_try(problem, trainer, given) for trainer in trainers), strict=True)
    scores = reduce(Scores.followed_by, by_degree)
    means, errors = scores.mean_and_error()
    if not np.isfinite(means).any():
        raise InvalidInput("out_of_range", "No score is finite: the values are too large to square.")
    owners = [at for at, grid in enumerate(grids) for _ in range(len(grid))]
    winner = _winner(means, errors, owners, options)
    at, first = owners[winner], owners.index(owners[winner])

    key = "max_norm" if options.max_norm else "lambda"
    figures = map(finite_list, (np.concatenate(grids), means, errors, scores.train))
    curve = [
        {"degree": degrees[own], "lambda": None, key: value, "score": score, "se": se, "train_score": train}
        for own, value, score, se, train in zip(owners, *figures, strict=True)
    ]
    validation = describe_validation(plan.scheme, scores, winner, curve)
    notices = [] if given is None else _edge_notices(given, means[first : first + len(given)], key)
    return Choice(trainers[at], degrees[at], grids[at], winner - first, validation, notices)


def _winner(means: Floats, errors: Floats, owners: list[int], options: FitOptions) -> int:
    winner = best(means)
    if options.select == "1se":
        return simplest_within(means, errors[winner])
    if owners[winner]:  # a higher degree must win by more than rounding
        owner = owners[simplest_within(means, _ROUNDING * means[0])]
        return best(np.where(np.array(owners) == owner, means, np.inf))
    return winner


def _try(problem: Problem, trainer: Trainer, given: Floats | None) -> tuple[Floats, Scores]:
    """One degree's grid, and its scores."""
    grid = scaled_grid(trainer, problem.plan) if given is None else given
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
        if place:
            grid, scores = np.append(grid, more), scores.followed_by(_score(problem, trainer, more))
        else:
            grid, scores = np.append(more, grid), _score(problem, trainer, more).followed_by(scores)
    return grid, scores


def _score(problem: Problem, trainer: Trainer, grid: Floats) -> Scores:
    plan = problem.plan
    if plan.scheme == "loo" and problem.rows and problem.groups is not None:
        kept = np.flatnonzero(plan.development[problem.rows.folds])
        groups = np.unique(problem.groups[kept], return_inverse=True)[1]
        return leave_one_out(trainer, problem.rows.take(kept), groups, problem.parameter, grid)
    losses, train = trainer.validate(plan.members, plan.scored, grid)
    return Scores(losses, train.sum(axis=0) / len(train))


def _edge_notices(grid: Floats, means: Floats, key: str) -> list[Notice]:
    place = best(means)
    if len(grid) < 2 or 0 < place < len(grid) - 1 or grid[place] == 0:
        return []
    end = "largest" if grid[place] == grid.max() else "smallest"
    return [notice("lambda_at_edge", f"The best {key} is the list's {end}: a better one may lie beyond.")]


def learning_curve(plan: Plan, choice: Choice) -> list[dict[str, Any]]:
    """Errors against rows. Each round trains on ever more of its parts, latest first."""
    trainer = choice.trainer
    cheap = trainer.solver == "direct" and trainer.features.size <= 500 and plan.scheme != "time"
    first = -5 if cheap and plan.sizes[plan.scored[-1]] < 2000 else -1  # one small fold is too noisy to show
    rounds, scored = plan.members[first:], plan.scored[first:]
    most = int(rounds[-1].sum())
    counts = np.arange(1, most + 1) if most <= 8 else np.unique(np.geomspace(1, most, 8).round())
    members = rounds * (rounds[:, ::-1].cumsum(axis=1)[:, ::-1] <= counts[:, None, None])
    losses = trainer.validate(members.reshape(-1, len(plan.sizes)), scored * len(counts), choice.value)
    scores, train = (losses.reshape(2, len(counts), -1).sum(axis=2) / len(rounds)).tolist()
    sizes = (members.sum(axis=1) @ plan.sizes / len(rounds)).tolist()
    return [
        {"rows": round(rows), "train_score": finite(own), "score": finite(other)}
        for rows, own, other in zip(sizes, train, scores, strict=True)
    ]
