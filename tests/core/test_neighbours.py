from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsRegressor

from ridgebeam.core.neighbours import nearest, running_means, running_votes


@pytest.mark.parametrize("columns", [0, 1, 3, 12, 60])
@pytest.mark.parametrize("kind", ["smooth", "ties", "far from 0"])
@pytest.mark.parametrize(
    ("rows", "asked", "k"), [(4000, 110, 4), (700, 150, 9), (700, 3, 40), (6, 120, 6), (1, 120, 1)]
)
def test_matches_sorting_every_distance(columns, kind, rows, asked, k):
    points = np.random.default_rng(columns).normal(size=(rows + asked, columns))
    points = {"smooth": points, "ties": points.round(), "far from 0": points + 1e4}[kind]
    every = cdist(points[rows:], points[:rows])
    indices, distances = nearest(points[:rows], points[rows:], k)
    assert (indices == every.argsort(axis=1, kind="stable")[:, :k]).all()
    np.testing.assert_allclose(distances, np.sort(every)[:, :k])


@pytest.mark.parametrize("asked", [0, 1, 120])
def test_an_absurd_query_still_gets_neighbours(asked):
    training = np.random.default_rng(0).normal(size=(3000, 2))
    indices, distances = nearest(training, np.full((asked, 2), 1e300), 3)
    assert indices.shape == (asked, 3)
    assert np.isfinite(distances).all()


def test_running_means_match_scikit_learn():
    rng = np.random.default_rng(1)
    training, queries, target = rng.normal(size=(200, 4)), rng.normal(size=(30, 4)), rng.normal(size=200)
    indices, _ = nearest(training, queries, 10)
    for k in (1, 4, 10):
        expected = KNeighborsRegressor(k).fit(training, target).predict(queries)
        np.testing.assert_allclose(running_means(target[indices])[:, k - 1], expected)
    weights = rng.random(200)[indices]
    expected = np.average(target[indices], axis=1, weights=weights)
    np.testing.assert_allclose(running_means(target[indices], weights)[:, -1], expected)


def test_running_votes_match_counting():
    rng = np.random.default_rng(2)
    labels, weights = rng.integers(0, 4, (50, 9)) * 1000.0, rng.random((50, 9))
    for row, shares, winners in zip(labels, weights, running_votes(labels, weights), strict=True):
        tally = Counter()
        for label, share, winner in zip(row, shares, winners, strict=True):
            tally[label] += share
            assert winner == tally.most_common(1)[0][0]
    assert running_votes(np.array([[7.0, 2, 2, 7, 7]])).tolist() == [[7, 7, 2, 2, 7]]
