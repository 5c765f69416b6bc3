"""The moments of each part of some rows, in one pass that never holds all of φ(X)."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.moments import Moments
from ridgebeam.core.threads import WORTHWHILE_CELLS, across_cores
from ridgebeam.features.block import Block, Inputs, Terms, dense
from ridgebeam.features.surface import Surface

_NEIGHBOURS = 700  # rows in a batch, where there is a surface
_CROWDED = 0.08  # with this share of their cells in use, sparse terms multiply faster as dense ones


class Piece(NamedTuple):
    """Some columns of u = √weight · [φ(x), y − shift, 1], for a batch of rows."""

    places: Any  # a slice or indices
    terms: Any  # dense or sparse


class Gathering(NamedTuple):
    blocks: Sequence[Block]
    spans: Sequence[slice]
    batch_rows: int
    inputs: Inputs
    target: Floats
    weights: Floats | None

    def moments(self, parts: Ints, count: int) -> Moments:
        rows, size = len(self.target), sum(span.stop - span.start for span in self.spans)
        sizes = np.bincount(parts, minlength=count)
        by_part = np.argsort(parts.astype(np.min_scalar_type(count)), kind="stable")
        shift = float(self.target[:: rows // 64 + 1].mean()) if rows else 0.0
        # A single part keeps two cores busy, if its rows are worth a second matrix.
        halved = count == 1 and rows * size >= max(WORTHWHILE_CELLS, size**2)
        ends = [rows // 2, rows] if halved else sizes.cumsum().tolist()
        shares = [slice(start, end) for start, end in itertools.pairwise([0, *ends])]
        sums = np.zeros((len(shares), size + 2, size + 2))

        def add_share(at: int) -> None:
            for batch in self._batches(by_part[shares[at]]):
                _add_products(sums[at], self._pieces(batch, shift))

        if 0 < rows <= self.batch_rows and rows * size < WORTHWHILE_CELLS / 10:  # the calls would cost most
            whole = np.zeros((rows, size + 2))
            for places, terms in self._pieces(by_part, shift):
                whole[:, places] = dense(terms)
            for own, share in zip(sums, shares, strict=True):
                np.matmul(whole[share].T, whole[share], out=own)
        else:
            across_cores(add_share, range(len(shares)), rows * size)
            if halved:
                sums = np.add(sums[:1], sums[1:], out=sums[:1])
            for upper, lower in itertools.combinations([*self.spans, slice(size, None)], 2):
                sums[:, lower, upper] = sums[:, upper, lower].mT
        return Moments.from_sums(sizes.astype(float), sums, shift)

    def _batches(self, rows: Ints) -> list[Ints]:
        """Neighbours share a surface's nodes, so a batch of them leaves most of its terms at 0."""
        most = self.batch_rows
        if self.blocks and isinstance(surface := self.blocks[-1], Surface):
            most = min(most, _NEIGHBOURS)
            rows = rows[surface.grids.by_place(self.inputs.values, rows, most)]
        return [rows[start : start + most] for start in range(0, len(rows), most)]

    def _pieces(self, rows: Ints, shift: float) -> list[Piece]:
        inputs, tail = self.inputs.take(rows), np.ones((2, len(rows)))
        np.subtract(self.target.take(rows), shift, out=tail[0])
        blocks = zip(self.blocks, self.spans, strict=True)
        pieces = [_packed(span, block.expand(inputs)) for block, span in blocks]
        pieces.append(Piece(slice(-2, None), tail.T))
        if self.weights is None:
            return pieces
        roots = np.sqrt(self.weights.take(rows))[:, None]
        return [Piece(places, terms * roots) for places, terms in pieces]


def _packed(span: slice, terms: Terms) -> Piece:
    if isinstance(terms, np.ndarray):
        return Piece(span, terms)
    used = np.flatnonzero(np.bincount(terms.indices))
    if terms.nnz < _CROWDED * terms.shape[0] * len(used):
        return Piece(span, terms)
    if len(used) == terms.shape[1]:
        return Piece(span, terms.toarray())
    return Piece(span.start + used, terms[:, used].toarray())


def _add_products(sums: Floats, pieces: list[Piece]) -> None:
    """Add Σ uuᵀ to the blocks of `sums` on and above its diagonal."""
    for (down, first), (across, second) in itertools.combinations_with_replacement(pieces, 2):
        scattered = not (isinstance(down, slice) or isinstance(across, slice))
        sums[down[:, None] if scattered else down, across] += dense(first.T @ second)
