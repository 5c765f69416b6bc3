"""Ridge with a λ for each term, and the tuning of those λs on the moments alone."""

import msgspec
import numpy as np
from scipy.linalg import cho_solve, lapack, solve
from scipy.sparse import csr_array

from ridgebeam.core.arrays import Floats
from ridgebeam.core.moments import Moments
from ridgebeam.core.threads import lending_cores_to_blas
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.penalty import Penalty, prior_of
from ridgebeam.modeling.rules import Linear

_LEAST_LAMBDA = 1e-10  # of a term's sum of squares: less would lose the factorisation to rounding
_STRIDE = 1.5  # MacKay's steps fall short


def _factorise(moments: Moments, lambdas: Floats) -> tuple[Floats, Floats, Floats]:
    """The Cholesky factor of the normal equations, the weights, and the λs as they were applied.

    The rows' weights are scaled to mean 1.
    """
    scale = moments.rows / moments.weight
    system, cross = moments.products[:-1, :-1] * scale, moments.products[-1, :-1] * scale
    squares = system.diagonal() + moments.rows * moments.means[:-1] ** 2
    lambdas = np.maximum(lambdas, _LEAST_LAMBDA * squares)
    system.flat[:: len(system) + 1] += lambdas
    with lending_cores_to_blas(system.size):
        factor = lapack.dpotrf(system.T, lower=1, overwrite_a=1)[0] if len(system) else system
    return factor, cho_solve((factor, True), cross, check_finite=False), lambdas


def ridge(features: FeatureMap, moments: Moments, lambdas: Floats) -> Linear:
    weights = _factorise(moments, lambdas)[1]
    if not np.isfinite(weights).all():
        raise InvalidInput("out_of_range", "The weights are not finite: values are too large or too small.")
    return Linear.of(features, moments.means[-1] - moments.means[:-1] @ weights, weights, moments.means[:-1])


def ridge_multiples(moments: Moments, lambdas: Floats, multipliers: Floats) -> tuple[Floats, Floats]:
    """Intercepts (L,) and weights (p, L) for validation: good to about 1% for multipliers from ¼ to 4.

    One factorisation serves them all, as the preconditioner of Richardson's iteration.
    """
    factor, start, lambdas = _factorise(moments, lambdas)
    weights = np.tile(start[:, None], len(multipliers))
    for _ in range(8):
        pull = cho_solve((factor, True), lambdas[:, None] * weights, check_finite=False)
        weights += (start[:, None] - weights - (multipliers - 1) * pull) * 2 / (1 + multipliers)
    return moments.means[-1] - moments.means[:-1] @ weights, weights


def tune(moments: Moments, penalty: Penalty, rounds: int) -> Penalty:
    """MacKay's fixed-point updates, taken jointly over the effects."""
    terms, width = penalty.traits.shape
    entries = penalty.amounts.ravel(), penalty.traits.ravel(), width * np.arange(terms + 1)
    amounts = csr_array(entries, (terms, len(penalty.names)), copy=True)
    centres, spreads = np.array([prior_of(name) for name in penalty.names]).T
    sums = moments.products[-1] * (moments.rows / moments.weight)
    cross, squares = sums[:-1], sums[-1]
    for _ in range(rounds if terms and squares > 0 else 0):
        factor, weights, lambdas = _factorise(moments, penalty.lambdas())
        with lending_cores_to_blas(factor.size):
            inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
        freedom = np.clip(1 - lambdas * np.einsum("ij,ij->j", inverse, inverse), 1e-12, 1)
        noise = max(squares - weights @ cross, 1e-14 * squares) / moments.rows
        # At the optimum each group's weights are as large as the degrees of freedom that they use.
        sizes, step = lambdas * weights**2 / noise, np.zeros(len(centres))
        for _ in range(3):
            moved = sizes * np.exp(-(amounts @ step))
            slope = (moved - freedom) @ amounts / 2 - (penalty.effects + step - centres) / spreads**2
            bend = amounts.T @ (amounts * np.maximum(moved, (moved + freedom) / 2)[:, None]) / 2
            step += solve(bend.toarray() + np.diag(spreads**-2), slope, assume_a="pos", check_finite=False)
        penalty = msgspec.structs.replace(penalty, effects=penalty.effects + _STRIDE * step)
    return penalty
