import html
import random
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import ridgebeam
from ridgebeam.web.report import number, render_report


def words(report):
    """What a reader sees outside the plots."""
    markup = re.sub(r"<(style|svg).*?</\1>", "", report, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def plotted(report):
    return set(re.findall(r'aria-label="Plot: ([^"]*)"', report))


def assert_reads_well(report):
    assert "This model estimates" in words(report)
    assert re.findall(r"\b(?:None|nan|inf|Undefined)\b", words(report)) == []


@pytest.fixture(scope="module")
def houses(examples):
    return pd.read_csv(examples / "houses.csv")


@pytest.fixture(scope="module")
def default_card(houses):
    return ridgebeam.fit(houses, target="price").card


@pytest.fixture(scope="module")
def polynomial_card(houses):
    return ridgebeam.fit(houses, target="price", features=["sqft", "beds"], degree=[1, 2, 3]).card


def test_the_default_fit_has_a_summary_effects_and_a_map(default_card):
    report = render_report(default_card)
    summary = words(report).split("How accurate")[0]
    assert f"On {default_card['test']['rows']} test rows" in summary
    assert f"{default_card['test']['mae']:,.0f} average error" in summary
    assert "sqft" in summary
    assert "location (latitude, longitude)" in summary
    assert "Coefficient of dispersion" in words(report)
    assert plotted(report) >= {"Estimated against actual", "Residuals", "sqft", "Location", "Learning curve"}
    assert_reads_well(report)


def test_a_polynomial_shows_how_it_was_chosen(polynomial_card):
    expected = {"Cross-validation", "Error by degree", "Learning curve", "Weight paths"}
    assert plotted(render_report(polynomial_card)) >= expected


@pytest.mark.parametrize("penalty", ["ridge", "none"])
def test_a_linear_model_shows_what_a_step_in_each_column_does(houses, penalty):
    features = ["sqft", "area", "sale_date"]
    model = ridgebeam.fit(houses, target="price", basis="linear", penalty=penalty, features=features)
    shown = words(render_report(model.card))
    size, by_size = re.search(r"sqft: up by (\d+) (\S+)", shown).groups()
    low, high, by_area = re.search(r"area: from (.+?) to (.+?) ([+−]\S+)", shown).groups()
    days, by_date = re.search(r"sale_date: (\d+) days later (\S+)", shown).groups()
    house = {"sqft": 1500, "area": low, "sale_date": pd.Timestamp("2023-01-01")}
    later = house["sale_date"] + pd.Timedelta(days=int(days))
    steps = [{}, {"sqft": 1500 + int(size)}, {"area": high}, {"sale_date": later}]
    start, *moved = model.predict(pd.DataFrame([house | step for step in steps]))
    assert [f"{price - start:+,.0f}".replace("-", "−") for price in moved] == [by_size, by_area, by_date]


def test_a_linear_models_columns_rank_by_what_they_do_to_the_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "plot": rng.choice(["usual", "odd"], 500, p=[0.99, 0.01]),  # the largest weight, on few rows
            "pool": rng.choice(["yes", None], 500),
            "size": rng.normal(5000, 1000, 500),  # the smallest weight
        }
    )
    parts = pd.DataFrame(
        {
            "plot": 50 * (table["plot"] == "odd"),
            "pool": 20 * table["pool"].notna(),
            "size": table["size"] / 50,
        }
    )
    card = ridgebeam.fit(table.assign(y=parts.sum(axis=1)), target="y", basis="linear").card
    shown = words(render_report(card))
    assert "depends most on size , pool and plot" in shown
    shares = [float(re.search(rf"{name} ([\d.]+)%", shown)[1]) / 100 for name in parts]
    assert shares == pytest.approx((parts.std() / parts.std().sum()).tolist(), abs=0.02)


def test_it_needs_no_other_file(default_card):
    report = render_report(default_card)
    links = re.findall(r'(?:href="|src="|url\()(.{5})', report)
    assert links
    assert all(link.startswith(("#", "data:")) for link in links)
    assert "<script" not in report


@pytest.mark.parametrize(
    ("rows", "options", "phrase"),
    [
        (1, {}, "built from 1 row."),
        (8, {}, "no test rows"),
        (200, {"basis": "linear", "penalty": "none"}, "Standard error"),
        (200, {"basis": "linear", "penalty": "lasso"}, "a lasso penalty"),
        (200, {"basis": "linear", "max_norm": [1e6, 1e8, 1e10]}, "Cross-validation"),
        (200, {"basis": "linear", "lambda": [0, 0.01, 100], "cv": "loo"}, "one row at a time"),
        (200, {"basis": "spline", "loss": "huber"}, "a smooth curve for each column"),
        (200, {"degree": 0}, "up to degree 0"),
        (200, {"method": "knn"}, "most similar training row"),
        (200, {"method": "knn", "target": "area"}, "gave the right label"),
    ],
)
def test_every_kind_of_model_reads_well(houses, rows, options, phrase):
    table = houses[["price", "sqft", "beds", "area"]][:rows]
    report = render_report(ridgebeam.fit(table, **{"target": "price"} | options).card)
    assert phrase in words(report)
    assert_reads_well(report)


def test_an_updated_model_says_what_was_added(houses):
    model = ridgebeam.fit(houses[:300], target="price", basis="linear").update(houses[300:400])
    report = render_report(model.card)
    assert "100 rows added" in words(report)
    assert_reads_well(report)


@pytest.mark.parametrize("seed", range(6))
def test_any_optional_part_may_be_null(default_card, polynomial_card, seed):
    parts = "coefficients effects surface cv learning_curve path verdict test ratio_study residuals lambda"
    dropped = random.Random(seed).sample(parts.split(), 2 * seed + 1)
    assert_reads_well(render_report([default_card, polynomial_card][seed % 2] | dict.fromkeys(dropped)))


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_a_target_of_any_size_is_drawn(scale):
    x = np.random.default_rng(0).normal(size=(60, 2))
    assert_reads_well(render_report(ridgebeam.fit(x, scale * (x[:, 0] + x[:, 1] ** 3), basis="linear").card))


def test_hostile_names_stay_text(hostile_names, hostile_table):
    report = render_report(ridgebeam.fit(hostile_table, target=hostile_names[0], basis="linear").card)
    assert "<img" not in report
    assert all(words(report).count(name) >= 2 for name in hostile_names)
    assert "Weight paths" in plotted(report)


def test_threads_give_the_same_report(polynomial_card):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(render_report, [polynomial_card] * 4)) == {render_report(polynomial_card)}


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.012345, "0.0123"), (-7.0, "−7"), (214506.7, "214,507"), (-0.0, "0"), (None, "–")],
)
def test_numbers_are_written_for_people(value, text):
    assert number(value) == text
