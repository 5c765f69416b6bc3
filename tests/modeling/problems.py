"""Seeded regression problems, and ways to read a card."""

import numpy as np
import pandas as pd


def problem(rows, columns, seed=0, noise=1.0, uneven=False):
    """A frame with x1, x2, … and y. Uneven columns differ in scale by 10¹² and have large offsets."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(rows, 1))
    y = x @ random.normal(size=columns) + 3 + noise * random.normal(size=rows)
    if uneven:
        x = (x + random.uniform(0, 1e3, columns)) * np.geomspace(1e-6, 1e6, columns)
    return pd.DataFrame(x, columns=[f"x{at + 1}" for at in range(columns)]).assign(y=y)


def inputs(frame):
    return frame.filter(regex=r"^x\d+$").to_numpy()


def sales(rows, seed=0, areas=("North", "South", "East", "West")):
    random = np.random.default_rng(seed)
    sqft, area = random.uniform(600, 3500, rows).round(), random.integers(len(areas), size=rows)
    age = random.uniform(0, 80, rows).round(1)
    price = 50_000 + 120 * sqft - 400 * age + 15_000 * area + random.normal(0, 12_000, rows)
    return pd.DataFrame({"sqft": sqft, "area": np.array(areas)[area], "age": age, "price": price.round(2)})


def weights_of(model):
    return np.array([model.card["intercept"], *(term["value"] for term in model.card["coefficients"])])


def scores_of(model):
    return np.array([candidate["score"] for candidate in model.card["cv"]["curve"]], float)


def codes_of(answer):
    return [warning["code"] for warning in answer["warnings"]]
