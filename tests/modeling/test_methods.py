"""Each penalty, loss and solver, through a whole fit, against an independent solver."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import ElasticNet, QuantileRegressor, Ridge
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ridgebeam
from ridgebeam.errors import InvalidInput
from tests.modeling.problems import codes_of, inputs, problem, sales, scores_of, weights_of


def linear(frame, **options):
    return ridgebeam.fit(frame, target="y", basis="linear", test_size=0, **options)


@pytest.mark.parametrize("shape", [(120, 10), (30, 140), (20, 1100)])
@pytest.mark.parametrize("share", [1.0, 0.3])
def test_lasso_and_elastic_net(shape, share):
    frame, lam = problem(*shape), 40.0
    model = linear(
        frame,
        lambda_=lam,
        **({"penalty": "lasso"} if share == 1 else {"penalty": "elastic_net", "l1_ratio": share}),
    )
    l1, l2 = lam * share / (2 * len(frame)), lam * (1 - share) / len(frame)
    peer = make_pipeline(
        StandardScaler(), ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-13, max_iter=10**6)
    )
    peer.fit(inputs(frame), frame["y"])
    assert_allclose(weights_of(model)[1:], peer[1].coef_ / peer[0].scale_, atol=1e-7)
    assert ((weights_of(model)[1:] == 0) == (peer[1].coef_ == 0)).all()
    assert model.card["solver"]["converged"]


def test_a_lasso_too_wide_for_a_matrix_meets_its_optimality_conditions():
    frame, weights = problem(30, 6500), 1.0 + np.arange(30) % 3
    model = linear(frame.assign(w=weights), penalty="lasso", lambda_=200, weight="w", standardize=False)
    slopes, residuals = weights_of(model)[1:], frame["y"] - model.predict(frame)
    pull = 2 * (weights / weights.mean() * residuals) @ inputs(frame)
    assert slopes.any() and abs(pull).max() <= 200 * (1 + 1e-6)
    assert_allclose(pull[slopes != 0], 200 * np.sign(slopes[slopes != 0]), rtol=1e-6)


def streets(rows, count):
    """A frame whose terms are nearly all levels of one column, and those terms by name."""
    frame, random = problem(rows, 2), np.random.default_rng(1)
    street = random.permutation(rows) % count
    frame = frame.assign(
        street=[f"s{own}" for own in street], y=frame["y"] + random.normal(size=count)[street]
    )
    return frame, pd.get_dummies(frame.drop(columns="y"), prefix_sep="=", dtype=float)


def term_weights(model, terms):
    values = {term["term"]: term["value"] for term in model.card["coefficients"]}
    return np.array([values[name] for name in terms])


@pytest.mark.parametrize(
    ("count", "share", "solver"), [(250, 1, "active_set"), (250, 0.3, "active_set"), (900, 0, "cg")]
)
def test_hundreds_of_levels_with_squared_loss(count, share, solver):
    (frame, terms), lam = streets(5 * count, count), 60.0
    penalty = {0: {}, 1: {"penalty": "lasso"}}.get(share, {"penalty": "elastic_net", "l1_ratio": share})
    model = linear(frame, lambda_=lam, **penalty)
    l1, l2 = lam * share / (2 * len(frame)), lam * (1 - share) / len(frame)
    estimator = (
        ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), tol=1e-12, max_iter=10**5) if share else Ridge(lam)
    )
    peer = make_pipeline(StandardScaler(), estimator).fit(terms, frame["y"])
    assert model.card["solver"]["name"] == solver
    assert_allclose(term_weights(model, terms), peer[1].coef_ / peer[0].scale_, atol=1e-6)


@pytest.mark.parametrize("sides", [3, 35])
def test_a_lasso_of_hundreds_of_levels_beside_another_category(sides):
    frame = streets(1500, 250)[0].assign(side=np.random.default_rng(2).integers(sides, size=1500).astype(str))
    terms = pd.get_dummies(frame.drop(columns="y"), prefix_sep="=", dtype=float)
    model = linear(frame, lambda_=20, penalty="lasso", categorical="side")
    peer = make_pipeline(StandardScaler(), ElasticNet(10 / len(frame), l1_ratio=1, tol=1e-12, max_iter=10**5))
    assert_allclose(model.predict(frame), peer.fit(terms, frame["y"]).predict(terms), atol=1e-6)


def test_hundreds_of_levels_with_quantile_loss():
    (frame, terms), lam = streets(1000, 220), 0.5
    model = linear(frame, lambda_=lam, penalty="lasso", loss="quantile", quantile=0.7, standardize=False)
    peer = QuantileRegressor(quantile=0.7, alpha=lam / len(frame)).fit(terms, frame["y"])

    def objective(intercept, weights):
        residuals = frame["y"] - intercept - terms @ weights
        return np.maximum(0.7 * residuals, -0.3 * residuals).sum() + lam * abs(weights).sum()

    ours = objective(model.card["intercept"], term_weights(model, terms))
    assert ours == pytest.approx(objective(peer.intercept_, peer.coef_), rel=1e-8)


@pytest.mark.parametrize("wide", [False, True])
def test_huber_loss_has_no_slope_left_with_hundreds_of_terms(wide):
    frame, terms = (frame := problem(30, 200), frame.drop(columns="y")) if wide else streets(1000, 220)
    model = linear(frame, lambda_=30, loss="huber", huber_delta=0.5, standardize=False)
    weights = term_weights(model, terms)
    pull = (frame["y"] - model.card["intercept"] - terms @ weights).clip(-0.5, 0.5)
    assert_allclose([pull.sum(), *(pull @ terms - 30 * weights)], 0, atol=1e-5)


def test_a_wide_table_with_no_penalty_is_fitted_exactly_under_absolute_loss():
    frame = problem(20, 60)
    model = linear(frame, penalty="none", loss="absolute")
    assert_allclose(model.card["intercept"] + inputs(frame) @ weights_of(model)[1:], frame["y"], atol=1e-6)


def test_lasso_on_raw_powers_has_exact_zeros():
    x = np.random.default_rng(0).uniform(1, 3, (200, 2))
    model = ridgebeam.fit(x, x[:, 0] ** 2, degree=2, penalty="lasso", lambda_=5, standardize=False)
    assert [term["term"] for term in model.card["coefficients"] if term["value"]] == ["x1^2"]


@pytest.mark.parametrize(("penalty", "power"), [("ridge", 2), ("lasso", 1)])
@pytest.mark.parametrize("shape", [(100, 6), (20, 120)])
def test_the_constrained_form_agrees_with_the_penalised(penalty, power, shape):
    frame = problem(*shape)
    bounded = linear(frame, penalty=penalty, max_norm=[0, 0.1, 0.5], standardize=False)
    assert (abs(weights_of(bounded)[1:]) ** power).sum() == pytest.approx(bounded.card["max_norm"])
    if bounded.card["max_norm"]:
        penalised = linear(frame, penalty=penalty, lambda_=bounded.card["lambda"], standardize=False)
        assert_allclose(weights_of(bounded), weights_of(penalised), atol=1e-8)


@pytest.mark.parametrize(
    ("options", "level"), [({"loss": "absolute"}, 0.5), ({"loss": "quantile", "quantile": 0.8}, 0.8)]
)
def test_absolute_and_quantile_loss_are_validated_in_their_own_loss(options, level):
    frame, lam = problem(101, 4).assign(fold=np.arange(101) % 3), 4.0
    model = linear(frame, penalty="lasso", lambda_=lam, fold_column="fold", **options)
    x, y, twice = inputs(frame), frame["y"].to_numpy(), 2 if level == 0.5 else 1

    def peer(rows):
        solver = QuantileRegressor(quantile=level, alpha=lam / twice / rows.sum())
        return make_pipeline(StandardScaler(), solver).fit(x[rows], y[rows])

    assert_allclose(model.predict(frame), peer(np.ones(101, bool)).predict(x), atol=1e-5)
    residuals = [y[out] - peer(~out).predict(x[out]) for out in (frame["fold"] == fold for fold in range(3))]
    losses = [twice * np.maximum(level * own, (level - 1) * own).mean() for own in residuals]
    assert_allclose(model.card["cv"]["fold_scores"], losses, rtol=1e-5)


def test_huber_loss():
    frame = problem(150, 3)
    frame.loc[:9, "y"] += 80
    model = linear(frame, loss="huber", lambda_=2, standardize=False)
    delta, design = model.card["huber_delta"], np.column_stack([np.ones(150), inputs(frame)])
    assert delta == pytest.approx(1.35, rel=0.3)

    def objective(weights):
        size = abs(frame["y"] - design @ weights)
        return (
            np.where(size < delta, size**2, 2 * delta * size - delta**2).sum() + 2 * weights[1:] @ weights[1:]
        )

    assert_allclose(
        weights_of(model), minimize(objective, np.zeros(4), method="Powell", tol=1e-14).x, atol=1e-5
    )


def test_with_no_features_the_losses_give_the_mean_and_the_median():
    table = {"y": [1, 2, 4, 7, 100]}
    assert ridgebeam.fit(table, target="y").card["intercept"] == pytest.approx(22.8)
    assert ridgebeam.fit(table, target="y", loss="absolute").card["intercept"] == pytest.approx(4)
    assert ridgebeam.fit({"y": [5] * 9 + [1000]}, target="y", loss="huber").card[
        "intercept"
    ] == pytest.approx(5, abs=0.01)


@pytest.mark.parametrize("solver", ["cg", "gd"])
def test_iterative_solvers_reach_the_closed_form(solver):
    frame = problem(200, 8, uneven=True)
    model = linear(frame, solver=solver, lambda_=[30, 3])
    assert_allclose(weights_of(model), weights_of(linear(frame, lambda_=[30, 3])), rtol=1e-5)
    report = model.card["solver"]
    assert report["name"] == solver and report["iterations"] > 1 and report["optimality"] < 1e-7
    assert report["loss_history"][0] > report["loss_history"][-1]


def test_stopping_short_is_reported():
    assert "not_converged" in codes_of(
        linear(problem(60, 5, uneven=True), solver="gd", lambda_=1e-12, standardize=False, cv=2).card
    )


def test_too_many_terms_for_a_matrix_go_to_conjugate_gradient():
    random = np.random.default_rng(0)
    level, x = np.tile(np.arange(2500), 3), random.normal(size=7500)
    y = random.normal(size=2500)[level] + x + 0.1 * random.normal(size=7500)
    table = {"street": [f"s{own}" for own in level], "x": x, "y": y}
    model = ridgebeam.fit(
        table, target="y", basis="linear", categorical="street", lambda_=2, standardize=False
    )
    assert model.card["solver"]["name"] == "cg"
    residuals, weights = (
        y - model.predict(table),
        {term["term"]: term["value"] for term in model.card["coefficients"]},
    )
    # At the optimum, each term's correlation with the residuals is λ times its weight.
    assert_allclose(
        np.bincount(level, residuals), [2 * weights[f"street=s{own}"] for own in range(2500)], atol=1e-6
    )
    assert residuals @ x == pytest.approx(2 * weights["x"], abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"lambda_": 3},
        {"lambda_": 3, "standardize": False},
        {"penalty": "none"},
        {"lambda_": 0},
        {"penalty": "lasso", "lambda_": 3e4},
    ],
)
def test_leave_one_out_equals_refits_even_with_a_level_seen_once(options):
    frame = sales(25)
    frame.loc[7, "area"] = "Zenith"
    model = ridgebeam.fit(frame, target="price", basis="linear", cv="loo", **options)
    refits = ridgebeam.fit(
        frame.assign(row=np.arange(25) / 7), target="price", basis="linear", fold_column="row", **options
    )
    assert model.card["cv"]["folds"] == 25
    assert_allclose(scores_of(model), scores_of(refits), rtol=1e-8)


def test_leave_one_out_in_closed_form_leaves_copies_out_together():
    frame = problem(40, 3).assign(w=np.linspace(1, 4, 40))
    doubled = frame.iloc[[*range(40), *range(15)]]
    model = linear(doubled, cv="loo", lambda_=2, standardize=False, weight="w")
    x, y, w = (
        np.column_stack([np.ones(55), inputs(doubled)]),
        doubled["y"].to_numpy(),
        (doubled["w"] / doubled["w"].mean()).to_numpy(),
    )
    errors = np.empty(55)
    for out in (doubled.index == row for row in range(40)):
        gram = x[~out].T @ (x[~out] * w[~out, None]) + np.diag([0, 2, 2, 2])
        errors[out] = y[out] - x[out] @ np.linalg.solve(gram, x[~out].T @ (w * y)[~out])
    assert_allclose(scores_of(model), [np.average(errors**2, weights=w)], rtol=1e-9)


def test_terms_are_the_whole_map_in_their_order():
    x = np.random.default_rng(0).uniform(0.5, 2, (60, 3))
    y = 1 + 2 * x[:, 1] ** 2 * x[:, 2] - 3 * np.log(5 * x[:, 2]) + 0.5 * np.exp(x[:, 1] - x[:, 0])
    terms = ["x2^2*x3", "ln(5*x3)", "exp(x2-x1)"]
    model = ridgebeam.fit(x, y, terms=terms, penalty="none")
    assert [term["term"] for term in model.card["coefficients"]] == terms
    assert_allclose(weights_of(model), [1, 2, -3, 0.5], rtol=1e-10)

    x[4, 2] = -1
    for attempt in (lambda: model.predict(x), lambda: ridgebeam.fit(x, y, terms=terms)):
        with pytest.raises(InvalidInput, match=r"Row 4.*ln\(5\*x3\)") as refusal:
            attempt()
        assert (refusal.value.row, refusal.value.column) == (4, "x3")
    assert np.flatnonzero(np.isnan(model.predict(x, on_error="skip"))).tolist() == [4]


def test_splines_follow_a_curve():
    x = np.random.default_rng(0).uniform(0, 6, (600, 2))
    model = ridgebeam.fit(x, np.sin(x[:, 0]) + np.sqrt(x[:, 1]), basis="spline")
    assert model.card["test"]["r2"] > 0.999 and model.card["coefficients"] is None
    curve = next(effect for effect in model.card["effects"] if effect["column"] == "x1")
    assert np.ptp(curve["effects"] - np.sin(curve["values"])) < 0.03


@pytest.mark.parametrize("labels", [False, True])
def test_nearest_neighbours(labels):
    frame = problem(150, 3, uneven=True).assign(fold=np.arange(150) % 5)
    frame["y"] = np.where(frame["y"] > 3, "high", "low") if labels else frame["y"]
    model = ridgebeam.fit(frame, target="y", method="knn", k=[9, 3, 1], fold_column="fold", test_size=0)
    kind, scoring = (
        (KNeighborsClassifier, "accuracy") if labels else (KNeighborsRegressor, "neg_mean_squared_error")
    )
    peers = {k: make_pipeline(StandardScaler(), kind(k)) for k in (9, 3, 1)}
    x, y, folds = inputs(frame), frame["y"].to_numpy(), PredefinedSplit(frame["fold"])
    assert_allclose(
        scores_of(model),
        [labels - cross_val_score(peer, x, y, cv=folds, scoring=scoring).mean() for peer in peers.values()],
    )
    fresh = frame.assign(x1=frame["x1"].to_numpy()[::-1])
    expected = peers[model.card["k"]].fit(x, y).predict(inputs(fresh))
    if labels:
        assert (model.predict(fresh) == expected).all()
        assert model.evaluate(fresh)["metrics"]["accuracy"] == (expected == y).mean()
    else:
        assert_allclose(model.predict(fresh), expected)


def test_nearest_neighbours_are_not_swayed_by_a_sorted_file():
    random = np.random.default_rng(0)
    beds = random.integers(1, 5, 2000)
    price = 200 + 50 * beds + random.normal(0, 40, 2000)
    model = ridgebeam.fit(beds[price.argsort(), None], np.sort(price), method="knn")
    assert model.predict([[2]]) == pytest.approx([300], abs=10)
    assert model.card["cv"]["curve"][0]["k"] > 50


@pytest.mark.parametrize(("rows", "tolerance"), [(40, 1e-9), (320, 0.03)])
def test_nearest_neighbours_leaving_one_out(rows, tolerance):
    frame = problem(rows, 2)
    model = ridgebeam.fit(frame, target="y", method="knn", k=4, cv="loo", test_size=0)
    peer = make_pipeline(StandardScaler(), KNeighborsRegressor(4))
    expected = -cross_val_score(
        peer, inputs(frame), frame["y"], cv=LeaveOneOut(), scoring="neg_mean_squared_error"
    ).mean()
    assert_allclose(scores_of(model), [expected], rtol=tolerance)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 3},
        {"method": "knn", "penalty": "lasso"},
        {"basis": "linear", "degree": 2},
        {"penalty": "none", "lambda_": 1},
        {"lambda_": 1, "max_norm": 1},
        {"l1_ratio": 0.5},
        {"quantile": 0.9},
        {"solver": "cg", "penalty": "lasso"},
        {"time": "x1", "cv": "loo"},
        {"weight": "y"},
        {"categorical": "x1", "numeric": "X1"},
        {"exclude": "x1", "defaults": {"x1": 0}},
        {"features": "y"},
        {"basis": "custom"},
    ],
)
def test_options_that_cannot_apply_together_are_refused(options):
    with pytest.raises(InvalidInput) as refusal:
        ridgebeam.fit(problem(20, 2), target="y", **options)
    assert refusal.value.code == "conflicting_options"
