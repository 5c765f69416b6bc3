"""Which parts of the split train and which score, for every method, and how that went."""

from typing import Any, NamedTuple

import numpy as np

from ridgebeam.core.arrays import Floats
from ridgebeam.core.selection import Scores
from ridgebeam.core.splits import validation_rounds
from ridgebeam.modeling.figures import finite_list
from ridgebeam.modeling.sample import Sample
from ridgebeam.schemas.options import FitOptions


class Plan(NamedTuple):
    scheme: str
    sizes: Floats  # (parts,): the number of rows in each, the test part last
    members: Floats  # (R, parts): 1 where a round trains on a part; no rounds where the rows are too few
    scored: list[int]  # the part that each round scores

    @classmethod
    def of(cls, scheme: str, sizes: Floats, weights: Floats, options: FitOptions) -> Plan:
        members, scored = validation_rounds(weights, scheme)
        kept = slice(-1, None) if scheme == "holdout" else slice(None)
        fewest_parts = 3 if scheme == "folds" and "cv" not in options.model_fields_set else 2
        if np.count_nonzero(weights[:-1]) < fewest_parts:
            kept = slice(0)
        return cls(scheme, sizes, members[kept], scored[kept].tolist())

    @classmethod
    def for_rows(cls, scheme: str, rows: Sample, parts: int, options: FitOptions) -> Plan:
        sizes = np.bincount(rows.folds, minlength=parts).astype(float)
        weights = np.bincount(rows.folds, rows.weights, parts).astype(float)
        return cls.of(scheme, sizes, weights, options)

    @property
    def development(self) -> Floats:
        members = np.ones(len(self.sizes))
        members[-1] = 0
        return members


def describe_validation(
    scheme: str, scores: Scores, winner: int, curve: list[dict[str, Any]]
) -> dict[str, Any]:
    """The card's `cv`."""
    card = {"folds": len(scores.folds), "scheme": scheme, "curve": curve, "chosen": winner}
    return card | {"fold_scores": None if scheme == "loo" else finite_list(scores.folds[:, winner])}
