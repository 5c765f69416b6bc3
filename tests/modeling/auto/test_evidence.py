import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

from ridgebeam.core.moments import Moments
from ridgebeam.features.map import FeatureMap
from ridgebeam.modeling.auto.evidence import ridge, ridge_multiples, tune
from ridgebeam.modeling.auto.penalty import Penalty, prior_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 30))
Y = 5 + X[:, :10] @ RNG.normal(size=10) + RNG.normal(size=120)
MOMENTS = Moments.of(np.column_stack([X, Y]))
PENALTY = Penalty.of([{"lines": 1}] * 10 + [{"pairs": 1}] * 20)


def test_a_lambda_for_each_term_is_ridge_on_rescaled_terms():
    lambdas = np.geomspace(0.1, 1000, 30)
    ours, theirs = ridge(FeatureMap([]), MOMENTS, lambdas), Ridge(1).fit(X / np.sqrt(lambdas), Y)
    np.testing.assert_allclose(ours.weights, theirs.coef_ / np.sqrt(lambdas), atol=1e-10)
    np.testing.assert_allclose(ours.intercept, theirs.intercept_)


def test_tuning_finds_the_most_probable_lambdas():
    terms, target = X - X.mean(axis=0), Y - Y.mean()
    centres, spreads = np.array([prior_of(name) for name in PENALTY.names]).T

    def improbability(effects):
        variances = np.exp(effects[0] + effects[1:].repeat([10, 20]))
        covariance = np.eye(120) + terms * variances @ terms.T
        misfit = 120 * np.log(target @ np.linalg.solve(covariance, target))
        return misfit + np.linalg.slogdet(covariance)[1] + np.sum(((effects - centres) / spreads) ** 2)

    tuned = tune(MOMENTS, PENALTY, 60)
    np.testing.assert_allclose(tuned.effects, minimize(improbability, centres).x, atol=1e-3)
    assert tuned.by_kind()["pairs"] > 50 * tuned.by_kind()["lines"]


def test_one_factorisation_serves_several_multipliers():
    lambdas, multipliers = np.geomspace(0.1, 1000, 30), np.array([4, 1, 0.25])
    for multiplier, weights in zip(
        multipliers, ridge_multiples(MOMENTS, lambdas, multipliers)[1].T, strict=True
    ):
        np.testing.assert_allclose(
            weights, ridge(FeatureMap([]), MOMENTS, multiplier * lambdas).weights, atol=0.01
        )
