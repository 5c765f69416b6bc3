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
    def of(cls, hashes: Hashes) -> Sketch:
        """From the ascending hashes (n,) of the training rows, repeats included."""
        differs = hashes[1:] != hashes[:-1]
        if differs.all():
            return cls(hashes[:SIZE].copy(), 0.0)
        edges = np.flatnonzero(np.concatenate([[True], differs, [True]]))[: SIZE + 1]
        counts = np.diff(edges)
        if len(counts) >= 20:  # a table pasted in twice says nothing about chance
            counts //= np.gcd.reduce(counts)
        # Good and Turing: a fresh row is new as often as a training row is the only one of its kind.
        return cls(hashes[edges[:-1]], float(counts[counts > 1].sum() / counts.sum()))

    def overlap(self, hashes: Hashes) -> int:
        """About how many of these rows (n,) were trained on; 0 if chance explains the matches."""
        sample = hashes[hashes <= self.smallest[-1]] if len(self.smallest) == SIZE else hashes
        return round(self._share_beyond_chance(among(sample, self.smallest)) * len(hashes))

    def posted_again(self, matched: Flags, same_table: bool) -> Flags:
        """Which of the rows that match a training row, in their table's order, do so by more than chance.

        `same_table` says that a table of just these rows was learned before.
        """
        if self.repeat_rate < ORDINARY_RATE or (same_table and len(matched) >= 10):
            return matched
        # Where identical rows are ordinary, a long run of matches is an old stretch all the same.
        runs = np.cumsum(~matched)
        lengths = np.bincount(runs, matched)[runs]
        again: Flags = matched & (len(matched) * self.repeat_rate**lengths < 1e-3)
        return matched if self._share_beyond_chance(matched[~again]) else again

    def _share_beyond_chance(self, matched: Flags) -> float:
        """Where no training row repeats, any match counts."""
        rate, known, rows = self.repeat_rate, len(self.smallest), len(matched)
        if not (matches := int(np.count_nonzero(matched))):
            return 0.0
        # The matches are binomial, and the rate is itself an estimate, from rows that repeat in pairs.
        pooled = (matches + rate * known) / (rows + known)
        variance = rows * pooled * (1 - pooled) * (1 + 2 * rows / known)
        excess = matches - rate * rows
        return excess / (1 - rate) / rows if excess > (4 * math.sqrt(variance) + 2 if rate else 0) else 0.0


def among(hashes: Hashes, ascending: Hashes) -> Flags:
    if not len(ascending):
        return np.zeros(len(hashes), bool)
    return np.asarray(ascending.take(ascending.searchsorted(hashes), mode="clip") == hashes)
