"""Exact nearest neighbours by Euclidean distance, and the predictions of every k from one search."""

from typing import Any

import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.hashing import hash_rows

BLOCK_CELLS = 1 << 20
TREE_COLUMNS = 15  # with more, a tree visits most rows anyway
TREE_QUERIES = 100  # with fewer, building it costs more than it saves
FAR = 1e15  # a coordinate beyond this is as far from one row as from any other


def nearest(training: Floats, queries: Floats, k: int) -> tuple[Ints, Floats]:
    """Indices and distances (m, k) among training (n, p) for queries (m, p), nearest first, with k ≤ n.

    Of rows equally far, the earlier comes first, whatever else is asked in the same call.
    """
    queries = queries.clip(-FAR, FAR)
    if len(queries) < TREE_QUERIES:
        return _scan(training, queries, k)
    # Only the first k copies of a row can be chosen, and the rest would make long ties.
    hashes = hash_rows(training)
    order = hashes.argsort(kind="stable")
    kept = np.sort(np.append(order[:k], order[k:][hashes[order[k:]] != hashes[order[:-k]]]))
    search = _search_tree if _suits_tree(training, k) else _scan
    indices, distances = search(training if len(kept) == len(training) else training[kept], queries, k)
    return kept[indices], distances


def running_means(targets: Floats, weights: Floats | None = None) -> Floats:
    """Column j is the mean of the first j + 1 neighbours' targets. All are (m, k); weights are positive."""
    weights = np.ones((1, targets.shape[1])) if weights is None else weights
    means: Floats = (targets * weights).cumsum(axis=1) / weights.cumsum(axis=1)
    return means


def running_votes(labels: Floats, weights: Floats | None = None) -> Floats:
    """The same for the majority of label codes. In a tie, the label that got there first keeps the lead."""
    rows = np.arange(len(labels))
    order = labels.argsort(axis=1)
    ordered = np.take_along_axis(labels, order, axis=1)
    slots = np.zeros_like(order)  # labels renumbered within each row, so that tallies need only k columns
    np.put_along_axis(slots, order[:, 1:], (ordered[:, 1:] != ordered[:, :-1]).cumsum(axis=1), axis=1)
    tallies, lead, winners = np.zeros(labels.shape), np.zeros(len(labels)), labels.copy()
    for j in range(labels.shape[1]):
        tallies[rows, slots[:, j]] += 1 if weights is None else weights[:, j]
        tally = tallies[rows, slots[:, j]]
        winners[:, j] = np.where(tally > lead, labels[:, j], winners[:, max(j - 1, 0)])
        lead = np.maximum(lead, tally)
    return winners


def _suits_tree(training: Floats, k: int) -> bool:
    """A tree's cost doubles with each dimension that the rows really fill: correlated columns fill fewer."""
    if not 0 < training.shape[1] <= TREE_COLUMNS:
        return False
    sample = training[:: len(training) // 1000 + 1]
    sample = sample - sample.mean(axis=0)
    products = sample.T @ sample
    dimensions = products.trace() ** 2 / (np.vdot(products, products) or 1.0)
    return bool(25 * (k + 10) * 2**dimensions < len(training))


def _search_tree(training: Floats, queries: Floats, k: int) -> tuple[Ints, Floats]:
    from scipy.spatial import KDTree

    tree = KDTree(training, leafsize=24, balanced_tree=False, compact_nodes=False)
    indices, distances = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
    pending, count = np.arange(len(queries)), k + 1
    while len(pending):  # ask for more until the last one found is clear of a tie with the k-th
        count, unsure = min(count, len(training)), []
        for rows in np.array_split(pending, len(pending) * count // BLOCK_CELLS + 1):
            answer: Any = tree.query(queries[rows], count)
            reach, found = (part.reshape(-1, count) for part in answer)
            indices[rows], distances[rows] = found[:, :k], reach[:, :k]
            ties = reach[:, 1:] <= reach[:, :-1] * (1 + 1e-12)
            unfinished = (reach[:, -1] <= reach[:, k - 1] * (1 + 1e-12)) & (count < len(training))
            tied = ties.any(axis=1) & ~unfinished
            owners = np.arange(np.count_nonzero(tied)).repeat(count)
            again, candidates = rows[tied], np.sort(found[tied]).ravel()
            indices[again], distances[again] = _closest(training, queries[again], owners, candidates, k)
            unsure.append(rows[unfinished])
        pending, count = np.concatenate(unsure), count * 3
    return indices, distances


def _scan(training: Floats, queries: Floats, k: int) -> tuple[Ints, Floats]:
    """A float32 matrix product, with a bound on its error, rules out all but a few more than k rows."""
    rows, columns = training.shape
    error = (columns + 4) * 2.0**-23
    groups = min(rows, max(8 * k, 256))
    known = np.zeros((-(-rows // groups) * groups, columns + 1), np.float32)
    known[:rows, :-1] = training
    known[:rows, -1] = np.einsum("ij,ij->i", training, training) * (1 - error)
    known[rows:, -1] = np.finfo(np.float32).max
    indices, distances = np.empty((len(queries), k), np.intp), np.empty((len(queries), k))
    step = max(BLOCK_CELLS // rows, min(32, 16 * BLOCK_CELLS // rows), 1)
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        asked = np.ones((len(block), columns + 1), np.float32)
        asked[:, :-1] = -2 * block
        scores = asked @ known.T  # squared distance, less the query's own squared length
        # k groups each have a row within the k-th smallest of the groups' minima.
        bound = np.partition(scores.reshape(len(block), -1, groups).min(axis=1), k - 1)[:, k - 1]
        bound += error * (12 * np.einsum("ij,ij->i", block, block) + 6 * np.abs(bound)) + 1e-30
        owners, found = np.divmod(np.flatnonzero(scores <= bound[:, None]), len(known))
        place = slice(start, start + step)
        indices[place], distances[place] = _closest(training, block, owners, found, k)
    return indices, distances


def _closest(training: Floats, queries: Floats, owners: Ints, found: Ints, k: int) -> tuple[Ints, Floats]:
    """Each query's best k among the pairs (owners, found), which are in ascending order."""
    squares = np.empty(len(found))
    step = BLOCK_CELLS // (8 * training.shape[1] + 1) + 1
    for start in range(0, len(found), step):
        pairs = slice(start, start + step)
        offsets = training.take(found[pairs], axis=0) - queries.take(owners[pairs], axis=0)
        squares[pairs] = np.einsum("ij,ij->i", offsets, offsets)
    firsts = owners.searchsorted(np.arange(len(queries)))
    places = np.arange(len(found)) - firsts[owners]
    table = np.full((len(queries), places.max(initial=k - 1) + 1), np.inf)
    table[owners, places] = squares
    best = firsts[:, None] + table.argsort(axis=1, kind="stable")[:, :k]
    return found[best], np.sqrt(squares[best])
