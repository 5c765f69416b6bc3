"""Nearest neighbours on standardised inputs, with k chosen by validation."""

import msgspec
import numpy as np

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.hashing import mix
from ridgebeam.core.neighbours import nearest
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.errors import InvalidInput
from ridgebeam.features.map import FeatureMap, dense
from ridgebeam.modeling.figures import finite_list
from ridgebeam.modeling.fitted import Fitted
from ridgebeam.modeling.plain.recipe import plan_features
from ridgebeam.modeling.plain.solvers import MOST_CELLS
from ridgebeam.modeling.plain.view import raw_origin
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rules import Neighbours
from ridgebeam.modeling.sample import Sample
from ridgebeam.modeling.validation import Plan, describe_validation
from ridgebeam.schemas.options import FitOptions
from ridgebeam.settings import Limits

_KS = (50, 40, 30, 25, 20, 15, 12, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)
_MORE_KS = (300, 200, 140, 100, 70)  # tried where one of the largest of those wins
_TRAIN_ROWS_SCORED = 500
_EXACT_LOO_GROUPS = 300


def fit_knn(dataset: Dataset, given: Sample, options: FitOptions, limits: Limits) -> Fitted:
    dataset.require_held("method=knn")
    rows = given
    features, _ = plan_features(dataset.intake, rows, options.model_copy(update={"basis": "linear"}), limits)
    if len(rows.target) * features.size > MOST_CELLS // 4:
        detail = f"method=knn would store {len(rows.target):,} rows of {features.size:,} terms"
        raise InvalidInput("too_many_terms", f"{detail}; the limit is {MOST_CELLS // 4:,} cells.")
    assert dataset.groups is not None
    counted = np.arange(len(rows.target)) if rows.weights is None else np.flatnonzero(rows.weights)
    # Of rows equally near, the earlier stored wins: in a sorted file that would always be the cheapest.
    counted = counted[mix(counted.astype(np.uint64), options.seed).argsort()]
    rows, groups, splitter = rows.take(counted), dataset.groups[counted], dataset.intake.splitter
    fitter = _Fitter(features, rows, options, dataset.intake.roles.target.type == "category")
    plan = Plan.for_rows(splitter.scheme, rows, splitter.count + 1, options)
    development = np.flatnonzero(rows.folds < splitter.count)

    if plan.scheme == "loo":
        groups = np.unique(groups[development], return_inverse=True)[1]
        fewest = len(development) - int(np.bincount(groups).max())
    else:
        fewest = int((plan.members @ plan.sizes).min(initial=len(development)))
    ks = sorted(set(options.k or (k for k in _KS if k <= max(fewest, 1))), reverse=True)
    validation = None
    if len(ks) == 1 and fewest < ks[0] <= len(development):
        chosen = ks[0]  # nothing to choose, and too few rows in a fold to score it
    elif ks[0] > max(fewest, 1):
        raise InvalidInput(
            "too_few_rows",
            f"k={ks[0]} needs that many rows in every training set, and the smallest has {fewest}.",
        )
    elif not plan.scored:
        chosen = ks[0]
    else:
        scores = (
            fitter.leave_one_out(development, groups, ks)
            if plan.scheme == "loo"
            else fitter.by_parts(plan, ks)
        )
        means, errors = scores.mean_and_error()
        if not options.k and best(means) < 3 and (more := [k for k in _MORE_KS if k <= fewest]):
            return fit_knn(dataset, given, options.model_copy(update={"k": [*more, *ks]}), limits)
        winner = simplest_within(means, errors[best(means)]) if options.select == "1se" else best(means)
        figures = zip(ks, *map(finite_list, (means, errors, scores.train)), strict=True)
        curve = [
            {"k": k, "score": score, "se": error, "train_score": train} for k, score, error, train in figures
        ]
        chosen, validation = ks[winner], describe_validation(plan.scheme, scores, winner, curve)
    card = {"k": chosen, "cv": validation}
    return Fitted(
        fitter.rule(development, chosen), fitter.rule(np.arange(len(rows.target)), chosen), card, []
    )


class _Fitter:
    def __init__(self, features: FeatureMap, rows: Sample, options: FitOptions, votes: bool) -> None:
        self.features, self.rows, self.options, self.votes = features, rows, options, votes
        self.terms = dense(features.expand(rows.inputs))
        self.weights = np.ones(len(rows.target)) if rows.weights is None else rows.weights

    def rule(self, members: Ints, k: int) -> Neighbours:
        """Numbers are standardised. Two levels of a category are one unit apart."""
        terms, features = self.terms[members], self.features
        means, gains = terms.mean(axis=0), np.full(features.size, np.sqrt(0.5))
        if features.polynomial:
            span, spread = features.spans[-1], terms[:, features.spans[-1]].std(axis=0)
            gains[span] = (
                1 / np.where(spread > 1e-12, spread, np.inf)
                if self.options.standardize
                else raw_origin(features)[1][span]
            )
        weights = None if self.rows.weights is None else self.rows.weights[members]
        blocks = features.with_shares(means).blocks
        return Neighbours(
            blocks, means, gains, (terms - means) * gains, self.rows.target[members], weights, k, self.votes
        )

    def losses(self, rule: Neighbours, found: Ints, scored: Ints, ks: list[int]) -> Floats:
        predicted, truth = rule.predict_each_k(found)[:, np.array(ks) - 1], self.rows.target[scored, None]
        return np.asarray(predicted != truth if self.votes else (predicted - truth) ** 2, float)

    def search(self, rule: Neighbours, scored: Ints) -> Ints:
        return nearest(rule.points, (self.terms[scored] - rule.means) * rule.gains, rule.k)[0]

    def mean_loss(self, rule: Neighbours, scored: Ints, ks: list[int]) -> Floats:
        return np.average(self.losses(rule, self.search(rule, scored), scored, ks), 0, self.weights[scored])

    def train_loss(self, rule: Neighbours, members: Ints, ks: list[int]) -> Floats:
        return self.mean_loss(rule, members[:: len(members) // _TRAIN_ROWS_SCORED + 1], ks)

    def by_parts(self, plan: Plan, ks: list[int]) -> Scores:
        folds, train = [], []
        for members, part in zip(plan.members, plan.scored, strict=True):
            rule = self.rule(trained := np.flatnonzero(members[self.rows.folds]), ks[0])
            folds.append(self.mean_loss(rule, np.flatnonzero(self.rows.folds == part), ks))
            train.append(self.train_loss(rule, trained, ks))
        return Scores(np.array(folds), np.mean(train, axis=0))

    def leave_one_out(self, members: Ints, groups: Ints, ks: list[int]) -> Scores:
        """With many groups, one search with one scaling serves all: each row passes over its own group."""
        rule, shares = self.rule(members, ks[0]), np.bincount(groups, self.weights[members]).astype(float)
        if len(shares) <= _EXACT_LOO_GROUPS:
            rounds = (
                (self.rule(members[groups != own], ks[0]), members[groups == own])
                for own in range(len(shares))
            )
            folds = np.array([self.mean_loss(*own, ks) for own in rounds])
        else:
            found = self.search(
                msgspec.structs.replace(rule, k=ks[0] + int(np.bincount(groups).max())), members
            )
            others = np.argsort(groups[found] == groups[:, None], axis=1, kind="stable")[:, : ks[0]]
            losses = (
                self.losses(rule, np.take_along_axis(found, others, 1), members, ks)
                * self.weights[members, None]
            )
            folds = np.array([np.bincount(groups, own) for own in losses.T]).T / shares[:, None]
        return Scores(folds, self.train_loss(rule, members, ks), shares)
