"""Least squares to all the digits that the inputs hold, however ill-conditioned, in one pass over the rows.

Minimises  Σ weightᵢ·(yᵢ − xᵢᵀw)² + ‖penalty_root·w‖².

The pass gathers a QR factor in float64, and the cross-products as pairs of floats (high + low, about 29
digits). The factor then solves for corrections, and the pairs tell exactly what is left to correct.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats

Pair = tuple[Floats, Floats]
Rows = tuple[Floats, Floats, Floats | None]  # design (n, p), target (n,), weights (n,)

BLOCK_ROWS = 2048
SINGULAR = 1e-13  # a smaller singular value, among columns of length 1, is the inputs' rounding


class Refined(NamedTuple):
    high: Floats  # (p,): the weights, rounded
    low: Floats  # (p,): what the rounding lost
    factor: Floats  # (p, rank): with no penalty, the weights' covariance is σ²·factor·factorᵀ
    residual_squares: float
    rank: int


def refine(blocks: Callable[[], Iterable[Rows]], penalty_root: Floats | None = None) -> Refined:
    """With penalty_root (k, p). Of the many solutions of a singular problem, it gives the shortest."""
    triangles: list[Floats] = []
    products: Pair = (np.zeros(()), np.zeros(()))
    for design, target, weights in blocks():
        for start in range(0, len(target), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block = np.column_stack([design[rows], target[rows]])
            if weights is not None:
                block *= np.sqrt(weights[rows])[:, None]
            triangles = [triangle(np.vstack([*triangles, block[:, :-1]]))]
            products = _add(products, _multiply(block.T, block))
    system = products
    if penalty_root is not None:
        triangles.append(penalty_root)
        block = np.pad(penalty_root, ((0, 0), (0, 1)))
        system = _add(products, _multiply(block.T, block))

    factor = whitening(np.vstack(triangles))
    # factorᵀ·gram·factor should be the identity: take out what it has beyond that.
    padded = np.pad(factor, ((0, 1), (0, 0)))
    lengths = np.sqrt(system[0].diagonal())
    units = np.ldexp(1.0, np.frexp(lengths)[1])[:, None]  # powers of two, so that scaling is exact
    square = padded.T @ _apply(system, (padded, np.zeros_like(padded)), units)
    factor = factor @ np.linalg.inv(np.linalg.cholesky((square + square.T) / 2)).T
    padded[:-1] = factor

    solution = np.zeros_like(units), np.zeros_like(units)  # [w, −1], so that block·solution = −residuals
    solution[0][-1] = -1
    for _ in range(8):
        step = -padded @ (padded.T @ _apply(system, solution, units))
        solution = _add(solution, (step, np.zeros_like(step)))
    squares = max(float(np.vdot(solution[0], _apply(products, solution, units))), 0.0)
    return Refined(solution[0][:-1, 0], solution[1][:-1, 0], factor, squares, factor.shape[1])


def triangle(design: Floats) -> Floats:
    """R of the QR factorisation: at most p rows with the same cross-products as design (n, p)."""
    return np.asarray(np.linalg.qr(design, mode="r"))


def whitening(root: Floats) -> Floats:
    """F (p, rank) such that root·F has orthonormal columns, and F has no part in root's (k, p) null space."""
    lengths = np.linalg.norm(root, axis=0)
    lengths[lengths == 0] = 1
    _, values, vectors = np.linalg.svd(root / lengths, full_matrices=len(root) < root.shape[1])
    rank = np.count_nonzero(values > SINGULAR * values.max(initial=0))
    factor: Floats = vectors[:rank].T / values[:rank] / lengths[:, None]
    null = vectors[rank:].T
    involved = np.linalg.norm(null, axis=1) > 1e-9  # the rest is noise, which a small unit would magnify
    null = null[involved] / lengths[involved, None]
    if null.size:
        factor[involved] -= null @ np.linalg.lstsq(null, factor[involved])[0]
    return factor


def _apply(matrix: Pair, vectors: Pair, units: Floats) -> Floats:
    """matrix (q, q) · vectors (q, k), rounded only at the end. `units` (q, 1) evens out the terms' sizes."""
    high, low = _multiply(matrix[0] / units.T, vectors[0] * units)
    return np.asarray(high + (low + matrix[1] @ vectors[0] + matrix[0] @ vectors[1]))


def _multiply(left: Floats, right: Floats) -> Pair:
    """A matrix product as a pair. Ozaki's way: slices with so few bits that BLAS multiplies them exactly."""
    bits = (53 - len(right).bit_length()) // 2
    (a1, a2, a3), (b1, b2, b3) = _slices(left, 1, bits), _slices(right, 0, bits)
    tail = a1 @ b3 + a2 @ (b2 + b3) + a3 @ right
    return _add((a1 @ b1, tail), (a1 @ b2 + a2 @ b1, np.zeros(())))


def _slices(values: Floats, axis: int, bits: int) -> tuple[Floats, Floats, Floats]:
    """The leading `bits` bits, the next `bits`, and the rest, counted from the largest along an axis."""
    exponents = np.frexp(np.abs(values).max(axis=axis, keepdims=True))[1]
    anchor = np.ldexp(1.5, exponents + 52 - bits)  # adding it rounds off all the lower bits
    first = (values + anchor) - anchor
    rest, anchor = values - first, anchor / 2**bits
    second = (rest + anchor) - anchor
    return first, second, rest - second


def _add(first: Pair, second: Pair) -> Pair:
    high, lost = _two_sum(first[0], second[0])
    return _two_sum(high, lost + first[1] + second[1])


def _two_sum(first: Floats, second: Floats) -> Pair:
    """Knuth's: the rounded sum, and exactly what the rounding lost."""
    total = first + second
    part = total - first
    return total, (first - (total - part)) + (second - part)
