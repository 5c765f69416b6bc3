"""Choosing among candidates from their validation scores."""

from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats


class Scores(NamedTuple):
    """Of L candidates, simplest first."""

    folds: Floats  # (R, L): each round's mean loss on the rows that it left out
    train: Floats  # (L,): the mean loss on the rows trained on, averaged over rounds
    shares: Floats | None = None  # (R,): the rounds' weights, where they do not count alike

    def mean_and_error(self) -> tuple[Floats, Floats]:
        rounds = len(self.folds)
        shares = np.full(rounds, 1 / rounds) if self.shares is None else self.shares / self.shares.sum()
        mean = shares @ self.folds
        spread = shares**2 @ (self.folds - mean) ** 2
        return mean, np.sqrt(spread * (rounds / (rounds - 1) if rounds > 1 else np.nan))

    def followed_by(self, other: Scores) -> Scores:
        return Scores(np.hstack([self.folds, other.folds]), np.append(self.train, other.train), self.shares)


def best(scores: Floats) -> int:
    """The lowest score; the first of equals. A score that is not finite never wins."""
    return int(np.where(np.isfinite(scores), scores, np.inf).argmin())


def simplest_within(scores: Floats, margin: float) -> int:
    """The first candidate that scores within `margin` of the best."""
    winner = best(scores)
    return min(winner, int((scores <= scores[winner] + margin).argmax())) if margin > 0 else winner
