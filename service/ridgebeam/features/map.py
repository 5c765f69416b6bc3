"""φ(x): blocks of terms side by side."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.moments import Moments
from ridgebeam.core.threads import across_cores
from ridgebeam.features.block import Block, Inputs, Predictor, Terms
from ridgebeam.features.gathering import Gathering
from ridgebeam.features.levels import Levels
from ridgebeam.features.polynomial import Polynomial
from ridgebeam.tables.column import Column

_CHUNK_CELLS = 1 << 16  # φ(X) is built this much at a time, so that it stays in the processor's cache
_LEAST_CHUNK_ROWS = 2048  # fewer would starve the matrix products


class FeatureMap:
    """A polynomial, if there is one, is the last block: every lower degree is then a leading slice."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = [block for block in blocks if block.size]
        ends = list(itertools.accumulate((block.size for block in self.blocks), initial=0))
        self.spans = [slice(start, end) for start, end in itertools.pairwise(ends)]
        self.size = ends[-1]
        last = self.blocks[-1] if self.blocks else None
        self.polynomial = last if isinstance(last, Polynomial) else None

    def to_degree(self, degree: int | None) -> FeatureMap:
        if degree == 0:
            return FeatureMap([])
        if degree is None or self.polynomial is None or self.polynomial.degree == degree:
            return self
        return FeatureMap([*self.blocks[:-1], msgspec.structs.replace(self.polynomial, degree=degree)])

    def with_shares(self, means: Floats) -> FeatureMap:
        """The same map, with the average level taken from these means of its terms."""
        return FeatureMap(
            [
                msgspec.structs.replace(block, shares=means[span].copy())
                if isinstance(block, Levels)
                else block
                for block, span in zip(self.blocks, self.spans, strict=True)
            ]
        )

    @property
    def dense_size(self) -> int:
        return sum(block.size for block in self.blocks if not isinstance(block, Levels))

    @cached_property
    def chunk_rows(self) -> int:
        dense = self.dense_size + 1
        return min(max(_CHUNK_CELLS // dense, _LEAST_CHUNK_ROWS), max(64 * _CHUNK_CELLS // dense, 16))

    def chunks(self, rows: int) -> Iterator[slice]:
        return (slice(start, start + self.chunk_rows) for start in range(0, rows, self.chunk_rows))

    def expand(self, inputs: Inputs) -> Terms:
        """All the terms of these rows, (n, size): sparse if any block is."""
        pieces = [block.expand(inputs) for block in self.blocks] or [np.empty((len(inputs.values), 0))]
        if len(pieces) == 1:
            return pieces[0]
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            return np.hstack(pieces)  # type: ignore[arg-type]
        from scipy.sparse import csr_array, hstack

        return hstack([csr_array(piece) for piece in pieces], format="csr")

    def predictor(self, intercept: float, weights: Floats) -> Predictor:
        parts = [block.predictor(weights[span]) for block, span in zip(self.blocks, self.spans, strict=True)]
        most, start = self.chunk_rows, np.array(intercept)  # NumPy adds an array sooner than a scalar

        def predict(inputs: Inputs) -> Floats:
            rows = len(inputs.values)
            if rows > most:
                chunks = [inputs.take(chunk) for chunk in self.chunks(rows)]
                return np.concatenate(across_cores(predict, chunks, rows * self.size / 10))
            total = parts[0](inputs) + start if parts else np.full(rows, intercept)
            for part in parts[1:]:
                total += part(inputs)
            return total

        return predict

    def gather(
        self, inputs: Inputs, target: Floats, weights: Floats | None, parts: Ints, count: int
    ) -> Moments:
        """The moments of each of `count` parts."""
        gathering = Gathering(self.blocks, self.spans, self.chunk_rows, inputs, target, weights)
        return gathering.moments(parts, count)

    def owners(self) -> list[tuple[int, ...]]:
        return [owners for block in self.blocks for owners in block.owners()]

    def names(self, columns: Sequence[Column]) -> list[str] | None:
        names = [block.names(columns) for block in self.blocks]
        return None if None in names else [name for own in names for name in own or ()]
