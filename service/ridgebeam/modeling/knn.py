"""Nearest neighbours on standardised inputs, with k chosen by validation."""

from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.core.hashing import mix
from ridgebeam.core.neighbours import nearest
from ridgebeam.core.selection import Scores, best, simplest_within
from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import dense
from ridgebeam.features.map import FeatureMap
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


def fit_knn(dataset: Dataset, rows: Sample, options: FitOptions, limits: Limits) -> Fitted:
    dataset.require_held("method=knn")
    assert dataset.groups is not None
    features, _ = plan_features(dataset.intake, rows, options.model_copy(update={"basis": "linear"}), limits)
    if len(rows.target) * features.size > MOST_CELLS // 4:
        detail = f"method=knn would store {len(rows.target):,} rows of {features.size:,} terms"
        raise InvalidInput("too_many_terms", f"{detail}; the limit is {MOST_CELLS // 4:,} cells.")
    counted = np.arange(len(rows.target)) if rows.weights is None else np.flatnonzero(rows.weights)
    # Of rows equally near, the earlier stored wins: in a sorted file that would always be the cheapest.
    counted = counted[mix(counted.astype(np.uint64), options.seed).argsort()]
    rows, splitter = rows.take(counted), dataset.intake.splitter
    fitter = _Fitter(features, rows, options, dataset.intake.roles.target.type == "category")
    plan = Plan.for_rows(splitter.scheme, rows, splitter.count + 1, options)
    development = np.flatnonzero(rows.folds < splitter.count)
    k, validation = _choose_k(fitter, plan, development, dataset.groups[counted[development]])
    trial, final = fitter.rule(development, k), fitter.rule(np.arange(len(rows.target)), k)
    return Fitted(trial, final, {"k": k, "cv": validation}, [])


def _choose_k(fitter: _Fitter, plan: Plan, members: Ints, groups: Ints) -> tuple[int, Any]:
    """k, and the card's `cv`. `members` are the development rows."""
    options = fitter.options
    if plan.scheme == "loo":
        groups = np.unique(groups, return_inverse=True)[1]
        fewest = len(members) - int(np.bincount(groups).max())
        score = partial(fitter.leave_one_out, members, groups)
    else:
        fewest = int((plan.members @ plan.sizes).min(initial=len(members)))
        score = partial(fitter.by_parts, plan)
    ks = sorted(set(options.k or (k for k in _KS if k <= max(fewest, 1))), reverse=True)
    if len(ks) == 1 and fewest < ks[0] <= len(members):
        return ks[0], None  # nothing to choose, and too few rows in a fold to score it
    if ks[0] > max(fewest, 1):
        detail = f"k={ks[0]} needs that many rows in every training set, and the smallest has {fewest}."
        raise InvalidInput("too_few_rows", detail)
    if not plan.scored:
        return ks[0], None

    scores = score(ks)
    if not options.k and best(scores.mean_and_error()[0]) < 3 and fewest >= _MORE_KS[-1]:
        ks = [*(k for k in _MORE_KS if k <= fewest), *ks]
        scores = score(ks)
    means, errors = scores.mean_and_error()
    winner = simplest_within(means, errors[best(means)]) if options.select == "1se" else best(means)
    figures = zip(ks, *map(finite_list, (means, errors, scores.train)), strict=True)
    curve = [dict(zip(("k", "score", "se", "train_score"), own, strict=True)) for own in figures]
    return ks[winner], describe_validation(plan.scheme, scores, winner, curve)


class _Fitter:
    def __init__(self, features: FeatureMap, rows: Sample, options: FitOptions, votes: bool) -> None:
        self.features, self.rows, self.options, self.votes = features, rows, options, votes
        self.terms = dense(features.expand(rows.inputs))
        self.weights = np.ones(len(rows.target)) if rows.weights is None else rows.weights

    def rule(self, members: Ints, k: int) -> Neighbours:
        """Numbers are standardised. Two levels of a category are one unit apart."""
        points, features = self.terms[members], self.features
        means, gains = points.mean(axis=0), np.full(features.size, np.sqrt(0.5))
        if features.polynomial:
            span = features.spans[-1]
            if self.options.standardize:
                spread = points[:, span].std(axis=0)
                gains[span] = 1 / np.where(spread > 1e-12, spread, np.inf)
            else:
                gains[span] = raw_origin(features)[1][span]
        points -= means
        points *= gains
        weights = None if self.rows.weights is None else self.rows.weights[members]
        blocks = features.with_shares(means).blocks
        return Neighbours(blocks, means, gains, points, self.rows.target[members], weights, k, self.votes)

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
            rules = (self.rule(members[groups != own], ks[0]) for own in range(len(shares)))
            folds = np.array([self.mean_loss(own, members[groups == at], ks) for at, own in enumerate(rules)])
        else:
            found = self.search(replace(rule, k=ks[0] + int(np.bincount(groups).max())), members)
            others = np.argsort(groups[found] == groups[:, None], axis=1, kind="stable")[:, : ks[0]]
            losses = self.losses(rule, np.take_along_axis(found, others, 1), members, ks)
            losses *= self.weights[members, None]
            folds = np.array([np.bincount(groups, own) for own in losses.T]).T / shares[:, None]
        return Scores(folds, self.train_loss(rule, members, ks), shares)
