"""Every other method beside its scikit-learn counterpart: the same candidates, folds and final refit."""

from functools import partial

import numpy as np
from sklearn.linear_model import (
    ElasticNetCV,
    HuberRegressor,
    LassoLarsCV,
    LinearRegression,
    QuantileRegressor,
    Ridge,
)
from sklearn.metrics import zero_one_loss
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, SplineTransformer

from benchmarks.race import FOLDS, lasso_alphas, problem, race, ridge_cv, scaled, search
from benchmarks.samples import LAMBDAS, rmse

FEW_LAMBDAS = np.geomspace(0.1, 1000, 5)


def run(quick):
    rows = 1500 if quick else 20_000

    def compare(name, data, peer, estimator, error=rmse, **options):
        basis = {} if options.keys() & {"basis", "degree", "terms", "method"} else {"basis": "linear"}
        options |= basis | {"test_size": 0}  # as the peers keep no test rows either
        return race(name, data, options, {peer: estimator}, error=error, quick=quick)

    for group in penalties, losses, solvers, validation, feature_maps, neighbours:
        yield from group(compare, rows)


def penalties(compare, rows):
    data = problem(rows, 20)
    yield compare("Least squares", data, "LinearRegression", search(LinearRegression()), penalty="none")
    alphas = lasso_alphas(*data[:2])
    # scikit-learn halves its squared norm, so its l1_ratio of 1/2 is our 2/3.
    elastic_net = {"penalty": "elastic_net", "l1_ratio": 2 / 3, "lambda_": 1.5 * rows * alphas}
    peer = scaled(ElasticNetCV(alphas=alphas, cv=FOLDS))
    yield compare("Elastic net path", data, "ElasticNetCV", peer, **elastic_net)
    bounds = np.geomspace(0.1, 50, 50)
    yield compare("Ridge by max_norm", data, "RidgeCV", ridge_cv(), max_norm=bounds)
    peer = scaled(LassoLarsCV(cv=FOLDS))
    yield compare("Lasso by max_norm", data, "LassoLarsCV", peer, penalty="lasso", max_norm=bounds)


def losses(compare, rows):
    peer = search(HuberRegressor(), alpha=FEW_LAMBDAS)
    yield compare(
        "Huber loss, 5 λ", problem(rows, 20), "HuberRegressor", peer, loss="huber", lambda_=FEW_LAMBDAS
    )
    data = problem(rows // 5, 10)  # the peer's linear program is too slow for more
    peer = search(QuantileRegressor(alpha=0, solver="highs-ipm"))
    yield compare("Absolute loss", data, "QuantileRegressor", peer, loss="absolute", penalty="none")
    lambdas = FEW_LAMBDAS[:3]
    peer = search(QuantileRegressor(quantile=0.9, solver="highs-ipm"), alpha=lambdas / len(data[1]))
    options = {"loss": "quantile", "quantile": 0.9, "penalty": "lasso", "lambda_": lambdas}
    yield compare("Quantile loss with lasso, 3 λ", data, "QuantileRegressor", peer, **options)


def solvers(compare, rows):
    for name, ours, theirs, columns in [
        ("Conjugate gradient", "cg", "sparse_cg", 200),
        ("Gradient descent", "gd", "sag", 20),
    ]:
        peer = search(Ridge(solver=theirs), alpha=FEW_LAMBDAS)
        options = {"solver": ours, "lambda_": FEW_LAMBDAS}
        yield compare(f"{name}, 5 λ", problem(rows, columns), f"Ridge with {theirs}", peer, **options)


def validation(compare, rows):
    data = problem(rows, 20)
    X = data[0]
    X[:, 0] = np.arange(rows) // 20  # x1, which has no bearing on y, becomes a day
    compare_ridge = partial(compare, lambda_=LAMBDAS)
    yield compare_ridge("Leave-one-out", data, "RidgeCV", ridge_cv(), cv="loo")
    for name, splitter, options in [
        ("One development split", ShuffleSplit(1, test_size=0.2, random_state=0), {"cv": "holdout"}),
        ("Folds by group", GroupKFold(5), {"group": "x1"}),
        ("Folds by time", TimeSeriesSplit(5), {"time": "x1"}),
    ]:
        splits = list(splitter.split(X, groups=X[:, 0] if "group" in options else None))
        peer = search(Ridge(), cv=splits, alpha=LAMBDAS)
        yield compare_ridge(name, data, f"GridSearchCV with {type(splitter).__name__}", peer, **options)


def feature_maps(compare, rows):
    data = problem(rows, 9, curved=True)
    compare_ridge = partial(compare, lambda_=LAMBDAS)
    peer = ridge_cv(PolynomialFeatures(3, include_bias=False))
    yield compare_ridge("Polynomial of degree 3", data, "PolynomialFeatures + RidgeCV", peer, degree=3)
    peer = ridge_cv(SplineTransformer(n_knots=8, knots="quantile", extrapolation="linear"))
    yield compare_ridge("Splines", data, "SplineTransformer + RidgeCV", peer, basis="spline")

    def expand(X):
        return np.column_stack([X, X[:, 1] * X[:, 2], X[:, 3] ** 2, np.log(np.abs(X[:, 4])), np.sin(X[:, 5])])

    terms = [f"x{index + 1}" for index in range(9)] + ["x2*x3", "x4^2", "ln(abs(x5))", "sin(x6)"]
    peer = make_pipeline(FunctionTransformer(expand), ridge_cv())
    yield compare_ridge("13 custom terms", data, "FunctionTransformer + RidgeCV", peer, terms=terms)


def neighbours(compare, rows):
    X, y, fresh_X, fresh_y = data = problem(rows, 6)
    ks = [1, 3, 9, 27]
    peer = search(KNeighborsRegressor(), n_neighbors=ks)
    yield compare("Nearest neighbours, 4 k", data, "KNeighborsRegressor", peer, method="knn", k=ks)
    labelled = X, np.where(y > 0, "high", "low"), fresh_X, np.where(fresh_y > 0, "high", "low")
    peer = search(KNeighborsClassifier(), n_neighbors=ks)
    options = {"method": "knn", "k": ks, "error": zero_one_loss}
    yield compare("The same on labels, 4 k", labelled, "KNeighborsClassifier", peer, **options)
