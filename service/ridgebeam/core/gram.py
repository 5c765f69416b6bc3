"""Gram matrices and their linear systems: dense, sparse, or never formed.

The levels of one category never meet in a row. Where they are most of the terms, the matrix is a diagonal
with a narrow border, and only that border needs a factorisation.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv, dpotrf, dpotrs

from ridgebeam.core.arrays import Floats, Ints

Matrix = Any  # Floats, or one of SciPy's sparse arrays
_BLOCK_ROWS = 2048


def is_sparse(matrix: Matrix) -> bool:
    return not isinstance(matrix, np.ndarray)


def weighted_gram(design: Matrix, weights: Floats) -> Matrix:
    """Σ weightᵢ·xᵢxᵢᵀ, (p, p)."""
    if is_sparse(design):
        return design.T @ (sparse.diags_array(weights) @ design)
    gram, roots = np.zeros((design.shape[1], design.shape[1])), np.sqrt(weights)[:, None]
    for start in range(0, len(design), _BLOCK_ROWS):
        block = design[start : start + _BLOCK_ROWS] * roots[start : start + _BLOCK_ROWS]
        gram += block.T @ block
    return gram


def after_ones(terms: Matrix) -> Matrix:
    """[1, terms], for sparse terms."""
    return sparse.hstack([sparse.csc_array(np.ones((terms.shape[0], 1))), terms], "csc")


def factorised(gram: Matrix, ridge: Floats) -> Callable[[Floats], Floats]:
    """A solver of gram + diag(ridge), damped no more than it must be where rounding leaves that singular."""
    if is_sparse(gram):
        return _bordered_solver(gram + sparse.diags_array(ridge + 1e-14 * gram.diagonal() + 1e-300))
    for damping in (1e-15, 1e-13, 1e-10, 1e-6):
        factor, failed = dpotrf(gram + np.diag(ridge + damping * gram.diagonal() + 1e-300))
        if not failed:
            break
    return lambda pull: dpotrs(factor, pull)[0]


def _bordered_solver(system: Matrix) -> Callable[[Floats], Floats]:
    """Eliminate the terms that never meet, which leaves a small dense system in the others."""
    system = system.tocsr()
    size = system.shape[0]
    # Two terms that meet cannot both be the one with the fewest entries among those that they meet.
    ranks = np.diff(system.indptr).astype(np.int64) * size + np.arange(size)
    apart = np.minimum.reduceat(ranks[system.indices], system.indptr[:-1]) == ranks
    border, diagonal = system[~apart], system.diagonal()[apart]
    links = border[:, apart]
    if 10 * links.nnz > links.shape[0] * links.shape[1]:
        links = links.toarray()
    scaled = links * (1 / diagonal)
    solve_border = factorised(border[:, ~apart].toarray() - scaled @ links.T, np.zeros(links.shape[0]))

    def solve(pull: Floats) -> Floats:
        step = np.empty(size)
        step[~apart] = solve_border(pull[~apart] - scaled @ pull[apart]) if links.shape[0] else 0
        step[apart] = (pull[apart] - step[~apart] @ links) / diagonal
        return step

    return solve


class CentredGram(NamedTuple):
    """The Gram matrix of centred terms, which would be dense, kept as the sparse one of [1, terms]."""

    bordered: Matrix  # (1 + p, 1 + p)
    means: Floats

    @classmethod
    def of(cls, terms: Matrix, weights: Floats) -> CentredGram:
        return cls(weighted_gram(after_ones(terms), weights).tocsc(), weights @ terms / weights.sum())

    def diagonal(self) -> Floats:
        squares = self.bordered.diagonal()
        return np.asarray(squares[1:] - squares[0] * self.means**2)

    def dot(self, weights: Floats) -> Floats:
        return np.asarray((self.bordered @ np.append(-self.means @ weights, weights))[1:])


class WideGram(NamedTuple):
    """The Gram matrix of more terms than rows, kept as those terms, which are the smaller."""

    terms: Floats  # (p, n)

    def diagonal(self) -> Floats:
        return np.asarray(np.vecdot(self.terms, self.terms))

    def dot(self, weights: Floats) -> Floats:
        used = weights.nonzero()[0]
        return np.asarray(self.terms @ (weights[used] @ self.terms[used]))


Gram = Floats | CentredGram | WideGram


def solve_among(gram: Gram, terms: Ints, added: Floats, pull: Floats) -> Floats | None:
    """Solve the system of these terms alone, with `added` on its diagonal. None if rounding defeats that."""
    if isinstance(gram, CentredGram):
        kept = np.append(0, terms + 1)
        step = factorised(gram.bordered[:, kept][kept], np.append(0, added))(np.append(0, pull))[1:]
        return step if step @ pull >= 0 else None
    if isinstance(gram, WideGram):
        chosen = gram.terms[terms]
        system = chosen @ chosen.T
    else:
        system = gram.take(terms, 0).take(terms, 1)
    system.ravel()[:: len(terms) + 1] += added
    _, step, failed = dposv(system.T, pull, lower=1, overwrite_a=1)
    return None if failed else step
