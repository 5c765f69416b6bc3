"""Time `ridgebeam.fit`, card and all, beside estimators that do the same job."""

import warnings
from functools import partial

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ridgebeam
from benchmarks.measure import Result, check_alike, timed
from benchmarks.samples import LAMBDAS, regression, rmse

FOLDS = KFold(5, shuffle=True, random_state=0)
FRESH_ROWS = 2000


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def ridge_cv(*features):
    """RidgeCV in its default and fastest form: one decomposition, scored by leave-one-out."""
    return scaled(*features, *[StandardScaler()] * bool(features), RidgeCV(LAMBDAS))


def search(estimator, cv=FOLDS, **grid):
    """Scaled once, outside the folds, which saves the peer time."""
    return scaled(GridSearchCV(estimator, grid, cv=cv))


def lasso_alphas(X, y):
    """scikit-learn's own grid: 50 values down from the least that gives all zeros."""
    top = np.abs((y - y.mean()) @ X / X.std(axis=0)).max() / len(y)
    return np.geomspace(top, top / 1000, 50)


def problem(rows, columns, curved=False):
    """X and y to train on, then fresh X and y to check the models on."""
    return *regression(rows, columns, curved=curved), *regression(FRESH_ROWS, columns, 1, curved)


def race(name, data, options, peers, *, at_least=1, error=rmse, quick=False):
    """Our fit against the fastest of `peers`, a mapping from names to estimators."""
    X, y, fresh_X, fresh_y = data
    name, budget, times = f"{name}, {len(X):,} × {X.shape[1]:,}", 0 if quick else 3, {}
    ours, model = timed(lambda: ridgebeam.fit(X, y, **options), budget)
    our_error = error(model.predict(fresh_X), fresh_y)
    for peer, estimator in peers.items():
        with warnings.catch_warnings(action="ignore"):
            times[peer], _ = timed(partial(estimator.fit, X, y), budget)
        check_alike(f"{name}, {peer}", our_error, error(estimator.predict(fresh_X), fresh_y))
    fastest = min(times, key=times.get)
    label = fastest if len(peers) == 1 else f"{fastest}, the fastest of {', '.join(peers)}"
    return Result(name, ours, "s", label, times[fastest], at_least)
