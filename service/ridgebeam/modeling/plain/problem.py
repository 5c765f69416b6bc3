"""A plain fit as it is posed: its feature map, its rounds of validation, and the moments or rows to use."""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Ints
from ridgebeam.core.losses import default_delta
from ridgebeam.core.moments import Moments
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.plain.from_moments import MomentTrainer
from ridgebeam.modeling.plain.from_rows import RowTrainer, Trainer, stays_sparse
from ridgebeam.modeling.plain.grids import scaled_grid
from ridgebeam.modeling.plain.recipe import plan_features
from ridgebeam.modeling.plain.solvers import DUAL_TERMS, MATRIX_TERMS, MOST_CELLS, solver_name
from ridgebeam.modeling.plain.view import check_raw_sizes
from ridgebeam.modeling.rows.dataset import Dataset, Treat
from ridgebeam.modeling.sample import Sample
from ridgebeam.modeling.validation import Plan
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits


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
        features, options, rows = self.features.to_degree(degree), self.options, self.rows
        solver = solver_name(options, features, int(self.plan.sizes.sum()), rows is not None)
        needs_rows = options.loss != "squared" or solver == "dual" or stays_sparse(features, options, solver)
        if (parts := self.moments(features)) and not (rows and needs_rows):
            return MomentTrainer(features, options, solver, parts)
        assert rows is not None
        return RowTrainer(features, options, solver, rows, self.parameter)

    def moments(self, features: FeatureMap) -> Moments | None:
        covered = self.parts is not None and features.size < self.parts.means.shape[1]
        return self.parts.leading(features.size) if self.parts and covered else None

    def ready(self) -> Problem:
        """With row weights of mean 1, and the loss's parameter."""
        rows, options = self.rows, self.options
        if rows and rows.weights is not None:
            rows = rows._replace(weights=rows.weights / rows.weights.mean())
        parts = self.parts and self.parts.with_mean_weight_one()
        problem = self._replace(rows=rows, parts=parts, parameter=options.huber_delta or options.quantile)
        if options.loss == "huber" and not options.huber_delta:
            return problem._replace(parameter=problem._default_delta())
        return problem

    def _default_delta(self) -> float:
        """From the residuals of a fit that outliers cannot sway."""
        changes = {"loss": "absolute", "penalty": "ridge", "standardize": True}
        options = self.options.model_copy(update=changes)
        pilot, members = self._replace(options=options).trainer(self.degrees[0]), self.plan.development
        assert isinstance(pilot, RowTrainer)
        # Where terms are many, a light penalty would leave no residuals to measure.
        crowded = pilot.features.size >= 0.2 * (members @ self.plan.sizes)
        grid = scaled_grid(pilot, self.plan)
        solved = pilot.solve(members, grid[[len(grid) // 4 if crowded else -1]])
        residuals = pilot.rows.target - pilot.terms @ solved.weights[0, :, 0] - solved.intercepts[0, 0]
        return default_delta(residuals, pilot.weights * members[pilot.rows.folds])


def pose_problem(dataset: Dataset, treat: Treat, options: FitOptions, limits: Limits) -> Problem:
    """Plan the feature map, and make the one pass over the rows."""
    splitter, held = dataset.intake.splitter, dataset.stream is None
    if options.loss != "squared":
        dataset.require_held(f"loss={options.loss}")
    rows = treat(dataset.sample)
    features, degrees = plan_features(dataset.intake, rows, options, limits)
    solver_name(options, features, dataset.scan.size, held)  # refuses too many terms before any work
    check_raw_sizes(features, options)

    # Moments are gathered for the highest degree that is worth a matrix.
    most = min(MATRIX_TERMS, max(dataset.scan.size, 10 * DUAL_TERMS)) if held else features.size
    most = min(most, int(np.sqrt(MOST_CELLS / 2 / (splitter.count + 1))))
    within = [own for degree in degrees if (own := features.to_degree(degree)).size <= most]
    if len(within) < len(degrees):
        dataset.require_held(f"A fit with {splitter.count} folds of {features.size:,} terms")
    parts = dataset.gather(within[-1], treat) if within else None
    if parts:
        plan = Plan.of(splitter.scheme, parts.rows, parts.weight, options)
    else:
        plan = Plan.for_rows(splitter.scheme, rows, splitter.count + 1, options)
    groups = dataset.groups
    if groups is not None and len(rows.target) < len(groups):
        groups = groups[dataset.sample.places.searchsorted(rows.places)]
    return Problem(features, degrees, options, plan, parts, rows if held else None, groups)
