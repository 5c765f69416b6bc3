"""Lasso and elastic net on the moments, by an active-set Newton method.

Minimises  total_squares − 2·crossᵀw + wᵀ·gram·w + λ·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖₂²),
where gram = XᵀX (p, p), cross = Xᵀy (p,) and total_squares = yᵀy.

With the weights' signs fixed the objective is a quadratic, so one linear solve does the work of many sweeps
of coordinate descent. A weight that would change sign stops at exactly 0 and leaves the active set.
"""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.gram import Gram, solve_among
from ridgebeam.core.path import Path

TOLERANCE = 1e-9  # on the duality gap, as a share of total_squares
ROUNDING = 1e-12  # the share of a moment that may be noise
MAX_ITERATIONS = 200


def elastic_net_path(
    gram: Gram, cross: Floats, total_squares: float, lambdas: Floats, l1_ratio: float
) -> Path:
    """For lambdas (L,), descending. The optimality measure is the duality gap over total_squares."""
    solver = ActiveSet(gram, cross, total_squares)
    weights, gaps, objectives = np.empty((len(lambdas), len(cross))), np.empty(len(lambdas)), []
    for index, strength in enumerate(lambdas.tolist()):
        gaps[index], history = solver.solve(strength, l1_ratio)
        weights[index] = solver.weights
        objectives.append(history)
    return Path.of(weights.T, objectives, gaps, TOLERANCE)


class ActiveSet:
    """Holds the latest solution, from which the next one starts."""

    def __init__(self, gram: Gram, cross: Floats, total_squares: float, start: Floats | None = None) -> None:
        self.gram, self.cross, self.total_squares = gram, cross, float(total_squares)
        self.weights = np.zeros(len(cross)) if start is None else start.copy()
        self.pull = cross - gram.dot(self.weights)  # each term's product with the residuals
        self.squares = gram.diagonal()
        self.noise = ROUNDING * np.sqrt(np.abs(self.squares * total_squares)) + 1e-300

    def solve(self, strength: float, l1_ratio: float) -> tuple[float, list[float]]:
        """Move to the optimum at one λ. Gives the relative duality gap, and each iteration's objective."""
        threshold, ridge = strength * l1_ratio / 2, strength * (1 - l1_ratio)
        weights, history = self.weights, []
        limits = self.noise + threshold
        excess = np.abs(self.pull) / limits
        for _ in range(MAX_ITERATIONS):
            signs = np.sign(weights)
            entering = ((excess > 1) > (weights != 0)).nonzero()[0]
            if threshold and len(entering) > 16:  # the strongest only: most of the rest would leave again
                room = max(16, int(np.count_nonzero(signs)))
                entering = entering[excess[entering].argsort()[-room:]]
            signs[entering] = np.sign(self.pull[entering])
            self._descend(signs, threshold, ridge)
            self.pull = self.cross - self.gram.dot(weights)
            pull = self.pull - ridge * weights if ridge else self.pull
            excess = np.abs(pull) / limits
            worst = float(excess[excess.argmax()]) if len(excess) else 0.0
            aligned, penalty = float(pull.dot(weights)), 2 * threshold * float(signs.dot(weights))
            squares = self.total_squares - float(self.cross.dot(weights)) - aligned
            history.append(max(squares, 0.0) + penalty)
            shrink = 1 / max(worst, 1.0)  # makes the residuals a feasible point of the dual
            gap = abs((1 - shrink) ** 2 * squares + penalty - 2 * shrink * aligned)
            gap /= self.total_squares or 1.0
            if gap <= TOLERANCE and (worst <= 1 + 1e-7 or len(history) > 20):
                break
        return gap, history

    def _descend(self, signs: Floats, threshold: float, ridge: float) -> None:
        """Minimise over the terms with a sign (p,), dropping each one that reaches 0 on the way."""
        weights, pull = self.weights, self.pull
        # Where the active terms are dependent, damping gives a long step that only the penalty feels.
        damping = ROUNDING
        while len(active := signs.nonzero()[0]):
            start, sides = weights[active], signs[active]
            slope, added = pull[active] - threshold * sides, damping * self.squares[active]
            if ridge:
                slope, added = slope - ridge * start, added + ridge
            if (step := solve_among(self.gram, active, added, slope)) is None:
                if damping >= 1:
                    return
                damping *= 100
                continue
            end = start + step
            crossing = (end * sides < 0).nonzero()[0]
            if not (threshold and len(crossing)):
                weights[active] = end
                return
            shares = -start[crossing] / step[crossing]
            first = shares.min()
            leaving = active[crossing[shares <= first]]
            weights[active] = start + first * step
            weights[leaving] = signs[leaving] = 0
            if first:
                pull = self.cross - self.gram.dot(weights)
