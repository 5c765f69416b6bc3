"""Ridge and lasso from arrays, over 50 values of λ: their time, and the memory that a fit adds."""

import os
from functools import cache, partial

from glum import GeneralizedLinearRegressorCV
from joblib.externals.loky import ProcessPoolExecutor
from sklearn.linear_model import LassoCV, Ridge

import ridgebeam
from benchmarks.measure import Result, seconds
from benchmarks.peers.celer_cv import CelerCV
from benchmarks.processes import MIB, memory, sampling_memory
from benchmarks.race import FOLDS, lasso_alphas, problem, race, ridge_cv, scaled, search
from benchmarks.samples import LAMBDAS, regression

RIDGE = {"basis": "linear", "cv": 5, "lambda_": LAMBDAS}


def run(quick):
    tiny, small, tall, wide = (500, 10), (20_000, 20), (200_000, 100), (20_000, 1000)
    if quick:
        small, tall, wide = (2000, 20), (5000, 40), (2000, 100)
    compare = partial(race, quick=quick)
    ridgebeam.fit(*regression(*tiny), **RIDGE)  # so that no time below includes an import
    # Once it has freed a block this large, glibc reuses memory, as in any process that has worked a while.
    # Until then each temporary array is mapped anew, which costs RidgeCV far more than it costs us.
    bytearray(31 * MIB)

    for shape, target in [(tiny, 2), (small, 20), (tall, 20), (wide, 20)]:
        yield compare("Ridge", problem(*shape), RIDGE, {"RidgeCV": ridge_cv()}, at_least=target)
    grid_search = {"GridSearchCV": search(Ridge(), alpha=LAMBDAS)}
    yield compare("Ridge", problem(*small), RIDGE, grid_search, at_least=300)

    X, y = regression(*tall)
    ours, floor = seconds(lambda: ridgebeam.fit(X, y, **RIDGE)), seconds(lambda: X.T @ X)
    yield Result(f"Ridge, {tall[0]:,} × {tall[1]}", ours, "s", "one bare XᵀX", floor, at_most=3)

    for shape, target in [(small, 2), (tall, 10)]:
        data = problem(*shape)
        alphas = lasso_alphas(*data[:2])
        options = RIDGE | {"penalty": "lasso", "lambda_": 2 * shape[0] * alphas}
        peers = {
            "LassoCV": scaled(LassoCV(alphas=alphas, cv=FOLDS)),
            "celer": scaled(CelerCV(alphas=alphas, cv=FOLDS, precompute=False)),
            "glum": scaled(GeneralizedLinearRegressorCV(l1_ratio=1, alphas=alphas, cv=FOLDS)),
        }
        yield compare("Lasso path", data, options, peers, at_least=target)

    for degree in 1, 3:
        yield extra_memory(50_000 if quick else 1_000_000, degree)


def extra_memory(rows, degree):
    """In a new process, where no memory that an earlier fit freed can be used again."""
    with ProcessPoolExecutor(1) as child:
        pid = child.submit(os.getpid).result()
        child.submit(_fit, rows, degree, first=1000).result()
        before = memory(pid)
        with sampling_memory(pid, every=0.002) as samples:
            size = child.submit(_fit, rows, degree, first=rows).result()
    name = f"Extra memory, {rows:,} × 9, degree {degree}"
    return Result(name, max(samples) - before, "MiB", "the arrays themselves", size, at_most=3)


_arrays = cache(regression)


def _fit(rows, degree, first):
    X, y = _arrays(rows, 9)
    ridgebeam.fit(X[:first], y[:first], degree=degree)
    return (X.nbytes + y.nbytes) / MIB
