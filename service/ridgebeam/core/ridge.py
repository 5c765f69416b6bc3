"""Ridge in closed form: minimise ‖Zw − y‖² + λ‖w‖², for every λ from one decomposition.

At λ = 0, a singular problem gets its minimum-norm answer.
"""

import numpy as np
from scipy.linalg import eigh_tridiagonal, lapack

from ridgebeam.core.arrays import Floats, Ints

EPSILON = float(np.finfo(float).eps)
_UNEVEN = 1e4  # past this ratio between the terms' sums of squares, eigh would lose the small ones
_LARGE = 150
_LEAST_SLACK = 1e-7  # 1 − leverage: below this, a leave-one-out residual is rounding noise


def spectrum(gram: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues (R, p), with exact zeros for rounding noise, and eigenvectors (R, p, p) of R matrices."""
    squares = gram.diagonal(axis1=1, axis2=2)
    if _is_even(squares):
        return even_spectrum(gram)
    sizes = np.sqrt(squares + (squares == 0))
    values, vectors = even_spectrum(gram / sizes[:, :, None] / sizes[:, None, :])
    for size, own_values, own_vectors in zip(sizes, values, vectors, strict=True):
        if (kept := own_values > 0).any():
            # Jacobi's SVD of a square root keeps every digit, however unevenly the terms are scaled.
            root = size[:, None] * own_vectors[:, kept] * np.sqrt(own_values[kept])
            singular, left, _, work, *_ = lapack.dgejsv(root, joba=2, jobv=3, jobr=0, jobp=1)
            own_values[kept], own_vectors[:, kept] = (singular * work[0] / work[1]) ** 2, left
    return values, vectors


def _is_even(squares: Floats) -> bool:
    return bool(squares.max(initial=0) <= _UNEVEN * squares.min(initial=np.inf, where=squares > 0))


def even_spectrum(gram: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(gram)
    return _without_noise(values), vectors


def _without_noise(values: Floats) -> Floats:
    values[values <= values[..., -1:] * (EPSILON * max(values.shape[-1], 32))] = 0
    return values


def _inverses(values: Floats, lambdas: Floats) -> Floats:
    return 1 / (np.where(values > 0, values, np.inf)[..., None] + lambdas[..., None, :])


def ridge_path(gram: Floats, cross: Floats, lambdas: Floats) -> Floats:
    """Weights (R, p, L) from gram = ZᵀZ (R, p, p), cross = Zᵀy (R, p) and lambdas (L,) or (R, L)."""
    if lambdas.shape == (1,) and 1e-8 * gram.trace(axis1=1, axis2=2).max() < lambdas[0] < np.inf:
        return np.linalg.solve(gram + lambdas[0] * np.eye(gram.shape[1]), cross[..., None])
    if gram.shape[1] > _LARGE and lambdas.ndim == 1 and _is_even(gram.diagonal(axis1=1, axis2=2)):
        return np.stack([_banded_path(*own, lambdas) for own in zip(gram, cross, strict=True)])
    values, vectors = spectrum(gram)
    return np.asarray(vectors @ (_inverses(values, lambdas) * (vectors.mT @ cross[..., None])))


def _banded_path(gram: Floats, cross: Floats, lambdas: Floats) -> Floats:
    """Through gram = QTQᵀ with T tridiagonal, which spares forming the matrix's own eigenvectors."""
    squares = gram.diagonal()
    gram = gram + np.diag((squares == 0) * squares.max())  # a term that is all zeros keeps its weight of 0
    packed, diagonal, beside, scales, _ = lapack.dsytrd(gram.T, lower=1, lwork=32 * len(gram), overwrite_a=1)
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(vectors: Floats, way: str) -> Floats:
        rest = lapack.dormqr("L", way, reflectors, scales, vectors[1:], 64 * len(gram))[0]
        return np.vstack([vectors[:1], rest])

    turned = rotate(cross[:, None], "T")
    if not lapack.dpttrf(diagonal + lambdas.min() / 100 - 1e-9 * diagonal.max(), beside)[-1]:  # not singular
        return rotate(np.hstack([lapack.dptsv(diagonal + lam, beside, turned)[2] for lam in lambdas]), "N")
    values, vectors = eigh_tridiagonal(diagonal, beside)
    inverses = _inverses(_without_noise(np.asarray(values, float)), lambdas)
    return rotate(vectors @ (inverses * (vectors.T @ turned)), "N")


def dual_ridge_path(design: Floats, target: Floats, lambdas: Floats) -> Floats:
    """Weights (p, L) through the n × n matrix ZZᵀ, for a design (n, p) with more terms than rows."""
    values, vectors = even_spectrum((design @ design.T)[None])
    duals: Floats = vectors[0] @ (_inverses(values[0], lambdas) * (target @ vectors[0])[:, None])
    return np.asarray(design.T @ duals)


def leave_out_errors(
    design: Floats, target: Floats, groups: Ints, lambdas: Floats, centred_by: Floats | None
) -> tuple[Floats, Floats]:
    """Each group's sum of squared errors under a fit without it, (G, L), and that of the whole fit, (L,).

    Rows come multiplied by the square roots of their weights; `centred_by` holds those roots if a free
    intercept was taken out by centring. The errors of a group that alone decides a weight are NaN.
    """
    values, vectors = spectrum((design.T @ design)[None])
    rotated, inverses = design @ vectors[0], _inverses(values[0], lambdas)
    if centred_by is not None:
        rotated = np.column_stack([rotated, centred_by])
        inverses = np.vstack([inverses, np.full(len(lambdas), 1 / (centred_by @ centred_by))])
    weights = inverses * (target @ rotated)[:, None]

    sizes = np.bincount(groups)
    by_group, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    errors, fitted = np.empty((len(sizes), len(lambdas))), np.zeros(len(lambdas))
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        for some in np.array_split(alike, min(len(alike), len(alike) * size**2 // 2048 + 1)):
            rows = by_group[starts[some, None] + np.arange(size)]
            own = rotated[rows]
            residuals = target[rows][..., None] - np.tensordot(own, weights, 1)
            leverages = np.tensordot(own[:, :, None] * own[:, None], inverses, 1)
            fitted += np.einsum("gsl,gsl->l", residuals, residuals)
            errors[some] = _left_out_squares(leverages, residuals)
    return errors, fitted


def _left_out_squares(leverages: Floats, residuals: Floats) -> Floats:
    """‖(I − H)⁻¹ r‖² for G groups of s rows: leverages H (G, s, s, L) and residuals r (G, s, L)."""
    if residuals.shape[1] == 1:
        slack = 1 - leverages[:, 0]
    else:
        shares, turns = np.linalg.eigh(leverages.transpose(0, 3, 1, 2))
        slack, residuals = 1 - shares.mT, np.einsum("glst,gsl->gtl", turns, residuals)
    slack[slack < _LEAST_SLACK] = np.nan
    return np.asarray(((residuals / slack) ** 2).sum(axis=1))
