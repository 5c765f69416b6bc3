"""Fits that the moments cannot settle, or whose matrix would be too large: one training set at a time."""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.gram import CentredGram, Gram, WideGram
from ridgebeam.core.lasso import elastic_net_path
from ridgebeam.core.losses import robust_scale, row_losses, slopes
from ridgebeam.core.path import Path
from ridgebeam.core.ridge import dual_ridge_path
from ridgebeam.core.robust import robust_path
from ridgebeam.core.threads import across_cores
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.plain.design import Design
from ridgebeam.modeling.plain.from_moments import MomentTrainer
from ridgebeam.modeling.plain.solvers import (
    ITERATIVE,
    MOST_CELLS,
    Solved,
    is_mostly_levels,
    is_wide_lasso,
    solve_system,
)
from ridgebeam.modeling.plain.view import System
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions


class RowTrainer:
    def __init__(
        self, features: FeatureMap, options: FitOptions, solver: str, rows: Sample, parameter: float
    ) -> None:
        self.features, self.options, self.solver, self.rows = features, options, solver, rows
        self.parameter = parameter  # the quantile, or Huber's δ
        self.weights = np.ones(len(rows.target)) if rows.weights is None else rows.weights
        self.sparse = stays_sparse(features, options, solver)
        self.wide = is_wide_lasso(options, features.size, len(rows.target))
        held_terms = features.dense_size if self.sparse or solver in ITERATIVE else features.size
        self.cells = len(rows.target) * held_terms
        if self.cells > MOST_CELLS:
            detail = f"This fit must hold {len(rows.target):,} rows of {held_terms:,} terms"
            raise InvalidInput("too_many_terms", f"{detail}; the limit is {MOST_CELLS:,} cells.")
        self.terms = features.expand(rows.inputs)

    def design(self, members: Floats) -> Design:
        at = np.flatnonzero(members[self.rows.folds])
        return Design.of(self.features, self.terms[at], self.rows.target[at], self.weights[at], self.options)

    def scales(self, members: Floats) -> tuple[Floats, Floats, float]:
        """Each term's sum of squares, the loss's slope along it at 0, and the loss's curvature."""
        design, loss = self.design(members), self.options.loss
        slope, curvature = 2 * design.target, 1.0
        if loss != "squared":
            below, above = slopes(loss, self.parameter)
            slope = slope.clip(below, above) if loss == "huber" else np.where(slope > 0, above, below)
            curvature = (above - below) / 5 / robust_scale(design.target)
            curvature = min(curvature, 1) if loss == "huber" else curvature
        return design.squares(), design.transposed_times((design.weights * slope)[:, None])[:, 0], curvature

    def solve(self, members: Floats, grid: Floats) -> Solved:
        design, lambdas, paths = self.design(members), grid[None], list[Path]()
        if self.options.loss != "squared" or self.sparse or self.wide or self.solver in ITERATIVE:
            paths = [self._iterate(design, grid)]
            seen = paths[0].weights[None]
        elif self.solver == "dual":
            seen = dual_ridge_path(*design.rooted(), grid)[None]
        else:
            terms, target = design.rooted()
            system = System((terms.T @ terms)[None], (target @ terms)[None], np.array([target @ target]))
            seen, lambdas, paths = solve_system(system, grid, self.options, self.solver)
        intercepts, weights = design.view.restore(seen)
        intercepts += paths[0].intercepts if paths else 0
        return Solved(intercepts, weights, seen, lambdas, design.view.means, paths)

    def _iterate(self, design: Design, grid: Floats) -> Path:
        options, target, weights = self.options, design.target, design.weights
        if options.loss != "squared":
            terms, free = design.uncentred() if self.sparse else design.dense(), options.intercept == "free"
            loss, l1_share = options.loss, options.l1_share
            path = robust_path(terms, target, weights, loss, self.parameter, grid, l1_share, free)
            if self.sparse:
                return path._replace(intercepts=path.intercepts - design.shift @ path.weights)
            return path
        cross = design.transposed_times((weights * target)[:, None])[:, 0]
        squares = float(weights @ target**2)
        if self.solver in ITERATIVE:
            return ITERATIVE[self.solver](design.gram_times, cross, squares, grid)
        if self.sparse:
            gram: Gram = CentredGram.of(design.uncentred(), weights)
        else:
            gram = WideGram(np.ascontiguousarray(design.rooted()[0].T))
        return elastic_net_path(gram, cross, squares, grid, options.l1_share)

    def validate(self, members: Floats, scored: list[int], grid: Floats) -> Floats:
        """Each round's mean losses (2, R, L): on the part that it scores, and on those that it trains on."""

        def losses(at: int) -> Floats:
            solved, folds = self.solve(members[at], grid), self.rows.folds
            residuals = self.rows.target[:, None] - self.terms @ solved.weights[0] - solved.intercepts
            shares = np.array([folds == scored[at], members[at][folds]]) * self.weights
            shares /= shares.sum(axis=1, keepdims=True)
            return np.asarray(shares @ row_losses(residuals, self.options.loss, self.parameter))

        side_by_side = self.cells < MOST_CELLS / 10  # each round holds copies of its rows
        return np.stack(across_cores(losses, range(len(members)), side_by_side * 10 * self.cells), axis=1)


Trainer = MomentTrainer | RowTrainer


def stays_sparse(features: FeatureMap, options: FitOptions, solver: str) -> bool:
    return solver in ("active_set", "interior_point") and is_mostly_levels(features, options)
