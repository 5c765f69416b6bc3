"""What every iterative solver returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Ints

HISTORY_POINTS = 50


class Path(NamedTuple):
    """A solution for each of L values of λ."""

    weights: Floats  # (p, L)
    intercepts: Floats  # (L,): 0 where the solver fits none
    iterations: Ints  # (L,)
    optimality: Floats  # (L,): the solver's own relative measure, 0 at the optimum
    converged: Flags  # (L,)
    histories: list[list[float]]  # for each λ, the objective as the iterations went, thinned

    @classmethod
    def of(
        cls,
        weights: Floats,
        objectives: Sequence[list[float]],
        optimality: Floats,
        tolerance: float,
        intercepts: Floats | None = None,
    ) -> Path:
        """`objectives` holds, for each λ, the objective after every iteration."""
        return cls(
            weights,
            np.zeros(len(objectives)) if intercepts is None else intercepts,
            np.array([len(history) for history in objectives]),
            optimality,
            optimality <= tolerance,
            [_thinned(history) for history in objectives],
        )


def _thinned(history: list[float]) -> list[float]:
    if len(history) <= HISTORY_POINTS:
        return history
    return [history[step] for step in np.linspace(0, len(history) - 1, HISTORY_POINTS).astype(int)]
