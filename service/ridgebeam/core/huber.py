"""Damped Newton steps for Huber loss with any penalty, each solved on its moments by the lasso's active set.

Rows beyond δ have no curvature. They are lent `damping` times the curvature that reweighted least squares
would give them: at 1 a step is sure to descend, and near 0 it is Newton's, which ends in a few steps.
"""

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.gram import weighted_gram
from ridgebeam.core.interior import Problem, Solution
from ridgebeam.core.lasso import ActiveSet

MAX_ITERATIONS = 40


def huber_newton(
    problem: Problem, strength: float, l1_ratio: float, fitted: Floats, tolerance: float
) -> Solution:
    """From the weights `fitted` (p,). The optimality measure is the largest relative subgradient."""
    design, target, weights, _, delta, free, scale = problem
    lengths = np.sqrt(np.einsum("ij,ij->j", design, design) * weights.mean()) + 1e-150
    penalty = np.where(np.arange(len(fitted)) < free, 0.0, strength)
    residuals = target - design @ fitted
    history = [problem.objective(residuals, fitted, strength, l1_ratio)]
    damping = 1e-4 if fitted.any() else 1.0
    gram, previous = None, 0.0
    while True:
        clipped = residuals.clip(-delta, delta)
        pull = (weights * clipped) @ design
        squares = weights @ np.square(clipped) + 1e-8 * min(delta, scale) ** 2 * weights.sum()
        slope = pull - penalty * ((1 - l1_ratio) * fitted + l1_ratio / 2 * np.sign(fitted))
        unmet = np.maximum(np.abs(slope) - penalty * l1_ratio / 2 * (fitted == 0), 0)
        optimality = float((unmet / lengths).max() / np.sqrt(squares))
        if optimality <= tolerance or len(history) > MAX_ITERATIONS:
            return Solution(fitted, optimality, history)
        if gram is None or optimality > previous / 50:  # else the old curvature still serves well
            sizes = np.maximum(np.abs(residuals), delta)
            gram = weighted_gram(design, weights * np.where(sizes > delta, damping * delta / sizes, 1))
        previous = optimality
        trial = _minimise_model(gram, pull, fitted, free, squares, strength, l1_ratio)
        trial_residuals = target - design @ trial
        objective = problem.objective(trial_residuals, trial, strength, l1_ratio)
        if objective <= history[-1] * (1 + 1e-13):
            fitted, residuals, damping = trial, trial_residuals, max(damping / 30, 1e-8)
        else:
            objective, damping = history[-1], min(damping * 100, 1.0)
        history.append(objective)


def _minimise_model(
    gram: Floats, pull: Floats, start: Floats, free: int, squares: float, strength: float, l1_ratio: float
) -> Floats:
    """The penalised minimum (p,) of the quadratic with this curvature (p, p) and slope (p,) at `start`."""
    means = gram[:free, free:] / gram[:free, :free].sum()  # (free, p − free): eliminates the intercept
    centred = gram[free:, free:] - means.T @ gram[:free, free:]
    cross = pull[free:] - pull[:free] @ means + centred @ start[free:]
    total_squares = squares + start[free:] @ centred @ start[free:]  # about that of the model's own target
    solver = ActiveSet(centred, cross, total_squares, start[free:])
    solver.solve(strength, l1_ratio)
    intercept = start[:free] + pull[:free] / gram.diagonal()[:free] - means @ (solver.weights - start[free:])
    return np.append(intercept, solver.weights)
