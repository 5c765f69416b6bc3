"""A primal-dual interior-point method (Mehrotra's predictor and corrector) for the robust losses.

Each loss is  max(a·r − ½·softness·a²)  over a between its two slopes, with softness 0 but for Huber's, and
the lasso penalty is the absolute loss of one more row for each term. So one quadratic program covers every
case. It takes 10 to 25 iterations whatever the number of rows, each about the cost of a least-squares fit.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ridgebeam.core.arrays import Floats
from ridgebeam.core.gram import Matrix, factorised, is_sparse, weighted_gram
from ridgebeam.core.losses import row_losses, slopes

MAX_ITERATIONS = 100


class Problem(NamedTuple):
    design: Matrix  # (n, p)
    target: Floats  # (n,)
    weights: Floats  # (n,), positive
    loss: str
    parameter: float
    free: int  # 1 where the first column is a constant that is not penalised, else 0
    scale: float  # the target's typical spread

    def objective(self, residuals: Floats, fitted: Floats, strength: float, l1_ratio: float) -> float:
        seen = fitted[self.free :]
        penalty = l1_ratio * np.abs(seen).sum() + (1 - l1_ratio) * (seen @ seen)
        return float(self.weights @ row_losses(residuals, self.loss, self.parameter) + strength * penalty)


class Solution(NamedTuple):
    weights: Floats  # (p,)
    optimality: float
    history: list[float]


def interior_point(problem: Problem, strength: float, l1_ratio: float, tolerance: float) -> Solution:
    """The optimality measure is the relative duality gap, or a hundredth of the dual's infeasibility.

    The second counts for less because rounding holds it near 1e-8 where the optimum is not unique.
    """
    design, target, weights, loss, parameter, free, scale = problem
    rows, terms = design.shape
    sizes = np.sqrt(weights @ (design * design) / weights.sum())
    ridge = np.where(np.arange(terms) < free, 0.0, 2 * strength * (1 - l1_ratio))
    softness = (0.5 if loss == "huber" else 0.0) / weights
    slack = np.abs(slopes(loss, parameter))[:, None] * weights  # (2, n): from the dual to its two bounds
    force = np.minimum(slack.sum(axis=0), 4 * scale * weights if loss == "huber" else np.inf).sum()
    if strength * l1_ratio:
        more = sparse.eye_array(terms - free, terms, k=free)
        if is_sparse(design):
            design = sparse.vstack([design, more], "csc")
        else:
            design = np.vstack([design, more.toarray()])
        target, softness = (np.append(values, np.zeros(terms - free)) for values in (target, softness))
        slack = np.hstack([slack, np.full((2, terms - free), strength * l1_ratio)])
    design = design if is_sparse(design) else np.asfortranarray(design)
    sides = np.array([[1.0], [-1.0]])
    fitted, dual = np.zeros(terms), np.zeros(len(target))
    typical = (force * scale + problem.objective(target[:rows], fitted, 0, 0)) / (4 * rows)
    parts = np.maximum(-sides * target, 0) + typical / slack  # (2, n): the residual below 0, and above
    best, history = (np.inf, fitted, slack), []
    for _ in range(MAX_ITERATIONS):
        residuals = target - design @ fitted
        history.append(problem.objective(residuals[:rows], fitted, strength, l1_ratio))
        gap = np.vdot(slack, parts)
        imbalance = dual @ design - ridge * fitted
        # Gross errors swell the objective and an exact fit empties it; neither should move the goal.
        yardstick = min(history[-1], force * scale) + 1e-4 * force * scale
        infeasibility = (np.abs(imbalance) / (force * sizes + 1e-300)).max()
        optimality = max(gap / yardstick, infeasibility / 100)
        if optimality < best[0]:
            best = optimality, fitted, slack
        if optimality <= tolerance / 100 or gap < 1e-15 * yardstick:
            break
        ratios = parts / slack
        stiffness = 1 / (softness + ratios[0] + ratios[1])
        solve = factorised(weighted_gram(design, stiffness), ridge)
        residuals -= softness * dual
        aim = np.zeros((2, 1))  # what each product of slack and part should become, over the slack
        for corrector in (False, True):
            wanted = stiffness * (residuals + aim[0] - aim[1])
            step = solve(imbalance + wanted @ design)
            dual_step = wanted - stiffness * (design @ step)
            slack_step = sides * dual_step
            parts_step = aim - parts - ratios * slack_step
            length = 1 / max(1.0, -1.0005 * min((slack_step / slack).min(), (parts_step / parts).min()))
            if not corrector:
                centring = (np.vdot(slack + length * slack_step, parts + length * parts_step) / gap) ** 2
                aim = (centring * gap / slack.size - slack_step * parts_step) / slack
        fitted, dual = fitted + length * step, dual + length * dual_step
        slack, parts = slack + length * slack_step, parts + length * parts_step
    optimality, fitted, slack = best
    if strength * l1_ratio:  # a weight is exactly 0 where its row's dual stays clear of both bounds
        clearance = slack[:, rows:].min(axis=0) / (strength * l1_ratio)
        fitted[free:][(np.abs(fitted) * sizes / scale)[free:] < np.minimum(clearance, 1e-7)] = 0
    return Solution(fitted, float(optimality), history)
