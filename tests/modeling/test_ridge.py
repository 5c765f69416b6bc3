"""Ridge and least squares against scikit-learn, refitted fold by fold."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import ridgebeam
from ridgebeam.errors import InvalidInput
from tests.modeling.problems import codes_of, inputs, problem, sales, scores_of, weights_of

LAMBDAS = [1000.0, 30.0, 1.0, 0.01]


def reference(x, y, weights, lam, degree=1, standardize=True, intercept="free"):
    """A function that predicts, built from scikit-learn's parts."""
    centred = standardize and intercept != "none"
    centre = np.average(x, axis=0, weights=weights) if centred else 0

    def powers(rows):
        return PolynomialFeatures(degree, include_bias=False).fit_transform(rows - centre)

    scaler = StandardScaler(with_mean=centred, with_std=standardize).fit(powers(x), sample_weight=weights)

    def terms(rows):
        scaled = scaler.transform(powers(rows))
        return np.column_stack([scaled, np.ones(len(rows))]) if intercept == "penalized" else scaled

    ridge = Ridge(lam, fit_intercept=intercept == "free", solver="svd").fit(terms(x), y, weights)
    return lambda rows: ridge.predict(terms(rows))


@pytest.mark.parametrize(
    ("shape", "uneven", "weighted", "options"),
    [
        ((300, 8), False, False, {}),
        ((300, 8), True, False, {}),
        ((300, 8), True, True, {}),
        ((260, 160), True, True, {}),
        ((180, 160), False, False, {}),
        ((40, 150), False, False, {}),
        ((40, 150), True, True, {}),
        ((30, 60), False, True, {}),
        ((200, 260), False, True, {}),
        ((200, 3), True, True, {"degree": 3}),
        ((30, 7), False, True, {"degree": 3}),
        ((200, 3), False, True, {"degree": 2, "standardize": False}),
        ((200, 3), False, True, {"degree": 2, "intercept": "none"}),
        ((200, 3), False, False, {"degree": 2, "intercept": "penalized"}),
        ((200, 3), False, True, {"degree": 2, "intercept": "penalized", "standardize": False}),
        ((30, 7), False, True, {"degree": 3, "intercept": "penalized", "standardize": False}),
        ((30, 120), False, False, {"intercept": "none", "standardize": False}),
    ],
)
def test_fold_scores_lambda_and_weights_match_scikit_learn(shape, uneven, weighted, options):
    frame, random = problem(*shape, uneven=uneven), np.random.default_rng(1)
    frame["fold"], frame["w"] = random.permutation(len(frame)) % 5, random.uniform(0.2, 5, len(frame))
    model = ridgebeam.fit(
        frame,
        target="y",
        fold_column="fold",
        test_size=0,
        lambda_=LAMBDAS,
        **({"degree": 1} | options),
        **({"weight": "w"} if weighted else {"exclude": "w"}),
    )
    x, y = inputs(frame), frame["y"].to_numpy()
    w = (frame["w"] / frame["w"].mean()).to_numpy() if weighted else np.ones(len(y))
    folds = np.array(
        [
            [
                np.average(
                    (reference(x[~out], y[~out], w[~out], lam, **options)(x[out]) - y[out]) ** 2, 0, w[out]
                )
                for lam in LAMBDAS
            ]
            for out in (frame["fold"].to_numpy() == fold for fold in range(5))
        ]
    )
    winner, card = folds.mean(axis=0).argmin(), model.card
    assert_allclose(scores_of(model), folds.mean(axis=0), rtol=1e-8)
    assert_allclose(
        [point["se"] for point in card["cv"]["curve"]], folds.std(axis=0, ddof=1) / 5**0.5, rtol=1e-7
    )
    assert_allclose(card["cv"]["fold_scores"], folds[:, winner], rtol=1e-8)
    assert card["lambda"] == LAMBDAS[winner]
    expected = reference(x, y, w, LAMBDAS[winner], **options)(x)
    assert_allclose(model.predict(frame), expected, atol=1e-8)
    raw_terms = PolynomialFeatures(options.get("degree", 1)).fit_transform(x)
    assert_allclose(
        raw_terms @ weights_of(model),
        expected,
        atol=1e-14 * (abs(raw_terms) @ abs(weights_of(model))).max() + 1e-8,
    )


def test_weights_are_in_the_users_units():
    frame = problem(300, 8, uneven=True)
    scaler = StandardScaler().fit(inputs(frame))
    slopes = Ridge(5.0).fit(scaler.transform(inputs(frame)), frame["y"]).coef_ / scaler.scale_
    expected = [frame["y"].mean() - scaler.mean_ @ slopes, *slopes]
    assert_allclose(
        weights_of(ridgebeam.fit(frame, target="y", basis="linear", lambda_=5)), expected, rtol=1e-8
    )


@pytest.mark.filterwarnings("ignore:.*ill-conditioned")  # Cholesky is not troubled by scale alone
def test_a_penalty_on_raw_weights_of_very_uneven_columns():
    frame = problem(200, 8, uneven=True).assign(fold=np.arange(200) % 4)
    model = ridgebeam.fit(
        frame,
        target="y",
        basis="linear",
        standardize=False,
        lambda_=[3, 1e-9],
        fold_column="fold",
        test_size=0,
    )
    x, y, expected = inputs(frame), frame["y"].to_numpy(), []
    for lam in (3, 1e-9):
        folds = [frame["fold"] == fold for fold in range(4)]
        fits = [Ridge(lam, solver="cholesky") for _ in folds]
        errors = [
            fit.fit(x[~out], y[~out]).predict(x[out]) - y[out] for fit, out in zip(fits, folds, strict=True)
        ]
        expected.append(np.mean([np.mean(own**2) for own in errors]))
    assert_allclose(scores_of(model), expected, rtol=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
def test_least_squares_has_the_textbook_standard_errors(weighted):
    frame = sales(200).assign(w=np.random.default_rng(2).uniform(1, 3, 200) if weighted else 1.0)
    model = ridgebeam.fit(frame, target="price", degree=2, penalty="none", weight="w")
    levels = {f"area={name}": frame["area"] == name for name in ("North", "South", "West")}
    squares = {"sqft^2": frame.sqft**2, "sqft*age": frame.sqft * frame.age, "age^2": frame.age**2}
    design = pd.DataFrame({"sqft": frame.sqft, **levels, "age": frame.age, **squares}).astype(float)
    expected = sm.WLS(frame["price"], sm.add_constant(design), frame["w"]).fit(method="qr")
    card = model.card
    assert [term["term"] for term in card["coefficients"]] == list(design)
    assert_allclose(weights_of(model), expected.params, rtol=1e-8)
    errors = [card["intercept_std_error"], *(term["std_error"] for term in card["coefficients"])]
    assert_allclose(errors, expected.bse, rtol=1e-8)
    assert card["warnings"] == []


@pytest.mark.parametrize("shape", [(50, 4), (10, 30), (10, 300)])
def test_a_singular_problem_gets_the_minimum_norm_answer(shape):
    frame = problem(*shape)
    frame["x2"] = 3 * frame["x1"]
    model = ridgebeam.fit(frame, target="y", basis="linear", penalty="none", standardize=False)
    x, y = inputs(frame), frame["y"].to_numpy()
    assert_allclose(
        weights_of(model)[1:], np.linalg.pinv(x - x.mean(axis=0), rcond=1e-10) @ (y - y.mean()), atol=1e-9
    )
    assert "rank_deficient" in codes_of(model.card)
    errors = [term["std_error"] is None for term in model.card["coefficients"]]
    assert errors[:4] == ([True, True, False, False] if shape[0] == 50 else [True] * 4)


def test_the_degree_is_chosen_with_lambda():
    x = np.random.default_rng(3).uniform(-2, 2, (400, 2))
    y = 1 + x[:, 0] ** 3 - 2 * x[:, 0] * x[:, 1]
    card = ridgebeam.fit(x, y, basis="polynomial").card
    assert card["degree"] == 3
    found = {term["term"]: term["value"] for term in card["coefficients"] if abs(term["value"]) > 1e-5}
    assert found == pytest.approx({"x1^3": 1, "x1*x2": -2}, abs=1e-5)


def test_one_standard_error_picks_the_simplest_model_near_the_best():
    frame = problem(80, 6, noise=3)
    card = ridgebeam.fit(frame, target="y", degree=[0, 1, 2], select="1se").card
    best = min(card["cv"]["curve"], key=lambda point: point["score"])
    near = [point for point in card["cv"]["curve"] if point["score"] <= best["score"] + best["se"]]
    simplest = min(near, key=lambda point: (point["degree"], -point["lambda"]))
    assert (
        (card["degree"], card["lambda"])
        == (simplest["degree"], simplest["lambda"])
        != (best["degree"], best["lambda"])
    )


def test_only_a_users_grid_can_end_at_the_edge():
    frame = problem(200, 3, noise=1e-3)
    assert "lambda_at_edge" in codes_of(
        ridgebeam.fit(frame, target="y", basis="linear", lambda_=[10, 100]).card
    )
    for options in ({}, {"penalty": "lasso"}, {"solver": "cg"}):
        card = ridgebeam.fit(frame, target="y", basis="linear", **options).card
        assert "lambda_at_edge" not in codes_of(card)
        assert card["test"]["rmse"] < 1.5e-3


def test_zero_lambda_on_singular_data_has_a_finite_score():
    frame = problem(12, 20)
    assert np.isfinite(scores_of(ridgebeam.fit(frame, target="y", basis="linear", lambda_=[0, 1]))).all()


def test_terms_are_counted_before_any_is_built():
    with pytest.raises(InvalidInput, match=r"268,318,178,225 terms.*100,000"):
        ridgebeam.fit(problem(20, 500), target="y", degree=5)


def test_with_no_intercept_a_column_of_ones_is_a_term():
    model = ridgebeam.fit(
        [[1, 1], [1, 2], [1, 3]], [12, 14, 16], basis="linear", intercept="none", penalty="none"
    )
    assert_allclose(weights_of(model), [0, 10, 2])


def test_rows_of_no_weight_change_no_standard_error():
    frame = sales(120).assign(w=np.arange(120) < 100).astype({"w": float})
    cards = [
        ridgebeam.fit(own, target="price", basis="linear", penalty="none", weight="w").card
        for own in (frame, frame[:100])
    ]
    assert_allclose(*([term["std_error"] for term in card["coefficients"]] for card in cards))


def test_tiny_tables():
    assert ridgebeam.fit([{"sqft": 1000, "price": 500}], target="price").predict({"sqft": 1200}) == [500]
    twice = ridgebeam.fit([{"sqft": 1000, "price": price} for price in (500, 600)], target="price")
    assert twice.predict({"sqft": 1000}) == pytest.approx([550])
    assert twice.card["cv"] is None and twice.card["test"] is None
    three = {"sqft": [1000, 1500, 2000], "beds": [2, 3, 4], "price": [500, 700, 800]}
    for options in ({}, {"penalty": "none"}):
        model = ridgebeam.fit(three, target="price", **options)
        assert "rank_deficient" in codes_of(model.card) and model.card["cv"]["folds"] == 3
    assert model.predict({"sqft": 2500, "beds": 5}) == pytest.approx([2900 / 3])
    with pytest.raises(InvalidInput, match="needs 5 parts"):
        ridgebeam.fit(three, target="price", cv=5)
