"""What a fit may see, and what may not change it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ridgebeam
from ridgebeam.core.splits import link_rows, shuffled_parts, time_cuts
from ridgebeam.errors import InvalidInput
from tests.modeling.problems import codes_of, problem, sales, scores_of, weights_of


def linear(frame, **options):
    return ridgebeam.fit(frame, **{"target": "price", "basis": "linear"} | options)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(1, 400),
    st.integers(2, 12),
    st.sampled_from([0, 0.05, 0.2, 0.3, 0.9]),
    st.integers(0, 2**63 - 1),
)
def test_parts_are_balanced_and_later_rows_move_no_earlier_one(rows, count, share, seed):
    parts = shuffled_parts(np.arange(rows), count, share, seed)
    *folds, test = np.bincount(parts, minlength=count + 1)
    assert max(folds) - min(folds) <= 1 and abs(test - share * rows) <= 1
    assert (shuffled_parts(np.arange(rows + 57), count, share, seed)[:rows] == parts).all()


def test_links_chain_across_keys_and_a_missing_key_links_nothing():
    ids, cells = np.array([1, 2, 1, np.nan, np.nan, 3]), np.array([7, 8, 9, 9, 10, 8], np.uint64)
    assert link_rows(6, [ids, cells]).tolist() == [0, 1, 0, 0, 2, 1]


def test_time_is_cut_into_even_stretches_before_the_test_rows():
    assert time_cuts(np.random.default_rng(0).permutation(100) * 1.0, 4, 0.2).tolist() == [20, 40, 60, 80]
    assert time_cuts(np.repeat([1.0, 2, 3], [20, 20, 160]), 2, 0.2).tolist() == [3, np.inf]


def test_on_pure_noise_the_test_score_shows_no_skill():
    scores = []
    for seed in range(40):
        x = np.random.default_rng(seed).normal(size=(80, 6))
        scores.append(ridgebeam.fit(x[:, 1:], x[:, 0], basis="polynomial", degree=[1, 2]).card["test"]["r2"])
    assert np.mean(scores) <= 0


@pytest.mark.parametrize("options", [{"basis": "linear"}, {"basis": "spline"}, {}])
def test_the_test_rows_targets_change_no_choice(options):
    frame = sales(300)
    altered = frame.assign(price=frame["price"] + 9000 * (shuffled_parts(np.arange(300), 5, 0.2, 0) == 5))
    first, second = (ridgebeam.fit(own, target="price", **options) for own in (frame, altered))
    assert_allclose(scores_of(first), scores_of(second), rtol=1e-9)
    assert first.card["test"]["rows"] == 60 and first.card["rows"] == 300
    assert second.card["test"]["bias"] == pytest.approx(first.card["test"]["bias"] - 9000)
    assert second.predict(frame).mean() > first.predict(frame).mean() + 1000  # the refit does see them


def test_copies_cannot_make_overfitting_look_good():
    x = np.random.default_rng(0).normal(size=(100, 2))
    twice = pd.DataFrame(np.vstack([x, x]), columns=["x", "price"]).sample(frac=1, random_state=0)
    card = ridgebeam.fit(twice, target="price", method="knn", k=1).card
    assert card["train"]["r2"] == 1 and card["test"]["r2"] < 0 and card["cv"]["curve"][0]["score"] > 1


@pytest.mark.parametrize("options", [{}, {"exclude": "id"}, {"group": "id"}])
def test_a_house_sold_twice_is_never_tested_on_its_other_sale(options):
    random = np.random.default_rng(0)
    once = pd.DataFrame(
        {"id": np.arange(1000) + 70_000, "x": random.normal(size=1000), "price": random.normal(size=1000)}
    )
    resold = once[:40].assign(price=once["price"][:40] + 1e-3, w=1e6)
    frame = pd.concat([once.assign(w=np.where(once.index < 40, 1e6, 1)), resold])
    card = ridgebeam.fit(frame, target="price", method="knn", k=1, weight="w", **options).card
    assert card["test"]["mse"] > 0.3


@pytest.mark.parametrize("options", [{"basis": "linear"}, {"exclude": "id", "method": "knn"}])
def test_an_id_that_comes_three_times_still_links_its_rows(options):
    random = np.random.default_rng(0)
    houses = pd.DataFrame(
        {"id": np.arange(200) + 500, "x": random.normal(size=200), "price": random.normal(size=200)}
    )
    frame = pd.concat([houses] * 3).assign(price=lambda own: own["price"] + random.normal(0, 0.05, 600))
    assert ridgebeam.fit(frame, target="price", **options).card["test"]["r2"] < 0.1


def test_rows_that_repeat_because_the_columns_have_few_values_are_split_freely():
    random = np.random.default_rng(0)
    x = random.integers(0, 3, 900)
    model = ridgebeam.fit(x[:, None] * 1.0, x + random.integers(0, 2, 900) * 1.0, basis="linear")
    assert model.card["test"]["rows"] == 180 and weights_of(model)[1] == pytest.approx(1, abs=0.05)


def test_sorted_rows_score_like_shuffled_ones():
    frame = sales(500)
    assert scores_of(linear(frame.sort_values("price"))).min() == pytest.approx(
        scores_of(linear(frame)).min(), rel=0.15
    )
    assert scores_of(linear(frame, seed=1)).min() != scores_of(linear(frame)).min()


def test_time_never_trains_on_the_future():
    days = np.arange(300)
    frame = pd.DataFrame(
        {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), "price": days * 1.0}
    )
    card = ridgebeam.fit(frame.sample(frac=1, random_state=0), target="price", time="day", degree=0).card
    assert card["test"]["bias"] == pytest.approx(days[:240].mean() - days[240:].mean())
    expected = [np.mean((days[end : end + 40] - days[:end].mean()) ** 2) for end in range(40, 240, 40)]
    assert_allclose(card["cv"]["fold_scores"], expected)


def test_a_holdout_is_one_round_and_a_learning_curve_grows():
    card = linear(sales(500), cv="holdout").card
    assert card["cv"]["folds"] == 1 and card["cv"]["curve"][0]["se"] is None
    assert [point["rows"] for point in card["learning_curve"]] == [80, 160, 240, 320]
    assert card["learning_curve"][-1]["score"] == pytest.approx(
        card["cv"]["curve"][card["cv"]["chosen"]]["score"]
    )


@pytest.mark.parametrize("options", [{"basis": "linear"}, {"degree": 3}, {"degree": 2, "penalty": "lasso"}])
def test_a_columns_unit_and_offset_change_no_prediction(options):
    frame = sales(300)
    epoch = frame.assign(age=frame["age"] * 86_400_000 + 1.6e12, sqft=frame["sqft"] * 1e-9)
    first, second = (ridgebeam.fit(own, target="price", **options).predict(own) for own in (frame, epoch))
    assert_allclose(first, second, rtol=1e-8)


def test_the_scale_of_the_weights_changes_nothing_and_one_lambda_is_the_direct_fit():
    frame = sales(200).assign(w=np.geomspace(2e5, 2e11, 200))
    model = linear(frame, weight="w")
    assert_allclose(
        weights_of(model), weights_of(linear(frame.assign(w=frame["w"] / 2e11), weight="w")), rtol=1e-7
    )
    direct = linear(frame, weight="w", lambda_=model.card["lambda"], test_size=0, cv=2)
    assert_allclose(weights_of(model), weights_of(direct), rtol=1e-7)
    with pytest.raises(InvalidInput, match="Row 3, column 'w'"):
        linear(frame.assign(w=np.where(frame.index == 3, -1, 1)), weight="w")


def test_columns_and_rows_that_cannot_train_are_left_out_with_the_reason():
    frame = sales(100).assign(rate=14.62, id=np.arange(100) + 500)
    frame.loc[[4, 9], ["price", "area"]] = np.nan, "Nowhere"
    model = linear(frame, target_max=400_000)
    reasons = {column["name"]: column.get("reason") for column in model.card["columns"] if not column["used"]}
    assert reasons == {"price": "the target", "rate": "constant", "id": "an identifier"}
    missing, outside = model.card["warnings"]
    assert (missing["code"], missing["rows"]) == ("missing_target", [4, 9])
    assert model.card["rows"] == 98 - outside["count"] == (frame["price"] <= 400_000).sum()
    assert codes_of(model.predict_in_full(frame[4:5]).answer()) == ["unseen_category"]


def test_every_target_equal_has_no_r2():
    card = ridgebeam.fit(problem(100, 3).assign(y=14.62), target="y").card
    assert (
        card["train"]["r2"] is None
        and card["test"]["r2"] is None
        and card["intercept"] == pytest.approx(14.62)
    )


def test_the_verdict_tells_underfitting_from_overfitting():
    random = np.random.default_rng(0)

    def verdict(rows, degree):
        x = random.uniform(0, 1, (rows, 1))
        y = np.sin(2 * np.pi * x[:, 0]) + random.normal(0, 0.25, rows)
        return ridgebeam.fit(x, y, degree=degree, penalty="none").card["verdict"]["fit"]

    assert [verdict(100, 0), verdict(100, 1), verdict(15, 9), verdict(300, 5)] == [
        "underfitting",
        "underfitting",
        "overfitting",
        "good",
    ]
