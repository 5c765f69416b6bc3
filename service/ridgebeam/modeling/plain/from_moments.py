"""Squared loss from the parts' moments: many training sets and a whole grid at once."""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.core.threads import across_cores
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.plain.solvers import Solved, solve_system
from ridgebeam.modeling.plain.view import view_moments
from ridgebeam.schemas.options import FitOptions

_BATCH_CELLS = 250_000  # training sets are solved together while their matrices fit in the cache


class MomentTrainer(NamedTuple):
    features: FeatureMap
    options: FitOptions
    solver: str
    parts: Moments

    def scales(self, members: Floats) -> tuple[Floats, Floats, float]:
        """Each term's sum of squares, the loss's slope along it at 0, and the loss's curvature."""
        system = view_moments(self.features, self.parts.pool(members[None]), self.options)[1]
        return system.gram[0].diagonal(), 2 * system.cross[0], 1.0

    def solve(self, members: Floats, grid: Floats) -> Solved:
        return self._solve(self.parts.pool(members[None]), grid)

    def validate(self, members: Floats, scored: list[int], grid: Floats) -> Floats:
        """Each round's mean losses (2, R, L): on the part that it scores, and on those that it trains on."""

        def losses(some: slice) -> Floats:
            training = self.parts.pool(members[some])
            model = self._solve(training, grid)[:2]
            return np.array([own.mean_squared_errors(*model) for own in (self.parts[scored[some]], training)])

        terms = self.features.size
        step = max(_BATCH_CELLS // (terms + 30) ** 2, 1)
        batches = [slice(start, start + step) for start in range(0, len(members), step)]
        return np.concatenate(across_cores(losses, batches, len(members) * terms**3 / 30), axis=1)

    def _solve(self, training: Moments, grid: Floats) -> Solved:
        view, system = view_moments(self.features, training, self.options)
        seen, lambdas, paths = solve_system(system, grid, self.options, self.solver)
        return Solved(*view.restore(seen), seen, lambdas, view.means, paths)
