"""64-bit row hashes that are the same on every platform. Stored models rely on them never changing."""

from functools import lru_cache

import numpy as np

from ridgebeam.core.arrays import Floats, Hashes
from ridgebeam.core.threads import across_cores

BLOCK_CELLS = 49_152  # stays in the processor's cache
GOLDEN = 0x9E3779B97F4A7C15


def hash_rows(values: Floats, target: Floats | None = None) -> Hashes:
    """A hash (n,) of each row of values (n, p) and target (n,).

    It is a mixed sum of each cell's bits times its column's key. 0.0 and −0.0 are alike; NaNs are alike
    where their bits are, as those of `np.nan` always are.
    """
    rows, columns = values.shape
    keys = _keys(columns + 1)
    sums = np.zeros(rows, np.uint64) if target is None else _bits(target) * keys[0]
    step = max(BLOCK_CELLS // max(columns, 1), 1)

    def add_stretch(first: int) -> None:
        for start in range(first, min(first + 16 * step, rows), step):
            sums[start : start + step] += np.einsum("ij,j->i", _bits(values[start : start + step]), keys[1:])

    across_cores(add_stretch, range(0, rows, 16 * step), values.size)
    return mix(sums, 0)


def mix(values: Hashes, seed: int) -> Hashes:
    """A one-to-one scrambling (SplitMix64's), unrelated from one seed to the next."""
    mixed = values + np.uint64((seed + 1) * GOLDEN % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> shift
        mixed *= factor
    mixed ^= mixed >> 31
    return mixed


def _bits(values: Floats) -> Hashes:
    """Round numbers differ only in their high bits, which a product would push out: fold those down."""
    bits = (values + 0.0).view(np.uint64)
    bits ^= bits >> 32
    bits ^= bits >> 20
    return bits


@lru_cache(maxsize=16)
def _keys(count: int) -> Hashes:
    return mix(np.arange(count, dtype=np.uint64), 1) | np.uint64(1)
