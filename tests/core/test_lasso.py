import numpy as np
import pytest
from sklearn.linear_model import Ridge, enet_path, lars_path

from ridgebeam.core.constrained import lambda_for_norm
from ridgebeam.core.lasso import elastic_net_path


def problem(seed, kind):
    rng = np.random.default_rng(seed)
    rows, terms = (25, 70) if kind == "wide" else (100, 12)
    design = rng.normal(size=(rows, terms)) + rng.normal(size=(rows, 1))
    if kind == "repeated":
        design[:, 3], design[:, 4], design[:, 5] = design[:, 0], -2 * design[:, 1], 0
    if kind == "one-hot":
        design[:, :5] = np.eye(5)[rng.integers(0, 5, rows)]
    if kind == "units":
        design *= np.geomspace(1e-4, 1e5, terms)
    target = (design[:, :3] / design[:, :3].std(axis=0)) @ [3, -2, 1] + rng.normal(size=rows)
    return design - design.mean(axis=0), target - target.mean()


def moments(design, target):
    return design.T @ design, design.T @ target, target @ target


def grid(design, target, depth, count=20):
    return 2 * np.abs(design.T @ target).max() * np.geomspace(1, depth, count)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.4])
@pytest.mark.parametrize("kind", ["plain", "wide"])
def test_matches_scikit_learn(kind, l1_ratio):
    design, target = problem(0, kind)
    lambdas = 1.01 * grid(design, target, 0.005)
    path = elastic_net_path(*moments(design, target), lambdas, l1_ratio)
    total = 2 - l1_ratio  # scikit-learn halves the squared part of the penalty
    alphas = lambdas * total / (2 * len(target))
    expected = enet_path(design, target, l1_ratio=l1_ratio / total, alphas=alphas, tol=1e-13, max_iter=10**6)[
        1
    ]
    np.testing.assert_allclose(path.weights, expected, atol=1e-8)
    assert ((path.weights == 0) == (expected == 0)).all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("l1_ratio", [1.0, 0.999, 0.3, 0.0])
@pytest.mark.parametrize("kind", ["plain", "wide", "repeated", "one-hot", "units"])
def test_zero_is_a_subgradient(kind, l1_ratio, seed):
    design, target = problem(seed, kind)
    lambdas = np.append(grid(design, target, 1e-7, 3 + 5 * seed), 0)
    path = elastic_net_path(*moments(design, target), lambdas, l1_ratio)
    assert path.converged.all()
    slope = (
        2 * design.T @ (target[:, None] - design @ path.weights) - 2 * lambdas * (1 - l1_ratio) * path.weights
    )
    unmet = np.abs(slope - lambdas * l1_ratio * np.sign(path.weights)) - lambdas * l1_ratio * (
        path.weights == 0
    )
    assert (unmet <= 1e-7 * np.linalg.norm(design, axis=0)[:, None]).all()


def test_spectra_match_least_angle_regression(public_data):
    table = np.genfromtxt(public_data / "gasoline_nir.csv", delimiter=",", names=True)
    design = np.column_stack([table[name] for name in table.dtype.names if name != "octane"])
    design, target = (
        (design - design.mean(axis=0)) / design.std(axis=0),
        table["octane"] - table["octane"].mean(),
    )
    alphas, _, expected = lars_path(design, target, method="lasso", max_iter=150)
    path = elastic_net_path(*moments(design, target), 2 * len(target) * alphas[::10], 1.0)
    np.testing.assert_allclose(path.weights, expected[:, ::10], atol=1e-7)


def test_nothing_to_fit():
    for terms in (0, 3):
        path = elastic_net_path(np.eye(terms), np.zeros(terms), 0.0, np.array([1.0, 0.0]), 1.0)
        assert path.converged.all()
        assert not path.weights.any()


@pytest.mark.parametrize("kind", ["plain", "wide", "one-hot", "units"])
def test_the_constrained_and_penalised_forms_agree(kind):
    design, target = problem(1, kind)
    lambdas = grid(design, target, 1e-3, 4)[1:]
    ridge = np.array([np.square(Ridge(strength).fit(design, target).coef_).sum() for strength in lambdas])
    lasso = np.abs(elastic_net_path(*moments(design, target), lambdas, 1.0).weights).sum(axis=0)
    for is_lasso, norms, top in [(False, ridge, np.inf), (True, lasso, grid(design, target, 1)[0])]:
        found = lambda_for_norm(*moments(design, target), np.array([0, *norms, 1e20]), is_lasso)
        np.testing.assert_allclose(found, [top, *lambdas, 0], rtol=1e-6)
