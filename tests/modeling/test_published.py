"""Certified and published answers, through a real server."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tests.servers import Server

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{at}" for at in range(1, 6))]


@pytest.fixture(scope="module")
def post(public_data, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("published")) as server:

        def post(route, table, **options):
            body = (
                table.to_csv(index=False)
                if isinstance(table, pd.DataFrame)
                else (public_data / table).read_bytes()
            )
            answer = server.http.post(route, content=body, params=options)
            assert answer.is_success, answer.text
            return answer.json()

        yield post


def weights(card, field="value"):
    intercept = card["intercept" if field == "value" else "intercept_std_error"]
    return [intercept, *(term[field] for term in card["coefficients"])]


def worst_error(found, certified):
    pairs = [(Fraction(ours), Fraction(theirs)) for ours, theirs in zip(found, certified, strict=True)]
    return max((abs(ours / theirs - 1) for ours, theirs in pairs if theirs), default=0)


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_digits(post, public_data, name):
    certified = json.loads((public_data / "nist/certified.json").read_text())[name]
    intercept, start = ("free", 0) if certified["intercept"] else ("none", 1)
    card = post(
        "/fit",
        f"nist/{name}.csv",
        target="y",
        degree=certified["degree"],
        penalty="none",
        intercept=intercept,
    )
    assert worst_error(weights(card)[start:], certified["coefficients"]) < 1e-10
    assert worst_error(weights(card, "std_error")[start:], certified["standard_errors"]) < 1e-7


def test_bishops_tables(post, public_data):
    published = json.loads((public_data / "bishop_published.json").read_text())
    for degree, column in published["table_1_1"].items():
        card = post("/fit", "bishop_sine.csv", target="t", degree=degree, penalty="none")
        assert_allclose(weights(card), np.array(column, float), rtol=1e-4, atol=0.005)
    for lam, column in zip((1.0375e-7, 10), published["table_1_2"].values(), strict=True):
        card = post(
            "/fit",
            "bishop_sine.csv",
            target="t",
            degree=9,
            standardize=False,
            intercept="penalized",
            **{"lambda": lam},
        )
        assert_allclose(weights(card), np.array(column, float), atol=0.005)


def test_prostate_least_squares(post, public_data):
    published, frame = (
        json.loads((public_data / "prostate_published.json").read_text()),
        pd.read_csv(public_data / "prostate.csv"),
    )
    names = published["terms"][1:]
    frame[names] = (frame[names] - frame[names].mean()) / frame[names].std()
    card = post("/fit", frame[frame["train"] == "T"], target="lpsa", basis="linear", penalty="none")
    assert_allclose(weights(card), np.array(published["coefficients"], float), atol=5e-4)
    scores = post("/evaluate", frame[frame["train"] == "F"])
    assert (round(scores["metrics"]["mse"], 3), round(scores["metrics"]["mse_se"], 3)) == (0.521, 0.179)
    assert scores["warnings"] == []


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_spectra_with_more_columns_than_rows(post, penalty):
    card = post("/fit", "gasoline_nir.csv", target="octane", penalty=penalty)
    assert len(card["coefficients"]) == 401 and card["test"]["r2"] > 0.9


def test_columns_that_add_up_to_the_target_are_named(post):
    warnings = post("/fit", "bike_sharing_daily.csv", target="cnt")["warnings"]
    assert [warning["columns"] for warning in warnings if warning["code"] == "possible_leak"] == [
        ["casual", "registered"]
    ]


@pytest.mark.parametrize(
    ("name", "target", "least"),
    [("ames", "SalePrice", 0.8), ("king_county", "price", 0.8), ("nyc_staten_island", "SALE PRICE", 0.3)],
)
def test_raw_sales_files_fit_with_only_a_target(post, name, target, least):
    card = post("/fit", f"{name}.csv", target=target)
    assert card["test"]["r2"] > least and card["cv"]["folds"] >= 1
    assert "training_overlap" in [warning["code"] for warning in post("/evaluate", f"{name}.csv")["warnings"]]
