"""Tells whether scored rows were trained on, from a bounded sample of the training rows' hashes."""

import math

import msgspec
import numpy as np

from ridgebeam.core.arrays import Flags, Hashes

SIZE = 65_536
ORDINARY_RATE = 0.05  # of rows that have a twin


class Sketch(msgspec.Struct, frozen=True):
    smallest: Hashes  # (at most SIZE,): distinct and ascending, so a uniform sample of distinct rows
    repeat_rate: float  # the chance that a fresh row equals some training row

    @classmethod
    def of(cls, hashes: Hashes, most: int | None = SIZE) -> "Sketch":
        """From the ascending hashes (n,) of all training rows, repeats included."""
        differs = hashes[1:] != hashes[:-1]
        if differs.all():
            return cls(hashes if most is None else hashes[:most].copy(), 0.0)
        edges = np.flatnonzero(np.concatenate([[True], differs, [True]]))[: most and most + 1]
        counts = np.diff(edges)
        if len(counts) >= 20:  # a table pasted in twice says nothing about chance
            counts //= np.gcd.reduce(counts)
        # Good and Turing: a fresh row is new as often as a training row is the only one of its kind.
        return cls(hashes[edges[:-1]], float(counts[counts > 1].sum() / counts.sum()))

    def overlap(self, hashes: Hashes) -> int:
        """About how many of these rows (n,) were trained on; 0 if chance explains the matches.

        Where no training row repeats, any match counts.
        """
        known, rate = self.smallest, self.repeat_rate
        sample = hashes[hashes <= known[-1]] if len(known) == SIZE else hashes
        if not (len(sample) and len(known)):
            return 0
        matches = np.count_nonzero(among(sample, known))
        excess = matches - rate * len(sample)
        # The matches are binomial, and the rate is itself an estimate, from rows that repeat in pairs.
        pooled = (matches + rate * len(known)) / (len(sample) + len(known))
        variance = len(sample) * pooled * (1 - pooled) * (1 + 2 * len(sample) / len(known))
        if excess <= (4 * math.sqrt(variance) + 2 if rate else 0):
            return 0
        return round(float(excess) / (1 - rate) * len(hashes) / len(sample))


def among(hashes: Hashes, ascending: Hashes) -> Flags:
    return np.asarray(ascending.take(ascending.searchsorted(hashes), mode="clip") == hashes)


def posted_again(known: Hashes, hashes: Hashes, same_table: bool) -> Flags:
    """Which rows, in their table's order, are among the `known` ones (ascending) by more than chance.

    `same_table` says that a table of just these rows was learned before.
    """
    sketch, matched = Sketch.of(known, most=None), among(hashes, known)
    if sketch.repeat_rate < ORDINARY_RATE or (same_table and len(hashes) >= 10):
        return matched
    # Where identical rows are ordinary, a long run of matches is an old stretch all the same.
    runs = np.cumsum(~matched)
    lengths = np.bincount(runs, matched)[runs]
    again: Flags = matched & (len(hashes) * sketch.repeat_rate**lengths < 1e-3)
    return matched if sketch.overlap(hashes[~again]) else again
