"""Ridge paths for when the Gram matrix is only known by its products.

Both solvers minimise  total_squares − 2·crossᵀw + wᵀ·gram·w + λ‖w‖²  for cross (p,) and lambdas (L,), given
`multiply(V (p, k)) = gram·V`. The optimality measure is the gradient's length as a share of that at w = 0.
"""

from collections.abc import Callable

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.path import Path

Multiply = Callable[[Floats], Floats]


def conjugate_gradient(
    multiply: Multiply,
    cross: Floats,
    total_squares: float,
    lambdas: Floats,
    tolerance: float = 1e-10,
    max_iterations: int = 5000,
) -> Path:
    """One product an iteration serves every λ: their residuals are all multiples of the smallest λ's."""
    seed = lambdas.min()
    weights, directions = np.zeros((len(lambdas), len(cross))), np.tile(cross, (len(lambdas), 1))
    residual, direction, squares = cross.copy(), cross, cross @ cross
    goal = squares * (tolerance / 2) ** 2  # leaves room for the drift of the running residual
    multiples, ratios = np.ones(len(lambdas)), np.ones(len(lambdas))
    live, momentum = np.arange(len(lambdas)), 0.0
    objectives: list[list[float]] = [[] for _ in lambdas]
    for _ in range(max_iterations):
        live = live[multiples[live] ** 2 * squares > goal]
        if not len(live):
            break
        bent = multiply(direction[:, None])[:, 0] + seed * direction
        if (curvature := direction @ bent) <= 0:  # only rounding noise is left
            break
        step = squares / curvature
        ratios[live] = ratio = 1 / (1 + step * (lambdas[live] - seed + momentum * (1 - ratios[live])))
        weights[live] += (step * ratio)[:, None] * directions[live]
        _record(objectives, live.tolist(), step * ratio * multiples[live] ** 2 * squares, total_squares)
        multiples[live] *= ratio
        residual -= step * bent
        growth = residual @ residual / squares
        directions[live] = multiples[live, None] * residual + (growth * ratio**2)[:, None] * directions[live]
        direction, squares, momentum = residual + growth * direction, squares * growth, growth / step
    return _checked(multiply, cross, lambdas, weights.T, objectives, tolerance)


def gradient_descent(
    multiply: Multiply,
    cross: Floats,
    total_squares: float,
    lambdas: Floats,
    tolerance: float = 1e-8,
    max_iterations: int = 10_000,
) -> Path:
    """Each step goes to the lowest point along the gradient, so it converges with no step size to choose."""
    weights, residuals = np.zeros((len(lambdas), len(cross))), np.tile(cross, (len(lambdas), 1))
    goal = cross @ cross * (tolerance / 2) ** 2
    objectives: list[list[float]] = [[] for _ in lambdas]
    for _ in range(max_iterations):
        squares = np.vecdot(residuals, residuals)
        if not len(live := (squares > goal).nonzero()[0]):
            break
        directions = residuals[live]
        bent = multiply(directions.T).T + lambdas[live, None] * directions
        curvatures = np.vecdot(directions, bent)
        steps = squares[live] / np.where(curvatures > 0, curvatures, np.inf)
        weights[live] += steps[:, None] * directions
        residuals[live] -= steps[:, None] * bent
        _record(objectives, live.tolist(), steps * squares[live], total_squares)
    return _checked(multiply, cross, lambdas, weights.T, objectives, tolerance)


def _record(objectives: list[list[float]], live: list[int], falls: Floats, start: float) -> None:
    for index, fall in zip(live, falls.tolist(), strict=True):
        history = objectives[index]
        history.append(max((history[-1] if history else float(start)) - fall, 0.0))


def _checked(
    multiply: Multiply,
    cross: Floats,
    lambdas: Floats,
    weights: Floats,
    objectives: list[list[float]],
    tolerance: float,
) -> Path:
    """Optimality is measured afresh, since a running residual drifts from the true one."""
    residuals = cross[:, None] - multiply(weights) - lambdas * weights
    optimality = np.linalg.norm(residuals, axis=0) / (np.linalg.norm(cross) or 1.0)
    return Path.of(weights, objectives, optimality, tolerance)
