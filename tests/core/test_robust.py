import numpy as np
import pytest
from scipy.optimize import linprog, lsq_linear
from sklearn.linear_model import HuberRegressor
from statsmodels.robust.scale import mad

from ridgebeam.core.losses import default_delta, row_losses
from ridgebeam.core.robust import robust_path

LOSSES = [("absolute", 0.0), ("quantile", 0.85), ("huber", 1.0)]


def problem(seed, rows=120, terms=6):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(rows, terms)) + rng.normal(size=(rows, 1)) + 2
    target = design[:, :3] @ [3, -2, 1] + 5 + rng.standard_t(2, rows)
    return design, target, rng.uniform(0.2, 2, rows)


def solve(design, target, weights, loss, parameter, lambdas, l1_ratio=0.0, free=True):
    path = robust_path(design, target, weights, loss, parameter, np.array(lambdas, float), l1_ratio, free)
    assert path.converged.all(), path.optimality
    return path


def linear_program(design, target, weights, below, above, strength, free):
    """Through the dual, whose multipliers are the weights and the intercept."""
    terms = design.shape[1]
    result = linprog(
        -target,
        A_ub=np.vstack([design.T, -design.T]),
        b_ub=np.full(2 * terms, strength),
        A_eq=np.full((1, len(target)), float(free)),
        b_eq=[0],
        bounds=np.outer(weights, [below, above]),
    )
    multipliers = result.ineqlin.marginals
    return multipliers[terms:] - multipliers[:terms], -result.eqlin.marginals[0], -result.fun


@pytest.mark.parametrize("free", [True, False])
@pytest.mark.parametrize("shape", [(120, 6), (25, 40), (3000, 4)])
@pytest.mark.parametrize(("loss", "slopes"), [("absolute", (-1, 1)), ("quantile", (-0.1, 0.9))])
def test_matches_a_linear_program(loss, slopes, shape, free):
    design, target, weights = problem(1, *shape)
    lambdas = [1e5, 30, 20, 2] + [0] * (shape[0] > shape[1])
    path = solve(design, target, weights, loss, 0.9, lambdas, 1.0, free)
    for index, strength in enumerate(lambdas):
        expected, intercept, least = linear_program(design, target, weights, *slopes, strength, free)
        np.testing.assert_allclose(path.weights[:, index], expected, atol=1e-7)
        assert ((path.weights[:, index] == 0) == (expected == 0)).all()
        assert path.intercepts[index] == pytest.approx(intercept, abs=1e-6)
        assert path.histories[index][-1] == pytest.approx(least)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize(("loss", "parameter"), [*LOSSES, ("huber", 1e-3)])
def test_zero_is_a_subgradient(loss, parameter, l1_ratio, seed):
    design, target, weights = problem(seed)
    lambdas = np.array([50, 5, 0.01]) * (parameter if loss == "huber" else 1)
    path = solve(design, target, weights, loss, parameter, lambdas, l1_ratio)
    for strength, fitted, intercept in zip(lambdas, path.weights.T, path.intercepts, strict=True):
        residuals = target - intercept - design @ fitted
        if loss == "huber":
            low = high = 2 * residuals.clip(-parameter, parameter)
        else:
            below, above = (-1, 1) if loss == "absolute" else (parameter - 1, parameter)
            low, high = np.where(residuals > 1e-6, above, below), np.where(residuals < -1e-6, below, above)
        low, high = np.append(low, np.where(fitted > 0, 1, -1)), np.append(high, np.where(fitted < 0, -1, 1))
        system = np.block([[design.T * weights, -strength * l1_ratio * np.eye(6)], [weights, np.zeros(6)]])
        wanted = np.append(2 * strength * (1 - l1_ratio) * fitted, 0)
        assert lsq_linear(system, wanted, (low - 1e-8, high + 1e-8), method="bvls").cost < 1e-11


def test_huber_matches_scikit_learn_at_its_own_scale():
    design, target, weights = problem(2)
    peer = HuberRegressor(alpha=3.0, tol=1e-10, max_iter=2000).fit(design, target, weights)
    path = solve(design, target, weights, "huber", peer.epsilon * peer.scale_, [3.0 * peer.scale_])
    np.testing.assert_allclose(path.weights[:, 0], peer.coef_, atol=1e-3)


def test_huber_with_a_wide_delta_is_least_squares():
    design, target, _ = problem(3)
    expected = np.linalg.lstsq(design, target)[0]
    np.testing.assert_allclose(
        solve(design, target, None, "huber", 1e9, [0], free=False).weights[:, 0], expected
    )


@pytest.mark.parametrize(("loss", "level"), [("absolute", 0.5), ("quantile", 0.25), ("quantile", 0.9)])
@pytest.mark.parametrize("rows", [1, 2, 7, 20])
def test_no_terms_gives_the_quantile(rows, loss, level):
    target = np.random.default_rng(rows).normal(size=rows)
    path = solve(np.empty((rows, 0)), target, None, loss, level, [1, 0])
    np.testing.assert_allclose(path.intercepts, np.quantile(target, level, method="averaged_inverted_cdf"))


@pytest.mark.parametrize(("loss", "parameter"), LOSSES)
def test_a_singular_design_shares_the_weight(loss, parameter):
    design, target, weights = problem(4)
    plain = solve(design, target, weights, loss, parameter, [0]).weights[:, 0]
    doubled = np.column_stack([design, design[:, 0], np.full(len(design), 14.62)])
    found = solve(doubled, target, weights, loss, parameter, [0]).weights[:, 0]
    np.testing.assert_allclose(found, [plain[0] / 2, *plain[1:], plain[0] / 2, 0], atol=1e-7)


@pytest.mark.parametrize(("loss", "parameter"), LOSSES)
def test_units_and_gross_errors_change_nothing(loss, parameter):
    design, target, weights = problem(5)
    target[0] = 1e3
    plain = solve(design, target, weights, loss, parameter, [0]).weights[:, 0]
    target[0], units = 1e10, 10.0 ** np.array([-8, -3, 0, 2, 6, 11])
    found = solve(design * units, target, weights, loss, parameter, [0]).weights[:, 0]
    np.testing.assert_allclose(found * units, plain, atol=1e-6)


@pytest.mark.parametrize(("loss", "parameter"), LOSSES)
def test_exact_fits_and_extreme_lambdas(loss, parameter):
    design, _, _ = problem(6)
    for l1_ratio in (0.0, 1.0):
        path = solve(design, design @ np.arange(6.0), None, loss, parameter, [1e100, 1e-12, 0], l1_ratio)
        np.testing.assert_allclose(path.weights, np.outer(np.arange(6), [0, 1, 1]), atol=1e-7)
        path = solve(design, np.full(len(design), 3.0), None, loss, parameter, [1, 0], l1_ratio)
        np.testing.assert_allclose(path.intercepts, 3, atol=1e-7)


def test_losses_and_the_default_delta():
    residuals = np.array([-3.0, -0.5, 0.0, 2.0])
    assert row_losses(residuals, "huber", 1.0).tolist() == [5, 0.25, 0, 3]
    assert row_losses(residuals, "quantile", 0.75).tolist() == [0.75, 0.125, 0, 1.5]
    assert default_delta(residuals) == pytest.approx(1.35 * mad(residuals))
    assert default_delta(np.zeros(4)) > 0
