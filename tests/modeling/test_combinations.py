"""Odd tables with random options: each gives a whole, finite answer or one of our own errors."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import ridgebeam
from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.exports import export_model, import_model
from ridgebeam.schemas.card import Card

SOMETIMES = {
    "basis": ["linear", "polynomial", "spline"],
    "degree": [0, 2, 4, [0, 1, 2]],
    "penalty": ["lasso", "elastic_net", "none"],
    "lambda_": [0, 1, [0, 1e-9, 1e9]],
    "max_norm": [0, [0.1, 1e9]],
    "loss": ["absolute", "huber", "quantile"],
    "intercept": ["none", "penalized"],
    "solver": ["cg", "direct"],
    "method": ["knn"],
    "standardize": [False],
    "cv": [2, "loo", "holdout"],
    "select": ["1se"],
    "test_size": [0, 0.5],
    "target_transform": ["log"],
    "keep_rows": [True],
    "weight": ["w"],
    "group": ["g"],
    "time": ["t"],
}


def odd_table(random, rows):
    kinds = [
        random.normal(size=rows),
        random.integers(0, 2, rows),
        random.choice(list("abc"), rows),
        np.exp(5 * random.normal(size=rows)),
        random.normal(size=rows) * 10.0 ** random.choice([-60, 20, 200]),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, rows), "D"),
        np.full(rows, 3.3),
    ]
    frame = pd.DataFrame({f"c{at}": kinds[at] for at in np.flatnonzero(random.random(7) < 0.35)}, range(rows))
    frame = frame.where(random.random(frame.shape) > random.choice([0, 0, 0.1, 0.9], frame.shape[1]))
    target = [kinds[0] + random.normal(size=rows), np.exp(kinds[0]), kinds[1], kinds[6]][random.integers(4)]
    roles = {
        "w": random.choice([0, 1, 5.5], rows),
        "g": random.integers(0, 8, rows),
        "t": random.integers(0, 30, rows),
    }
    return frame.assign(y=target, **roles)


def exercise(model, frame):
    Card.model_validate_json(json.dumps(model.card, allow_nan=False))
    assert import_model(export_model(model._trained.model)).card == model.card
    for use in (
        lambda: model.predict_in_full(frame, interval=0.5).answer(),
        lambda: model.evaluate(frame, by="g", weight="w", against=model),
        lambda: model.explain(frame),
        lambda: model.comparables(frame),
        lambda: model.update(frame[-12:]).card,
    ):
        with suppress(InvalidInput):
            json.dumps(use(), allow_nan=False)


@pytest.mark.parametrize("rows", [1, 3, 8, 20, 60])
def test_random_combinations(rows):
    random, fitted = np.random.default_rng(rows), 0
    for _ in range(40):
        frame = odd_table(random, rows + 12)
        options = {
            name: own[random.integers(len(own))] for name, own in SOMETIMES.items() if random.random() < 0.13
        }
        try:
            model = ridgebeam.fit(frame[:rows], target="y", **options)
        except InvalidInput:
            continue
        exercise(model, frame)
        fitted += 1
    assert fitted >= 10
