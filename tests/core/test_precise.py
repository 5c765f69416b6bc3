import json
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from ridgebeam.core.powers import raw_weights
from ridgebeam.core.precise import refine

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


def raw_matrix(exponents, centres, scales):
    units = np.eye(len(exponents))
    return np.column_stack([raw_weights(exponents, centres, scales, unit, 0 * unit) for unit in units])


def digits(found, expected):
    expected = np.array(expected, float)
    return -np.log10(max(np.abs(found / expected - 1).max(), 1e-16))


def exact_least_squares(design, target):
    rows = np.array([[Fraction(cell) for cell in row] for row in np.column_stack([design, target])])
    system = rows[:, :-1].T @ rows
    for pivot in range(len(system)):
        row = system[pivot] / system[pivot, pivot]
        system -= np.outer(system[:, pivot], row)
        system[pivot] = row
    return system[:, -1]


def polynomial_fit(inputs, target, exponents, strength=0.0):
    """Raw weights and their standard errors, through centred and scaled powers."""
    centres = inputs.mean(axis=0) * (not exponents[0].any())
    scales = 2 ** np.ceil(np.log2(np.abs(inputs - centres).max(axis=0)))
    design = (((inputs - centres) / scales)[:, None] ** exponents).prod(axis=2)
    matrix = raw_matrix(exponents, centres, scales)
    fit = refine(lambda: [(design, target, None)], strength**0.5 * matrix if strength else None)
    assert fit.rank == len(exponents)
    sigma = (fit.residual_squares / max(len(target) - fit.rank, 1)) ** 0.5
    errors = sigma * np.linalg.norm(matrix @ fit.factor, axis=1)
    return raw_weights(exponents, centres, scales, fit.high, fit.low), errors


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_digits(public_data, name):
    certified = json.loads((public_data / "nist" / "certified.json").read_text())[name]
    table = np.loadtxt(public_data / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    exponents = np.arange(not certified["intercept"], certified["degree"] + 1)[:, None]
    if name == "Longley":
        exponents = np.eye(7, 6, -1, dtype=int)
    weights, errors = polynomial_fit(table[:, 1:], table[:, 0], exponents)
    assert digits(weights, certified["coefficients"]) >= 13
    if float(certified["standard_errors"][0]):
        assert digits(errors, certified["standard_errors"]) >= 12


def test_bishops_tables(public_data):
    published = json.loads((public_data / "bishop_published.json").read_text())
    table = np.genfromtxt(public_data / "bishop_sine.csv", delimiter=",", names=True)
    columns = [published["table_1_1"]["9"], *published["table_1_2"].values()]
    for strength, column in zip([0, 1.0375e-7, 10], columns, strict=True):
        weights, _ = polynomial_fit(table["x"][:, None], table["t"], np.arange(10)[:, None], strength)
        np.testing.assert_allclose(weights, np.array(column, float), rtol=1e-4, atol=0.005)


@pytest.mark.parametrize("degree", [3, 8, 10])
def test_raw_powers_match_exact_arithmetic(degree):
    rng = np.random.default_rng(degree)
    design, target = np.vander(rng.uniform(3, 9, 60), degree + 1), rng.normal(size=60)
    fit = refine(lambda: [(design[:25], target[:25], None), (design[25:], target[25:], None)])
    assert fit.rank == degree + 1
    assert digits(fit.high, exact_least_squares(design, target)) >= (15 if degree == 3 else 9)


def test_weights_and_a_penalty_over_many_blocks():
    rng = np.random.default_rng(0)
    design, target, weights = rng.normal(size=(5000, 4)), rng.normal(size=5000), rng.random(5000)
    root = 30 * rng.normal(size=(3, 4))
    fit = refine(lambda: [(design, target, weights)], root)
    expected = np.linalg.solve(design.T * weights @ design + root.T @ root, design.T * weights @ target)
    np.testing.assert_allclose(fit.high, expected, rtol=1e-11)
    assert fit.residual_squares == pytest.approx(weights @ (target - design @ expected) ** 2)


@pytest.mark.parametrize(("rows", "rank", "terms"), [(30, 3, 6), (4, 4, 9), (1, 1, 3), (5, 0, 2)])
def test_a_singular_design_gives_the_shortest_answer(rows, rank, terms):
    rng = np.random.default_rng(rows)
    design, target = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, terms)), rng.normal(size=rows)
    fit = refine(lambda: [(design, target, None)])
    assert fit.rank == rank
    np.testing.assert_allclose(fit.high, np.linalg.lstsq(design, target)[0], atol=1e-12)


def test_a_repeated_column_beside_very_different_units():
    rng = np.random.default_rng(1)
    large, small = 1e12 * rng.normal(size=40), 1e-9 * rng.normal(size=40)
    design = np.column_stack([large, small, large])
    fit = refine(lambda: [(design, 2e-12 * large + 1e9 * small, None)])
    np.testing.assert_allclose(fit.high, [1e-12, 1e9, 1e-12])


def test_raw_weights_give_the_same_polynomial():
    rng = np.random.default_rng(2)
    exponents = np.array([powers for powers in product(range(4), repeat=3) if sum(powers) <= 3])
    centres, scales, weights = np.array([1.5, 0, -2]), np.array([2, 3, 0.5]), rng.normal(size=len(exponents))
    points = rng.normal(size=(30, 1, 3))
    raw = raw_weights(exponents, centres, scales, weights, 0 * weights)
    expected = (((points - centres) / scales) ** exponents).prod(axis=2) @ weights
    np.testing.assert_allclose((points**exponents).prod(axis=2) @ raw, expected)
    np.testing.assert_allclose(raw_matrix(exponents, centres, scales) @ weights, raw)
