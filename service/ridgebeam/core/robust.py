"""Paths for absolute, quantile and Huber loss.

Minimises  Σ weightᵢ·loss(yᵢ − b − xᵢᵀw) + λ·(l1_ratio·‖w‖₁ + (1 − l1_ratio)·‖w‖₂²).
"""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.gram import Matrix, after_ones, is_sparse
from ridgebeam.core.huber import huber_newton
from ridgebeam.core.interior import Problem, Solution, interior_point
from ridgebeam.core.losses import robust_scale
from ridgebeam.core.metrics import weighted_quantile
from ridgebeam.core.path import Path
from ridgebeam.core.precise import triangle, whitening

TOLERANCE = 1e-9


def robust_path(
    design: Matrix,
    target: Floats,
    weights: Floats | None,
    loss: str,
    parameter: float,
    lambdas: Floats,
    l1_ratio: float,
    free_intercept: bool,
) -> Path:
    """For design (n, p), target and weights (n,), and descending lambdas (L,).

    `parameter` is the quantile, or Huber's δ. Without a free intercept, b is 0. A sparse design needs both
    that intercept and a penalty.
    """
    if weights is None:
        weights = np.ones(len(target))
    elif not weights.all():
        design, target, weights = design[weights > 0], target[weights > 0], weights[weights > 0]
    rows, terms = design.shape
    if rows < terms and not l1_ratio and not is_sparse(design):  # the answer lies in the rows' span
        span = np.linalg.qr(design.T)[0]
        path = robust_path(design @ span, target, weights, loss, parameter, lambdas, 0.0, free_intercept)
        return path._replace(weights=span @ path.weights)
    first = int(free_intercept)
    level = parameter if loss == "quantile" else 0.5
    offset = weighted_quantile(target, weights, level) if free_intercept else 0.0
    columns, means = _with_constant(design, weights) if free_intercept else (np.asfortranarray(design), None)
    scale = robust_scale(target, weights)
    problem = Problem(columns, target - offset, weights, loss, parameter, first, scale)

    solutions: list[Solution] = []
    start = np.zeros(first + terms)
    for strength in lambdas.tolist():
        if not terms and not (free_intercept and loss == "huber"):
            solution = Solution(start, 0.0, [problem.objective(problem.target, start, 0, 0)])
        elif strength or _well_conditioned(columns):
            solution = _solve(problem, strength, l1_ratio, start)
        else:  # orthonormal columns cure both a singular design and an ill-conditioned one
            factor = whitening(triangle(columns[:, first:]))
            basis = np.zeros((first + terms, first + factor.shape[1]))
            basis[:first, :first], basis[first:, first:] = 1, factor
            whitened = problem._replace(design=columns @ basis)
            solution = _solve(whitened, 0.0, 0.0, np.zeros(basis.shape[1]))
            solution = solution._replace(weights=basis @ solution.weights)
        solutions.append(solution)
        start = solution.weights
    found = np.column_stack([solution.weights for solution in solutions])
    intercepts = offset + found[0] - means @ found[1:] if means is not None else None
    optimality = np.array([solution.optimality for solution in solutions])
    return Path.of(found[first:], [s.history for s in solutions], optimality, TOLERANCE, intercepts)


def _with_constant(design: Matrix, weights: Floats) -> tuple[Matrix, Floats]:
    """[1, design − means], and the means. Centring would fill a sparse design, which goes without."""
    rows, terms = design.shape
    if is_sparse(design):
        return after_ones(design), np.zeros(terms)
    columns = np.ones((rows, 1 + terms), order="F")
    np.subtract(design, design[0], out=columns[:, 1:])  # a constant column becomes exactly 0
    means = weights @ columns[:, 1:] / weights.sum()
    columns[:, 1:] -= means
    return columns, means + design[0]


def _well_conditioned(design: Floats) -> bool:
    gram = design.T @ design
    lengths = np.sqrt(gram.diagonal())
    return bool(lengths.all() and np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[0] > 1e-3)


def _solve(problem: Problem, strength: float, l1_ratio: float, start: Floats) -> Solution:
    if not len(start):
        return Solution(start, 0.0, [problem.objective(problem.target, start, 0, 0)])
    if is_sparse(problem.design):
        return interior_point(problem, strength, l1_ratio, TOLERANCE)
    if problem.loss != "huber":
        return _solve_near(problem, strength, l1_ratio, start)
    solution = huber_newton(problem, strength, l1_ratio, start, TOLERANCE)
    if solution.optimality <= TOLERANCE:
        return solution
    return interior_point(problem, strength, l1_ratio, TOLERANCE)  # δ leaves too few rows any curvature


def _solve_near(problem: Problem, strength: float, l1_ratio: float, start: Floats) -> Solution:
    """Portnoy and Koenker's shortcut: the rows far above the fit act as their mean, as do those far below.

    That is exact if none of them ends up on the other side. Those that do are restored for another try.
    """
    design, target, weights = problem[:3]
    rows, terms = design.shape
    count = int(1.5 * (rows * terms) ** 0.5) + 100
    if 4 * count < rows and not start.any():
        sample = slice(0, None, rows // (2 * count))
        rough = problem._replace(design=design[sample], target=target[sample], weights=weights[sample])
        start = interior_point(rough, strength * len(rough.target) / rows, l1_ratio, 1e-2).weights
        count *= 2
    residuals = target - design @ start
    near = np.zeros(rows, bool)
    while 2 * max(count, int(near.sum())) < rows:
        near[np.abs(residuals).argpartition(count)[:count]] = True
        sides = np.array([residuals > 0, residuals <= 0]) * (weights * ~near)
        sides = sides[sides.any(axis=1)]
        totals = sides.sum(axis=1)
        reduced = problem._replace(
            design=np.vstack([design[near], sides @ design / totals[:, None]]),
            target=np.append(target[near], sides @ target / totals),
            weights=np.append(weights[near], totals),
        )
        solution = interior_point(reduced, strength, l1_ratio, TOLERANCE)
        after = target - design @ solution.weights
        crossed = ~near & (np.where(residuals > 0, -after, after) > 1e-12 * problem.scale)
        if not crossed.any():
            return solution
        few = np.count_nonzero(crossed) < count
        near |= crossed & few
        count = int(count * (1.2 if few else 2))
    return interior_point(problem, strength, l1_ratio, TOLERANCE)
