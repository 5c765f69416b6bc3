"""Weights for many training sets and a whole grid at once: from the moments if they suffice, else from rows.

A training set is a row of `members` (R, parts), with 1 for each part that it takes in. A grid runs from the
simplest model to the freest: falling λ, or rising bounds under max_norm.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.constrained import lambda_for_norm
from ridgebeam.core.iterative import conjugate_gradient, gradient_descent
from ridgebeam.core.lasso import elastic_net_path
from ridgebeam.core.losses import row_losses
from ridgebeam.core.moments import Moments
from ridgebeam.core.path import Path
from ridgebeam.core.ridge import dual_ridge_path, ridge_path
from ridgebeam.core.robust import robust_path
from ridgebeam.core.threads import across_cores, taking_cores_from_blas
from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import Terms
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.plain.view import Design, System, view_moments
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions

MATRIX_TERMS = 2000  # past this, solver=auto does without a terms × terms matrix where it can
MOST_MATRIX_TERMS = 6000
MOST_CELLS = 250_000_000  # in any one array
_BATCH_CELLS = 250_000  # training sets are solved together while their matrices fit in the cache
DUAL_TERMS = 100  # with fewer, the dual saves nothing
CLOSED_FORM = ("direct", "dual")
_ITERATIVE = {"cg": conjugate_gradient, "gd": gradient_descent}
T = TypeVar("T")


class Solved(NamedTuple):
    intercepts: Floats  # (R, L)
    weights: Floats  # (R, p, L)
    seen: Floats  # (R, q, L): the weights as the penalty sees them
    lambdas: Floats  # (R, L)
    means: Floats  # (R, p): of the terms
    paths: list[Path]  # from an iterative solver

    @staticmethod
    def join(pieces: "list[Solved]") -> "Solved":
        if len(pieces) == 1:
            return pieces[0]
        arrays = (np.concatenate(field) for field in list(zip(*pieces, strict=True))[:-1])
        return Solved._make([*arrays, [path for piece in pieces for path in piece.paths]])


def solver_name(options: FitOptions, terms: int, rows: int, held: bool) -> str:
    """Which algorithm finds the weights. It refuses sizes that the one it must use cannot take."""
    if options.loss != "squared":
        name = "newton" if options.loss == "huber" else "interior_point"
    elif options.l1_share:
        name = "active_set"
    elif options.solver in _ITERATIVE:
        name = options.solver
    elif held and options.max_norm is None and max(rows, DUAL_TERMS) < terms and rows <= MATRIX_TERMS:
        name = "dual"
    else:
        free_to_choose = held and options.solver == "auto" and options.max_norm is None
        name = "cg" if free_to_choose and terms > MATRIX_TERMS else "direct"
    if terms > MOST_MATRIX_TERMS and not (held and name in ("dual", *_ITERATIVE)):
        detail = f"This fit needs a matrix of all {terms:,} terms; the limit is {MOST_MATRIX_TERMS:,}."
        raise InvalidInput(
            "too_many_terms", f"{detail} Ridge with solver=auto takes more, on a table held in memory."
        )
    return name


def solve_system(
    system: System, grid: Floats, options: FitOptions, solver: str
) -> tuple[Floats, Floats, list[Path]]:
    """The weights (R, q, L) and the λs (R, L) on R sets of normal equations."""
    sets = list(zip(*system, strict=True)) if options.max_norm or solver != "direct" else []
    if options.max_norm:
        lambdas = np.array([lambda_for_norm(*own, grid, options.penalty == "lasso") for own in sets])
    else:
        lambdas = grid[None].repeat(len(system.cross), axis=0)
    if solver == "direct" or not system.cross.shape[1]:
        return ridge_path(system.gram, system.cross, lambdas if options.max_norm else grid), lambdas, []
    paths = [
        elastic_net_path(gram, cross, squares, own, options.l1_share)
        if solver == "active_set"
        else _ITERATIVE[solver](gram.dot, cross, squares, own)
        for (gram, cross, squares), own in zip(sets, lambdas, strict=True)
    ]
    seen = np.stack([path.weights for path in paths])
    if solver == "active_set" and not lambdas.all():  # with no penalty left, it is least squares
        seen = np.where(lambdas[:, None] == 0, ridge_path(system.gram, system.cross, np.zeros(1)), seen)
        paths = [
            path._replace(converged=path.converged | (own == 0))
            for path, own in zip(paths, lambdas, strict=True)
        ]
    return seen, lambdas, paths


class MomentTrainer(NamedTuple):
    features: FeatureMap
    options: FitOptions
    solver: str
    parts: Moments

    def system(self, members: Floats) -> System:
        return view_moments(self.features, self.parts.pool(members), self.options)[1]

    def solve(self, members: Floats, grid: Floats) -> Solved:
        return Solved.join(
            self._in_batches(lambda some: self._solve(self.parts.pool(members[some]), grid), len(members))
        )

    def validate(self, members: Floats, scored: list[int], grid: Floats) -> Floats:
        """Each round's mean losses (2, R, L): on the part that it scores, and on those that it trains on."""

        def losses(some: slice) -> Floats:
            training = self.parts.pool(members[some])
            model = self._solve(training, grid)[:2]
            return np.array([own.mean_squared_errors(*model) for own in (self.parts[scored[some]], training)])

        return np.concatenate(self._in_batches(losses, len(members)), axis=1)

    def _solve(self, training: Moments, grid: Floats) -> Solved:
        view, system = view_moments(self.features, training, self.options)
        seen, lambdas, paths = solve_system(system, grid, self.options, self.solver)
        return Solved(*view.restore(seen), seen, lambdas, view.means, paths)

    def _in_batches(self, work: Callable[[slice], T], sets: int) -> list[T]:
        step = max(_BATCH_CELLS // (self.features.size + 30) ** 2, 1)
        batches = [slice(start, start + step) for start in range(0, sets, step)]
        with taking_cores_from_blas() if self.features.size > DUAL_TERMS else nullcontext():
            return across_cores(work, batches, sets * self.features.size**3 / 30)


class RowTrainer:
    def __init__(
        self, features: FeatureMap, options: FitOptions, solver: str, rows: Sample, parameter: float
    ) -> None:
        self.features, self.options, self.solver, self.rows, self.parameter = (
            features,
            options,
            solver,
            rows,
            parameter,
        )
        self.weights = np.ones(len(rows.target)) if rows.weights is None else rows.weights
        held_terms = features.dense_size if solver in _ITERATIVE else features.size
        if len(rows.target) * held_terms > MOST_CELLS:
            detail = f"This fit must hold {len(rows.target):,} rows of {held_terms:,} terms"
            raise InvalidInput("too_many_terms", f"{detail}; the limit is {MOST_CELLS:,} cells.")

    @cached_property
    def terms(self) -> Terms:
        return self.features.expand(self.rows.inputs)

    def design(self, members: Floats) -> tuple[Design, Floats, Floats]:
        """One training set's ψ, its target less the view's level, and its row weights."""
        rows = np.flatnonzero(members[self.rows.folds])
        target, weights = self.rows.target[rows], self.weights[rows]
        design = Design.of(self.features, self.terms[rows], target, weights, self.options)
        return design, target - design.view.level[0], weights

    def solve(self, members: Floats, grid: Floats) -> Solved:
        return Solved.join([self._solve_one(own, grid) for own in members])

    def _solve_one(self, members: Floats, grid: Floats) -> Solved:
        (design, target, weights), options, lambdas = self.design(members), self.options, grid[None]
        free_intercept = np.zeros(len(grid))
        if options.loss != "squared":
            free = options.intercept == "free"
            paths = [
                robust_path(
                    design.dense(),
                    target,
                    weights,
                    options.loss,
                    self.parameter,
                    grid,
                    options.l1_share,
                    free,
                )
            ]
            seen, free_intercept = paths[0].weights[None], paths[0].intercepts
        elif self.solver in _ITERATIVE:
            cross = design.transposed_times((weights * target)[:, None])[:, 0]
            paths = [
                _ITERATIVE[self.solver](
                    partial(design.gram_times, weights), cross, float(weights @ target**2), grid
                )
            ]
            seen = paths[0].weights[None]
        else:
            roots = np.sqrt(weights)
            scaled, target = design.dense() * roots[:, None], target * roots
            if self.solver == "dual":
                seen, paths = dual_ridge_path(scaled, target, grid)[None], []
            else:
                system = System(
                    (scaled.T @ scaled)[None], (target @ scaled)[None], np.array([target @ target])
                )
                seen, lambdas, paths = solve_system(system, grid, options, self.solver)
        intercepts, terms = design.view.restore(seen)
        return Solved(intercepts + free_intercept, terms, seen, lambdas, design.view.means, paths)

    def validate(self, members: Floats, scored: list[int], grid: Floats) -> Floats:
        losses = np.empty((2, len(members), len(grid)))
        for at, (own, part) in enumerate(zip(members, scored, strict=True)):
            solved = self._solve_one(own, grid)
            residuals = self.rows.target[:, None] - self.terms @ solved.weights[0] - solved.intercepts
            shares = np.array([self.rows.folds == part, own[self.rows.folds]]) * self.weights
            losses[:, at] = shares @ row_losses(residuals, self.options.loss, self.parameter)
            losses[:, at] /= shares.sum(axis=1, keepdims=True)
        return losses


Trainer = MomentTrainer | RowTrainer
