"""The constrained form, R(w) ≤ β, as the λ at which the penalised form meets the bound."""

import math
from collections.abc import Callable

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.lasso import ROUNDING, ActiveSet
from ridgebeam.core.ridge import spectrum


def lambda_for_norm(gram: Floats, cross: Floats, total_squares: float, bounds: Floats, lasso: bool) -> Floats:
    """A λ for each of the rising bounds (B,): 0 where one is slack, and infinite for ridge within 0."""
    if not cross.any():
        return np.zeros(len(bounds))
    if lasso:
        solver = ActiveSet(gram, cross, total_squares)

        def norm(strength: float) -> float:
            solver.solve(strength, 1.0)
            return float(np.abs(solver.weights).sum())

        top = 2 * float(np.abs(cross).max())
        return _crossings(norm, bounds.tolist(), top, top * ROUNDING)

    values, vectors = (part[0] for part in spectrum(gram[None]))
    values, parts = values[values > 0], cross @ vectors[:, values > 0]

    def shortness(strength: float) -> float:
        """−1 / ‖w‖, which is nearly a straight line in λ."""
        weights = parts / (values + strength)
        return -1 / math.sqrt(weights.dot(weights))

    lambdas, roots = np.full(len(bounds), np.inf), np.sqrt(bounds[bounds > 0])
    top = float(np.linalg.norm(cross) / roots.min(initial=1e150))
    lambdas[bounds > 0] = _crossings(shortness, (-1 / roots).tolist(), top, values.min() * ROUNDING)
    return lambdas


def _crossings(falling: Callable[[float], float], levels: list[float], top: float, floor: float) -> Floats:
    """Where a falling function reaches each of some rising levels, from `top` down; 0 if not by `floor`.

    The secant through the last two points lands exactly while the function is straight, as the lasso's is
    between changes of sign.
    """
    found, high = np.zeros(len(levels)), top
    before = last = (top, falling(top)) if levels else (0.0, 0.0)
    for at, level in enumerate(levels):
        low = 0.0
        for step in range(200):
            if abs(last[1] - level) <= 1e-11 * abs(level) or high - low <= 1e-14 * high:
                break
            low, high = (last[0], high) if last[1] > level else (low, last[0])
            if high < floor:
                return found
            rise = last[1] - before[1]
            guess = last[0] + (level - last[1]) * (last[0] - before[0]) / rise if rise else math.nan
            if not max(low, high / 100) < guess < high or step % 8 == 7:
                guess = math.sqrt(low * high) if low else high / 8
            before, last = last, (guess, falling(guess))
        found[at] = last[0]
    return found
