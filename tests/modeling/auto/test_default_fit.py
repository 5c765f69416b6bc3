"""The default fit, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

import ridgebeam
from ridgebeam.errors import InvalidInput


def sales(rows, seed=0):
    """Sales, and the logarithm of their true worth."""
    rng = np.random.default_rng(seed)
    north, east, days = rng.uniform(-1, 1, rows), rng.uniform(-1, 1, rows), rng.integers(0, 700, rows)
    area, kind = rng.lognormal(7.4, 0.35, rows).round(), rng.integers(0, 4, rows)
    renovated = np.where(rng.random(rows) < 0.8, 0, rng.integers(1980, 2020, rows))
    place = 0.4 * np.sin(4 * north) * np.cos(3 * east)
    worth = 7 + 0.75 * np.log(area) + place + 0.1 * kind + 0.15 * (renovated > 0) + days / 3500
    columns = {
        "lattitude": 47.5 + 0.2 * north,
        "Longtitude": -122.2 + 0.3 * east,
        "area": area,
        "kind": np.array(["flat", "terrace", "semi", "villa"])[kind],
        "renovated": renovated,
        "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "price": np.exp(worth + rng.normal(0, 0.08, rows)),
    }
    return pd.DataFrame(columns), worth


def normal_table(rows, target, columns=4):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    return x, target(x, rng)


def set_aside(card):
    return next((own["rows"] for own in card["warnings"] if own["code"] == "set_aside"), [])


def miss(model, frame, worth):
    return np.sqrt(np.mean((np.log(model.predict(frame, estimate="median")) - worth) ** 2))


SALES, _ = sales(1400)
FRESH, FRESH_WORTH = sales(500, seed=1)


@pytest.fixture(scope="module")
def model():
    return ridgebeam.fit(SALES, target="price")


def test_it_recovers_the_truth_and_says_how(model):
    card = model.card
    assert miss(model, FRESH, FRESH_WORTH) < 0.045
    assert (card["basis"], card["target_transform"], set_aside(card)) == ("auto", "log", [])
    assert (card["surface"]["latitude"], card["surface"]["longitude"]) == ("lattitude", "Longtitude")
    assert {"lines", "levels", "flags", "pairs", "surface"} <= card["lambdas"].keys()
    assert any("'lattitude' and 'Longtitude' are coordinates" in choice for choice in card["choices"])
    assert (card["cv"]["folds"], card["cv"]["scheme"]) == (1, "holdout")
    assert "Validation stopped after 1 of 5 folds. cv=5 scores them all." in card["choices"]
    assert card["cv"]["curve"][card["cv"]["chosen"]]["lambda"] == card["lambda"]
    assert all(candidate["se"] > 0 for candidate in card["cv"]["curve"])
    assert card["learning_curve"][0]["score"] > card["learning_curve"][-1]["score"]


def test_the_validation_score_is_the_first_folds_when_all_are_scored(model):
    every = ridgebeam.fit(SALES, target="price", cv=5).card["cv"]
    assert (every["folds"], every["scheme"]) == (5, "folds")
    assert model.card["cv"]["curve"][every["chosen"]]["score"] == pytest.approx(every["fold_scores"][-1])


def test_contributions_add_up_to_the_prediction(model):
    answer = model.explain(FRESH[:50])
    totals = [answer["baseline"] + sum(row["contributions"].values()) for row in answer["rows"]]
    np.testing.assert_allclose(np.exp(totals), model.predict(FRESH[:50]), rtol=1e-9)


def test_the_same_rows_give_the_same_model_in_any_unit(model):
    def moved(frame):
        return frame.assign(area=frame.area * 0.0929 + 1e6, price=frame.price / 1000)

    again = ridgebeam.fit(moved(SALES), target="price")
    np.testing.assert_allclose(again.predict(moved(FRESH)) * 1000, model.predict(FRESH), rtol=1e-6)


def test_curves_stay_tame_far_outside_the_training_range(model):
    later = model.predict(FRESH.assign(sold=pd.Timestamp("2060-01-01")))
    np.testing.assert_allclose(later, model.predict(FRESH.assign(sold=SALES.sold.max())), rtol=0.05)
    huge = model.predict(FRESH.assign(area=1e12))
    np.testing.assert_allclose(huge, model.predict(FRESH.assign(area=SALES.area.max())), rtol=0.25)


@pytest.mark.parametrize("wrong", [10, 0, 5e9])
def test_dirty_prices_are_set_aside_and_move_nothing(model, wrong):
    dirty, rows = SALES.copy(), list(range(7, len(SALES), 50))
    dirty.loc[rows, "price"] = wrong
    fitted = ridgebeam.fit(dirty, target="price")
    assert set_aside(fitted.card) == rows
    assert (fitted.card["train"]["rows"], fitted.card["target_transform"]) == (len(SALES) - len(rows), "log")
    assert np.abs(fitted.predict(FRESH) / model.predict(FRESH) - 1).mean() < 0.02


def test_an_update_learns_a_new_level_and_screens_its_rows(model):
    more, _ = sales(300, seed=2)
    more.loc[:149, "price"] *= np.where(more.kind[:150] == "flat", 1.5, 1)
    more.loc[:149, "kind"] = more.kind[:150].replace("flat", "loft")
    more.loc[299, "price"] = 1
    updated, flats = model.update(more), FRESH[FRESH.kind == "flat"]
    premium = updated.predict(flats.assign(kind="loft")) / updated.predict(flats)
    assert set_aside(updated.card) == [299]
    assert np.median(premium) == pytest.approx(1.5, rel=0.08)


@pytest.mark.parametrize(
    "target",
    [
        lambda x, rng: np.exp(x[:, 0] + 1.5 * rng.normal(size=len(x))),
        lambda x, rng: x[:, 0] + rng.standard_t(2, len(x)),
        lambda x, rng: rng.poisson(np.exp(2 + 0.7 * x[:, 0])).astype(float),
        lambda x, rng: (rng.random(len(x)) < 0.4) * rng.lognormal(5 + x[:, 0]),
        lambda x, rng: np.where(x[:, 0] < -1.6, 0, 100 + 10 * x[:, 1]),
    ],
    ids=["lognormal", "student", "counts", "mostly zero", "foreseen zeros"],
)
def test_honest_tails_and_zeros_are_kept(target):
    assert len(set_aside(ridgebeam.fit(*normal_table(1300, target)).card)) <= 3


@pytest.mark.parametrize(
    ("target", "degree"),
    [
        (lambda x, rng: 30 + x @ [1, 2, 3, 4], 1),
        (lambda x, rng: 30 + x @ [1, 2, 3, 4] + rng.normal(size=len(x)), 1),
        (lambda x, rng: 8 + 3 * x[:, 0] ** 2 + x[:, 1] * x[:, 2], 2),
    ],
    ids=["line", "noisy line", "quadratic"],
)
def test_a_plain_truth_gets_a_plain_model(target, degree):
    card = ridgebeam.fit(*normal_table(300, target)).card
    assert (card["degree"], card["target_transform"]) == (degree, "none")


def test_it_beats_boosted_trees_on_friedmans_function():
    (x, y), (fresh, truth) = (
        make_friedman1(1300, noise=1, random_state=0),
        make_friedman1(500, random_state=1),
    )
    ours, trees = ridgebeam.fit(x, y), HistGradientBoostingRegressor(random_state=0).fit(x, y)
    assert np.std(ours.predict(fresh) - truth) < 0.6 * np.std(trees.predict(fresh) - truth)


def test_seasons_carry_on_past_the_last_date():
    days = pd.date_range("2020-01-01", periods=1300)
    truth = 100 + 20 * np.sin(2 * np.pi * days.day_of_year / 365.25) + 15 * (days.day_of_week >= 5)
    frame = pd.DataFrame({"day": days, "visits": truth + np.random.default_rng(0).normal(0, 3, len(days))})
    model = ridgebeam.fit(frame[:1100], target="visits")
    assert np.abs(model.predict(frame[1100:]) - truth[1100:]).to_numpy().max() < 3
    assert any("may also repeat" in choice for choice in model.card["choices"])


def test_each_level_may_have_its_own_slope():
    x, noise = normal_table(1300, lambda x, rng: rng.normal(0, 0.2, len(x)))
    level = np.arange(1300) % 5
    frame = pd.DataFrame({"x": x[:, 0], "shop": np.array(list("abcde"))[level]})
    frame["y"] = np.array([1, -2, 0, 3, -1])[level] * x[:, 0] + noise
    assert ridgebeam.fit(frame, target="y").card["test"]["rmse"] < 0.3


def test_the_test_rows_take_no_part_in_any_choice():
    frame = SALES[:500].assign(sold=pd.date_range("2020-01-01", periods=500))
    spoiled = frame.assign(price=np.r_[frame.price[:400], frame.price[400:][::-1]])
    first, second = (ridgebeam.fit(own, target="price", time="sold").card for own in (frame, spoiled))
    assert first["cv"]["fold_scores"] == second["cv"]["fold_scores"]
    assert second["test"]["rmse"] > 2 * first["test"]["rmse"]


def test_rows_of_no_weight_teach_nothing():
    junk = SALES[:400].assign(price=SALES.price[:400] * 3, trust=0)
    frame = pd.concat([SALES[400:].assign(trust=7e9), junk])
    assert miss(ridgebeam.fit(frame, target="price", weight="trust"), FRESH, FRESH_WORTH) < 0.06


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (["p", "q"], {}),
        (["geoLat", "geo_lng"], {}),
        (["long", "lat"], {"latitude": "long", "longitude": "lat"}),
    ],
)
def test_coordinates_come_from_values_names_or_options(names, options):
    frame = SALES[:1300].rename(columns=dict(zip(SALES.columns, names, strict=False)))
    surface = ridgebeam.fit(frame[frame.columns[::-1]], target="price", **options).card["surface"]
    assert [surface["latitude"], surface["longitude"]] == names


def test_lookalike_names_are_no_coordinates():
    x, y = normal_table(200, lambda x, rng: np.sin(3 * x[:, 0]))
    card = ridgebeam.fit(
        pd.DataFrame(x, columns=["altitude", "long", "latency", "z"]).assign(y=y), target="y"
    ).card
    assert (card["basis"], card["surface"]) == ("auto", None)


def test_a_coordinate_must_be_a_number():
    with pytest.raises(InvalidInput, match="'kind' does not hold numbers"):
        ridgebeam.fit(SALES[:100], target="price", latitude="kind", longitude="area")


def test_a_city_sales_file_fits_as_it_is(public_data):
    card = ridgebeam.fit(public_data / "nyc_staten_island.csv", target="SALE PRICE").card
    assert 20 < len(set_aside(card)) < 80
    assert card["test"]["mdape_percent"] < 16


@pytest.mark.parametrize("rows", [20, 50, 200])
@pytest.mark.parametrize(
    ("low", "curve", "noise"),
    [
        (-3, lambda x: 1 + 2 * x + 3 * x**2, 0),
        (-3, lambda x: 1 + 2 * x + 3 * x**2, 0.1),
        (0.06, lambda x: x**2, 0),
        (0.06, lambda x: x**3, 0),
        (0.06, lambda x: 5 * x, 0),
        (-3, np.exp, 0),
    ],
    ids=["parabola", "noisy parabola", "square", "cube", "line", "exponential"],
)
def test_an_exact_curve_is_fitted_on_its_own_scale_with_every_row(rows, low, curve, noise):
    x = np.linspace(low, 3, rows)
    model = ridgebeam.fit(x[:, None], curve(x) + np.random.default_rng(0).normal(0, noise, rows))
    assert set_aside(model.card) == []
    np.testing.assert_allclose(model.predict(x[:, None]), curve(x), atol=1e-3 + 2 * noise)


def test_an_exact_product_is_no_reason_for_logarithms():
    x = np.random.default_rng(0).uniform(0.01, 5, (1500, 2))
    model = ridgebeam.fit(x, x[:, 0] * x[:, 1])
    assert set_aside(model.card) == []
    np.testing.assert_allclose(model.predict(x), x[:, 0] * x[:, 1], atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_zero_under_a_given_logarithm_is_set_aside_in_any_part(seed):
    x, y = normal_table(60, lambda x, rng: np.abs(3 + x[:, 0] + rng.normal(size=len(x))))
    y[11] = 0
    assert set_aside(ridgebeam.fit(x, y, target_transform="log", seed=seed).card) == [11]
