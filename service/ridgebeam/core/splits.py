"""Each row's part: one of the `count` development parts, or the test part, which is numbered `count`."""

from collections.abc import Sequence

import numpy as np

from ridgebeam.core.arrays import Floats, Hashes, Ints
from ridgebeam.core.hashing import mix


def first_of_equal(keys: Floats | Hashes) -> Ints | None:
    """For each row, the first row with its key; None if no key repeats. NaN equals nothing."""
    ordered = np.sort(keys)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True, equal_nan=False)
    return np.asarray(first[inverse])


def link_rows(rows: int, keys: Sequence[Floats | Hashes]) -> Ints:
    """Number the groups of rows that any of the keys join, from 0, in order of first appearance."""
    own = np.arange(rows)
    links = [first for key in keys if (first := first_of_equal(key)) is not None]
    if not links:
        return own
    leaders = links[0]
    if len(links) > 1:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        edges = np.tile(own, len(links)), np.concatenate(links)
        _, labels = connected_components(coo_array((np.ones(len(edges[0])), edges), (rows, rows)), False)
        leaders = np.unique(labels, return_index=True)[1][labels]
    numbers: Ints = np.cumsum(leaders == own) - 1
    return numbers[leaders]


def shuffled_parts(groups: Ints, count: int, test_share: float, seed: int) -> Ints:
    """Deal the groups out evenly and at random. Groups added later leave the earlier ones where they are.

    Each stretch of 1 / test_share groups gives one to the test part, and each run of `count` others gives one
    to every part, so that parts are balanced even where the rows are sorted.
    """
    total = int(groups.max(initial=0)) + 1
    draws = mix(np.arange(max(total // count, int(total * test_share)) + 2, dtype=np.uint64), seed)
    kept = np.ones(total, bool)
    if test_share:
        starts = (np.arange(len(draws) + 1) / test_share + 1e-9).clip(max=2.0**62).astype(np.intp)
        picks = starts[:-1] + (draws >> 32).astype(np.intp) % np.maximum(starts[1:] - starts[:-1], 1)
        kept[picks[picks < total]] = False
    turns = (draws[: total // count + 1] & 0xFFFFFFFF).astype(np.intp) % count
    dealt = turns[:, None] + np.arange(count)
    dealt[dealt >= count] -= count
    parts = np.full(total, count)
    parts[kept] = dealt.ravel()[: np.count_nonzero(kept)]
    return np.asarray(parts[groups])


def hashed_parts(keys: Hashes, count: int, test_share: float, seed: int) -> Ints:
    """A part from each row's key alone, so that neither batches nor partitions can change it."""
    draws = mix(keys, seed)
    return np.where((draws >> 32) < test_share * 2**32, count, (draws & 0xFFFFFFFF).astype(np.intp) % count)


def time_cuts(times: Floats, count: int, test_share: float) -> Floats:
    """When each part after the first begins. Parts are consecutive stretches of time, the test part last."""
    ordered = np.sort(times)
    development = len(times) - round(len(times) * test_share)
    starts = np.arange(1, count + 1) * development // count
    # Rows of one moment stay together: a cut among them moves to their nearer end.
    ends = np.append(ordered, np.inf)
    before, after = ordered.searchsorted(ends[starts]), ordered.searchsorted(ends[starts], side="right")
    return np.asarray(ends[np.where((starts - before <= after - starts) & (before > 0), before, after)])


def validation_rounds(weights: Floats, scheme: str) -> tuple[Floats, Ints]:
    """The parts that each round trains on, (R, count + 1) as 0 or 1, and the part that it scores, (R,).

    `weights` holds each part's total weight; an empty part is passed over.
    """
    filled = weights > 0
    filled[-1] = False
    scored = np.flatnonzero(filled)[1 if scheme == "time" else 0 :]
    parts = np.arange(len(weights))
    trained = parts < scored[:, None] if scheme == "time" else parts != scored[:, None]
    return (trained & filled).astype(float), scored
