"""Batches, partitions and updates are one merge: each equals a fit on all the rows at once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ridgebeam
from ridgebeam.errors import InvalidInput
from ridgebeam.library import Model
from ridgebeam.modeling.fit import fit
from ridgebeam.modeling.rows import scan
from ridgebeam.modeling.update import update
from ridgebeam.schemas.options import EvaluateOptions, FitOptions, PredictOptions, UpdateOptions
from ridgebeam.settings import Limits
from ridgebeam.tables.opening import open_table
from tests.modeling.problems import codes_of, sales, scores_of, weights_of

SMALL = Limits(max_held_cells=1000)
MORE_AREAS = ("North", "South", "Docks", "West", "Zenith")


def streamed(source, limits=SMALL, **options):
    table = open_table(source, {}, limits)
    assert not table.held
    return fit(table, FitOptions.parse({"target": "price"} | options), limits)


def written(folder, *frames):
    paths = [folder / f"{len(frames)}-{at}.csv" for at in range(len(frames))]
    for frame, path in zip(frames, paths, strict=True):
        frame.to_csv(path, index=False)
    return paths


@pytest.mark.parametrize(
    "options",
    [
        {"basis": "linear"},
        {"degree": 2},
        {"degree": 2, "standardize": False, "intercept": "penalized"},
        {"basis": "linear", "penalty": "lasso", "cv": 3},
        {"basis": "linear", "weight": "w", "target_transform": "log"},
        {"basis": "linear", "group": "street"},
        {"basis": "linear", "fold_column": "street"},
        {"terms": ["ln(sqft)", "age"], "penalty": "none"},
    ],
)
def test_updates_equal_the_refit_with_new_levels(options):
    pieces = [sales(400), sales(150, 1, MORE_AREAS), sales(90, 2, MORE_AREAS)]
    pieces = [
        piece.assign(w=1.0 + at + piece.index % 3, street=piece.index % 11) for at, piece in enumerate(pieces)
    ]
    model, everything = ridgebeam.fit(pieces[0], target="price", **options), pd.concat(pieces)
    for piece in pieces[1:]:
        model = model.update(piece)
    refit = ridgebeam.fit(everything, target="price", **options)
    assert model.card["rows"] == 640 and model.card["lambda"] == pytest.approx(refit.card["lambda"], rel=1e-9)
    assert_allclose(scores_of(model), scores_of(refit), rtol=1e-8)
    assert_allclose(weights_of(model), weights_of(refit), rtol=1e-7)
    assert_allclose(*(own.predict(everything, estimate="median") for own in (model, refit)), rtol=1e-9)
    assert_allclose(
        model.predict(everything), refit.predict(everything), rtol=1e-3 if "weight" in options else 1e-9
    )
    if "weight" not in options:
        assert model.card["test"]["mse"] == pytest.approx(refit.card["test"]["mse"], rel=1e-8)


def test_the_parent_is_scored_before_it_learns_and_a_month_posted_twice_counts_once():
    parent, month = ridgebeam.fit(sales(400), target="price", basis="linear"), sales(60, 1)
    child = parent.update(month)
    assert child.card["update"]["parent_score"]["mse"] == pytest.approx(
        parent.evaluate(month)["metrics"]["mse"]
    )
    again = child.update(month.sample(frac=1, random_state=0))
    assert (again.card["update"]["added"], again.card["update"]["skipped"]) == (0, 60)
    assert_allclose(weights_of(again), weights_of(child), rtol=1e-12)
    overlapping = child.update(pd.concat([month[:25], sales(400)[:5], sales(10, 2)])).card
    assert (overlapping["update"]["added"], overlapping["update"]["skipped"], overlapping["rows"]) == (
        10,
        30,
        470,
    )
    assert "training_overlap" in codes_of(child.evaluate(month))


def test_a_cards_shares_are_those_of_all_the_rows_learned():
    first, second = sales(300), sales(100, 1, MORE_AREAS)
    model = ridgebeam.fit(first, target="price", basis="linear")
    for own, rows in (model, first), (model.update(second), pd.concat([first, second])):
        area = next(column for column in own.card["columns"] if column["name"] == "area")
        shares = dict(zip(area["levels"], area["shares"], strict=True))
        assert shares == pytest.approx(rows["area"].value_counts(normalize=True).to_dict())


def test_an_update_with_nothing_new_changes_no_prediction():
    frame = sales(400).eval("price = price + (sqft - 2000) ** 2 / 10")
    parent = ridgebeam.fit(frame, target="price")
    assert parent.card["lambdas"], "the default fit should have chosen curves"
    child = parent.update(frame[100:200])
    assert child.card["update"]["skipped"] == 100 and child.card["test"] == parent.card["test"]
    assert (child.predict(frame) == parent.predict(frame)).all()


def test_small_updates_are_remembered_without_rewriting_the_old_hashes():
    model = first = ridgebeam.fit(sales(800), target="price", basis="linear")
    months = [sales(40, seed) for seed in (1, 2, 3)]
    for at, month in enumerate(months):
        model = model.update(month)
        assert (model._trained.memory.hashes is first._trained.memory.hashes) == (at < 2)
        summary = model.update(pd.concat([*months[: at + 1], sales(5, 9)])).card["update"]
        assert (summary["added"], summary["skipped"]) == (5, 40 * (at + 1))
        assert "training_overlap" in codes_of(model.evaluate(month))


def test_where_identical_rows_are_ordinary_new_ones_are_kept():
    def survey(rows, seed):
        random = np.random.default_rng(seed)
        beds = random.integers(1, 5, rows)
        return pd.DataFrame({"beds": beds, "price": beds + random.integers(0, 3, rows)})

    child = ridgebeam.fit(survey(1000, 0), target="price", basis="linear").update(survey(200, 1))
    assert child.card["rows"] == 1200
    assert child.update(survey(200, 1)).card["rows"] == 1200


def test_an_old_stretch_is_skipped_even_where_rows_often_repeat():
    frame = sales(900)
    parent = ridgebeam.fit(pd.concat([frame, frame[::6]]), target="price", basis="linear")
    summary = parent.update(
        pd.concat([sales(500, 1), frame[100:140], sales(50, 2), frame[600:601], sales(9, 3)])
    ).card["update"]
    assert (summary["added"], summary["skipped"]) == (560, 40)


def test_a_column_that_was_constant_cannot_start_to_vary():
    parent = ridgebeam.fit(sales(30, areas=["North"]).assign(year=2024), target="price", basis="linear")
    assert parent.update(sales(10, 1, ["North"]).assign(year=2024)).card["rows"] == 40
    for rows, name in [(sales(10, 1), "area"), (sales(10, 1, ["North"]).assign(year=2025), "year")]:
        with pytest.raises(InvalidInput, match=f"'{name}' was constant"):
            parent.update(rows)


@pytest.mark.parametrize("linked_by", ["cells", "PID"])
def test_a_streamed_split_keeps_together_whatever_repeats(tmp_path, linked_by):
    # With more columns than rows, a model can recall any test row whose twin it has seen.
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 501))).add_prefix("x")
    twice = pd.concat([noise, noise + 1e-6 * (linked_by == "PID")]).rename(columns={"x0": "price"})
    twice.insert(0, "Order", np.arange(600))
    twice.insert(1, "PID", np.arange(600) % (300 if linked_by == "PID" else 600) + 7000)
    trained = streamed(written(tmp_path, twice), Limits(max_held_cells=100_000), basis="linear")
    assert Model(trained).card["test"]["r2"] < 0.05


def test_a_map_that_was_outgrown_asks_for_a_full_fit():
    parent = ridgebeam.fit(sales(300), target="price", basis="spline")
    assert "feature_map_aged" not in codes_of(parent.update(sales(50, 1)).card)
    assert "feature_map_aged" in codes_of(parent.update(sales(400, 1)).card)


@pytest.mark.parametrize(
    ("options", "why"),
    [({"method": "knn"}, "knn"), ({"loss": "huber"}, "huber"), ({"degree": 1, "time": "age"}, "time")],
)
def test_a_model_that_cannot_be_updated_exactly_says_why(options, why):
    with pytest.raises(InvalidInput, match=why):
        ridgebeam.fit(sales(100), target="price", **options).update(sales(10, 1))


def test_a_streamed_fit_equals_the_held_one_and_ignores_partitions(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "SAMPLE_ROWS", 500)
    frame = pd.concat([sales(3000), sales(5, 1, ["Late"]), sales(3000)[:100]], ignore_index=True)
    frame.loc[2900, "price"] = np.nan
    whole = Model(streamed(written(tmp_path, frame), degree=2))
    split = Model(streamed(written(tmp_path, frame[:700], frame[700:2000], frame[2000:]), degree=2))
    assert_allclose(scores_of(whole), scores_of(split), rtol=1e-10)
    assert whole.card["test"] == pytest.approx(split.card["test"])
    assert split.card["rows"] == 3104 and split.card["warnings"][0]["rows"] == [2900]
    held = ridgebeam.fit(frame, target="price", degree=2, lambda_=whole.card["lambda"])
    assert_allclose(split.predict(frame), held.predict(frame), rtol=1e-9)


def test_a_streamed_fit_validates_by_time(tmp_path):
    frame, options = sales(2000), {"basis": "linear", "time": "age"}
    expected = scores_of(ridgebeam.fit(frame, target="price", **options))
    assert_allclose(scores_of(Model(streamed(written(tmp_path, frame), **options))), expected, rtol=1e-9)


def test_a_streamed_update_equals_the_streamed_refit(tmp_path):
    old, new = sales(2000), sales(1500, 1, MORE_AREAS)
    paths = written(tmp_path, old, pd.concat([new, old[:50]]))
    child = Model(
        update(streamed(paths[0], basis="linear"), open_table(paths[1], {}, SMALL), UpdateOptions(), SMALL)
    )
    refit = Model(streamed(written(tmp_path, pd.concat([old, new])), basis="linear"))
    assert child.card["update"]["skipped"] == 50
    assert_allclose(scores_of(child), scores_of(refit), rtol=1e-9)
    assert_allclose(child.predict(new), refit.predict(new), rtol=1e-9)


def test_streamed_predictions_and_scores_count_rows_in_the_whole_table(tmp_path):
    model, frame = (
        ridgebeam.fit(sales(300), target="price", basis="linear"),
        sales(2000, 1).astype({"sqft": object}),
    )
    frame.loc[[3, 1900], "area"] = "Atlantis"
    paths = written(tmp_path, frame[:1000], frame[1000:])
    assert model._trained.model.evaluate(open_table(paths, {}, SMALL), EvaluateOptions()) == model.evaluate(
        frame
    )
    frame.loc[1500, "sqft"] = "big"
    paths = written(tmp_path, frame[:1000], frame[1000:])
    answer = model._trained.model.predict(
        open_table(paths, {}, SMALL), PredictOptions(on_error="skip")
    ).answer()
    assert answer["warnings"][0]["rows"] == [3, 1900] and [error["row"] for error in answer["errors"]] == [
        1500
    ]
    assert [row for row, value in enumerate(answer["predictions"]) if value is None] == [1500]


@pytest.mark.parametrize(
    "options", [{"method": "knn"}, {"loss": "absolute"}, {"cv": "loo"}, {"keep_rows": True}]
)
def test_a_method_that_must_hold_every_row_says_so(tmp_path, options):
    with pytest.raises(InvalidInput, match="max_held_cells"):
        streamed(written(tmp_path, sales(1000)), **options)
