import numpy as np
import pytest
from sklearn.linear_model import Ridge

from ridgebeam.core.iterative import conjugate_gradient, gradient_descent

solvers = pytest.mark.parametrize("solver", [conjugate_gradient, gradient_descent])


def problem(rows, terms):
    rng = np.random.default_rng(rows)
    design = rng.normal(size=(rows, terms)) * rng.uniform(0.5, 2, terms)
    target = design[:, 0] + rng.normal(size=rows)
    return design, target, (lambda v: design.T @ (design @ v), design.T @ target, target @ target)


@solvers
@pytest.mark.parametrize("shape", [(200, 30), (20, 80)])
def test_matches_scikit_learn(solver, shape):
    design, target, moments = problem(*shape)
    lambdas = np.array([1e12, 1e3, 10, 0.1, 0])
    path = solver(*moments, lambdas)
    assert path.converged.all()
    for strength, weights, history in zip(lambdas, path.weights.T, path.histories, strict=True):
        peer = Ridge(strength, fit_intercept=False, solver="svd").fit(design, target).coef_
        np.testing.assert_allclose(weights, peer, atol=1e-6 * np.abs(peer).max())
        objective = np.square(target - design @ peer).sum() + strength * peer @ peer
        assert history[-1] == pytest.approx(objective, abs=1e-9)
        assert history == sorted(history, reverse=True)
        assert len(history) <= 50


@solvers
def test_stopping_short_is_reported(solver):
    path = solver(*problem(200, 30)[2], np.array([1e15, 1.0]), max_iterations=3)
    assert path.converged.tolist() == [True, False]
    assert path.iterations[1] == 3


@solvers
def test_a_target_of_zeros(solver):
    path = solver(lambda v: v, np.zeros(3), 0.0, np.array([1.0, 0.0]))
    assert path.converged.all()
    assert not path.weights.any()


def test_conjugate_gradient_pays_for_one_lambda():
    multiply, cross, total = problem(200, 30)[2]
    widths = []
    conjugate_gradient(
        lambda v: widths.append(v.shape[1]) or multiply(v), cross, total, np.geomspace(1e3, 1, 50)
    )
    assert sum(widths) <= 40 + 50  # the iterations, then the final check of every λ
