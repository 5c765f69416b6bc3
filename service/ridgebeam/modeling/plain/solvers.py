"""Which algorithm finds a plain model's weights, and what it gives.

A training set is a row of `members` (R, parts), with 1 for each part that it takes in. A grid runs from the
simplest model to the freest: falling λ, or rising bounds under max_norm.
"""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.constrained import lambda_for_norm
from ridgebeam.core.iterative import conjugate_gradient, gradient_descent
from ridgebeam.core.lasso import elastic_net_path
from ridgebeam.core.path import Path
from ridgebeam.core.ridge import ridge_path
from ridgebeam.errors import InvalidInput
from ridgebeam.features.levels import Levels
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.plain.view import System
from ridgebeam.schemas.options import FitOptions

MATRIX_TERMS = 2000  # past this, solver=auto does without a terms × terms matrix where it can
MOST_MATRIX_TERMS = 6000
MOST_CELLS = 250_000_000  # in any one array
DUAL_TERMS = 100  # with fewer, the dual saves nothing
_SPARSE_LEVELS, _CG_LEVELS = 200, 800
CLOSED_FORM = ("direct", "dual")
ITERATIVE = {"cg": conjugate_gradient, "gd": gradient_descent}


class Solved(NamedTuple):
    intercepts: Floats  # (R, L)
    weights: Floats  # (R, p, L)
    seen: Floats  # (R, q, L): the weights as the penalty sees them
    lambdas: Floats  # (R, L)
    means: Floats  # (R, p): of the terms
    paths: list[Path]  # from an iterative solver


def is_mostly_levels(features: FeatureMap, options: FitOptions) -> bool:
    """Whether one category has nearly all the terms, a penalty settles them and the intercept is free."""
    if features.size < _SPARSE_LEVELS or not isinstance(levels := features.blocks[0], Levels):
        return False
    share = np.bincount(levels.terms[:, 0]).max() / features.size
    return _always_penalised(options) and options.intercept == "free" and bool(share > 0.85)


def is_wide_lasso(options: FitOptions, terms: int, rows: int) -> bool:
    """Lasso keeps about as many terms as there are rows. An elastic net may keep them all."""
    lasso = options.loss == "squared" and options.l1_share == 1 and _always_penalised(options)
    return lasso and terms > 2 * rows


def _always_penalised(options: FitOptions) -> bool:
    return not (options.penalty == "none" or options.max_norm or 0 in (options.lambda_ or ()))


def solver_name(options: FitOptions, features: FeatureMap, rows: int, held: bool) -> str:
    """It refuses sizes that the solver it must use cannot take."""
    terms, sparse = features.size, is_mostly_levels(features, options)
    if options.loss != "squared":
        name = "newton" if options.loss == "huber" and not sparse else "interior_point"
    elif options.l1_share:
        name = "active_set"
    elif options.solver in ITERATIVE:
        name = options.solver
    elif options.max_norm:
        name = "direct"
    elif held and max(rows, DUAL_TERMS) < terms and rows <= MATRIX_TERMS:
        name = "dual"
    else:
        many_levels = sparse and terms > _CG_LEVELS and options.cv != "loo"
        too_wide = many_levels or (held and terms > MATRIX_TERMS)
        name = "cg" if options.solver == "auto" and too_wide else "direct"
    does_without_matrix = name in ("dual", *ITERATIVE) or (sparse and name != "direct")
    does_without_matrix |= is_wide_lasso(options, terms, rows)
    if terms > MOST_MATRIX_TERMS and not (held and does_without_matrix):
        detail = f"This fit needs a matrix of all {terms:,} terms; the limit is {MOST_MATRIX_TERMS:,}."
        advice = "Ridge with solver=auto takes more, on a table held in memory."
        raise InvalidInput("too_many_terms", f"{detail} {advice}")
    return name


def solve_system(
    system: System, grid: Floats, options: FitOptions, solver: str
) -> tuple[Floats, Floats, list[Path]]:
    """The weights (R, q, L) and the λs (R, L) on R sets of normal equations."""
    lambdas = grid[None].repeat(len(system.cross), axis=0)
    if options.max_norm:
        lasso = options.penalty == "lasso"
        lambdas = np.array([lambda_for_norm(*own, grid, lasso) for own in zip(*system, strict=True)])
    if solver == "direct" or not system.cross.shape[1]:
        return ridge_path(system.gram, system.cross, lambdas if options.max_norm else grid), lambdas, []
    paths = [
        elastic_net_path(gram, cross, squares, own, options.l1_share)
        if solver == "active_set"
        else ITERATIVE[solver](gram.dot, cross, squares, own)
        for gram, cross, squares, own in zip(*system, lambdas, strict=True)
    ]
    seen = np.stack([path.weights for path in paths])
    if solver == "active_set" and not lambdas.all():  # with no penalty left, it is least squares
        seen = np.where(lambdas[:, None] == 0, ridge_path(system.gram, system.cross, np.zeros(1)), seen)
        for path, own in zip(paths, lambdas, strict=True):
            path.converged[own == 0] = True
    return seen, lambdas, paths
