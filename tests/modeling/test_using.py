"""Predictions, intervals, scores, reasons and the export file."""

import hashlib
import pickle

import msgspec
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ridgebeam
from ridgebeam.errors import InvalidInput
from ridgebeam.schemas.answers import Comparables, Evaluation, Explanation
from ridgebeam.schemas.card import Card
from tests.modeling.problems import codes_of, sales

HOUSE = {"sqft": 2000, "area": "North", "age": 10}
KINDS = [
    {},
    {"basis": "linear", "penalty": "none"},
    {"degree": 3, "target_transform": "log"},
    {"basis": "spline"},
    {"terms": ["ln(sqft)", "sqft*age"], "loss": "huber"},
    {"degree": 0},
]


@pytest.fixture(scope="module")
def model():
    return ridgebeam.fit(sales(1000), target="price", basis="linear", keep_rows=True)


@pytest.fixture(scope="module")
def fresh():
    return sales(3000, seed=1)


def test_columns_are_matched_by_name_and_one_row_equals_a_batch(model, fresh):
    expected = model.predict(fresh[:20])
    assert_allclose(model.predict(fresh[:20].iloc[:, ::-1].rename(columns=str.upper)), expected, rtol=1e-14)
    assert_allclose([model.predict(row)[0] for row in fresh[:20].to_dict("records")], expected, rtol=1e-14)


def test_an_unseen_level_counts_as_the_average_one(model):
    answer = model.predict_in_full([HOUSE, HOUSE | {"area": "Atlantis"}]).answer()
    assert [(w["code"], w["column"], w["rows"]) for w in answer["warnings"]] == [
        ("unseen_category", "area", [1])
    ]
    everywhere = model.predict([HOUSE | {"area": area} for area in sales(1000)["area"]])
    assert answer["predictions"][1] == pytest.approx(everywhere.mean())


def test_a_blank_category_is_a_level_of_its_own():
    frame = sales(400)
    frame.loc[:99, ["area", "price"]] = pd.DataFrame({"area": None, "price": frame["price"][:100] + 200_000})
    model = ridgebeam.fit(frame, target="price", basis="linear")
    blank, north = model.predict([HOUSE | {"area": None}, HOUSE])
    assert blank - north > 190_000


@pytest.mark.parametrize("options", KINDS[:4])
@pytest.mark.parametrize("sqft", [-1e9, 1e9])
def test_a_wild_input_gets_a_finite_answer_and_a_warning(options, sqft):
    answer = ridgebeam.fit(sales(300), target="price", **options).predict_in_full(
        [HOUSE, HOUSE | {"sqft": sqft}], interval=0.9
    )
    assert np.isfinite([answer.values, answer.lower, answer.upper]).all()
    assert [(w["code"], w["column"], w["rows"]) for w in answer.warnings] == [("extrapolation", "sqft", [1])]


def test_a_time_as_the_id_comes_back_as_text(model):
    table = pd.DataFrame([HOUSE]).assign(seen=pd.Timestamp("2024-05-06 07:08:09").as_unit("ns"))
    assert model.predict_in_full(table, id="seen").answer()["ids"][0].startswith("2024-05-06 07:08:09")


def test_an_input_that_overflows_is_refused():
    with pytest.raises(InvalidInput, match="Row 0, column 'sqft'"):
        ridgebeam.fit(sales(100), target="price", degree=3).predict(HOUSE | {"sqft": 1e300})


def test_missing_values_defaults_and_absent_columns():
    frame = sales(200).assign(sold=pd.date_range("2020-01-01", periods=200))
    model = ridgebeam.fit(frame, target="price", basis="linear", test_size=0, defaults={"AREA": "East"})
    expected = model.predict(
        {"sqft": 2000, "area": "East", "age": frame["age"].median(), "sold": "2020-07-18"}
    )
    answer = model.predict_in_full({"sqft": 2000, "age": None}, allow_missing=True)
    assert_allclose(answer.values, expected)
    assert [(w["code"], w["column"]) for w in answer.warnings] == [
        ("missing_value", "age"),
        ("missing_value", "sold"),
    ]
    with pytest.raises(InvalidInput, match=r"'age'.*Did you mean 'ages'"):
        model.predict({"sqft": 2000, "ages": 3, "sold": "2020-07-18"})


def test_under_a_log_target_the_mean_is_unbiased_in_total_and_the_median_halves_the_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=(40_000, 1))
    y = np.exp(1 + 0.5 * x[:, 0] + 0.8 * random.normal(size=40_000))
    model = ridgebeam.fit(x[:20_000], y[:20_000], basis="linear", target_transform="log")
    assert model.predict(x[20_000:]).sum() == pytest.approx(y[20_000:].sum(), rel=0.03)
    assert (model.predict(x[20_000:], estimate="median") < y[20_000:]).mean() == pytest.approx(0.5, abs=0.015)
    with pytest.raises(InvalidInput, match=r"Row 2.*logarithm"):
        ridgebeam.fit(x[:3], [1, 2, 0], basis="linear", target_transform="log")


@pytest.mark.parametrize(
    "options", [{"basis": "linear"}, {"method": "knn"}, {"degree": 1, "loss": "absolute", "penalty": "none"}]
)
def test_intervals_cover_and_widen_where_the_noise_grows(options):
    random = np.random.default_rng(0)
    x = random.uniform(1, 10, (12_000, 1))
    y = 5 * x[:, 0] + x[:, 0] * random.normal(size=12_000)
    model = ridgebeam.fit(x[:6000], y[:6000], **options)
    assert model.evaluate(x[6000:], y[6000:], interval=0.9)["metrics"]["coverage"] == pytest.approx(
        0.9, abs=0.02
    )
    answer = model.predict_in_full(np.array([[2.0], [9.0]]), interval=0.9)
    narrow, wide = answer.upper - answer.lower
    assert wide > 2.5 * narrow


def test_an_interval_that_the_rows_cannot_support_says_how_many_it_needs():
    with pytest.raises(InvalidInput, match=r"needs 99 test rows.*had 20"):
        ridgebeam.fit(sales(100), target="price", basis="linear").predict_in_full(HOUSE, interval=0.99)


def test_scores_by_weight_and_by_segment(model, fresh):
    table = fresh.assign(
        w=np.where(fresh["area"] == "North", 7, 0), kind=np.where(fresh["sqft"] > 2000, "big", None)
    )
    answer, errors = model.evaluate(table, by="area"), (model.predict(fresh) - fresh["price"]) ** 2
    Evaluation.model_validate(answer)
    assert answer["warnings"] == []
    assert (answer["metrics"]["mse"], answer["metrics"]["mse_se"]) == pytest.approx(
        (errors.mean(), errors.sem())
    )
    by_area = {segment["value"]: segment["metrics"]["mse"] for segment in answer["segments"]}
    assert by_area == pytest.approx(errors.groupby(fresh["area"]).mean().to_dict())
    assert model.evaluate(table, weight="w")["metrics"]["mse"] == pytest.approx(by_area["North"])
    assert [segment["value"] for segment in model.evaluate(table, by="kind")["segments"]] == ["big", None]


def test_a_paired_comparison(model, fresh):
    other = ridgebeam.fit(sales(1000), target="price", basis="linear", exclude="age")
    comparison = model.evaluate(fresh, against=other)["comparison"]
    losses = [(own.predict(fresh) - fresh["price"]) ** 2 for own in (model, other)]
    assert_allclose(
        [comparison["lower"], comparison["upper"]], stats.ttest_rel(*losses).confidence_interval(), rtol=1e-3
    )
    assert comparison["better"] == "model"


def test_training_rows_are_noticed_in_any_format(model, fresh, tmp_path):
    pd.concat([fresh[:500], sales(1000)[:30]]).to_csv(tmp_path / "mixed.csv", index=False)
    assert [(w["code"], w["count"]) for w in model.evaluate(tmp_path / "mixed.csv")["warnings"]] == [
        ("training_overlap", 30)
    ]


@pytest.mark.parametrize("options", KINDS)
@pytest.mark.parametrize("estimate", ["mean", "median"])
def test_contributions_add_up_to_the_prediction(options, estimate):
    model, rows = (
        ridgebeam.fit(sales(400), target="price", **options),
        [HOUSE, HOUSE | {"area": "Atlantis", "age": None}],
    )
    answer = model.explain(rows, estimate=estimate)
    Explanation.model_validate(answer)
    totals = np.array([answer["baseline"] + sum(row["contributions"].values()) for row in answer["rows"]])
    assert_allclose(
        np.exp(totals) if answer["scale"] == "log" else totals,
        model.predict(rows, estimate=estimate),
        rtol=1e-10,
    )


def test_a_linear_contribution_is_the_weight_times_the_distance_from_the_mean(model):
    slope = model.card["coefficients"][0]["value"]
    contributions = model.explain(HOUSE)["rows"][0]["contributions"]
    assert contributions["sqft"] == pytest.approx(slope * (2000 - sales(1000)["sqft"].mean()))


def test_comparables_are_alike_in_what_matters():
    frame = sales(2000).assign(noise=np.random.default_rng(5).normal(size=2000), id=np.arange(2000) + 9000)
    answer = ridgebeam.fit(frame, target="price", basis="linear", keep_rows=True).comparables(
        frame[17:18], k=4
    )
    Comparables.model_validate(answer)
    itself, *others = answer["rows"][0]["comparables"]
    assert itself == {
        "distance": pytest.approx(0, abs=1e-9),
        "row": frame.iloc[17].to_dict() | {"id": "9017"},
    }
    assert all(
        abs(own["row"]["sqft"] - frame["sqft"][17]) < 100 and own["row"]["area"] == frame["area"][17]
        for own in others
    )
    with pytest.raises(InvalidInput, match="keep_rows=true"):
        ridgebeam.fit(frame, target="price", basis="linear").comparables(frame[:1])


@pytest.mark.parametrize(
    ("leak", "named"),
    [
        (lambda t: t.price * 0.012, ["extra"]),
        (lambda t: (t.price / t.sqft).round(1), ["sqft", "extra"]),
        (lambda t: t.sqft * t.age, None),
    ],
)
def test_columns_that_restate_the_target(leak, named):
    warnings = ridgebeam.fit(sales(200).assign(extra=leak), target="price").card["warnings"]
    assert (
        next((warning["columns"] for warning in warnings if warning["code"] == "possible_leak"), None)
        == named
    )


@pytest.mark.parametrize("options", [*KINDS, {"method": "knn"}, {"method": "knn", "target": "area"}])
def test_a_saved_model_loads_with_the_same_card_and_predictions(options, tmp_path, fresh):
    model = ridgebeam.fit(sales(200), **{"target": "price"} | options)
    Card.model_validate(model.card)
    model.save(tmp_path / "model")
    loaded = ridgebeam.load(tmp_path / "model")
    assert loaded.card == model.card and (loaded.predict(fresh) == model.predict(fresh)).all()


def test_a_file_that_is_damaged_or_inconsistent_does_not_load(model, tmp_path):
    model.save(path := tmp_path / "model")
    file = path.read_bytes()

    def altered(change):
        change(data := msgspec.msgpack.decode(file[42:]))
        body = msgspec.msgpack.encode(data)
        return file[:10] + hashlib.sha256(body).digest() + body

    for bad in [
        pickle.dumps(model.card),
        file[:-1],
        file[:-9] + bytes([file[-9] ^ 1]) + file[-8:],
        altered(lambda data: data.update(format=2)),
        altered(lambda data: data["card"].pop("columns")),
        altered(lambda data: data["card"]["cv"].update(chosen=999)),
        altered(lambda data: data["card"]["path"]["lambdas"].pop()),
        altered(lambda data: data["rule"]["weights"].update(shape=[1], bytes=bytes(8))),
        altered(lambda data: data["rule"]["weights"].update(dtype="|O")),
        altered(lambda data: data["rule"].update(intercept=float("nan"))),
        altered(lambda data: data["rule"]["blocks"][1].update(degree=10**6)),
    ]:
        path.write_bytes(bad)
        with pytest.raises(InvalidInput):
            ridgebeam.load(path)
    path.write_bytes(altered(lambda data: None))
    assert codes_of(ridgebeam.load(path).card) == []


def test_a_card_gives_the_unit_that_a_bare_number_is_taken_in():
    frame = sales(60)
    model = ridgebeam.fit(frame.assign(sqft=frame.sqft.map("{:.0f} m²".format)), target="price", degree=1)
    assert {own["name"]: own["unit"] for own in model.card["columns"] if "unit" in own} == {"sqft": "m²"}
    assert (
        model.predict(frame).tolist()
        == ridgebeam.fit(frame, target="price", degree=1).predict(frame).tolist()
    )
