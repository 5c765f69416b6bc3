"""Seeded tables to measure on. One seed is one set of rows; the rule behind the target stays the same."""

import numpy as np
import pandas as pd

LAMBDAS = np.geomspace(1e-3, 1e5, 50)
NUMBERS = [f"number{index}" for index in range(15)]
LEVELS = {f"category{index}": count for index, count in enumerate([3, 5, 8, 12, 25])}


def regression(rows, columns, seed=0, curved=False):
    """X with correlated columns of unlike scale and offset, and a noisy y that half of them explain."""
    rule, rng = np.random.default_rng(columns), np.random.default_rng([seed, rows])
    X = rng.standard_normal((rows, columns))
    X += 0.7 * rng.standard_normal((rows, 1))
    weights = rule.standard_normal(columns) * (np.arange(columns) % 2)
    y = X @ weights + rng.normal(0, 0.5 * np.linalg.norm(weights), rows)
    if curved:
        y += 0.5 * X[:, 1] * X[:, 2] + 0.1 * X[:, 3] ** 3
    X *= 10 ** rule.uniform(0, 2, columns)
    X += rule.uniform(0, 500, columns)
    return X, y


def regression_frame(rows, columns, seed=0, curved=False):
    """The same as a table with columns x1, x2, ... and y, rounded as a file would be."""
    X, y = regression(rows, columns, seed, curved)
    return pd.DataFrame(X, columns=[f"x{index + 1}" for index in range(columns)]).assign(y=y).round(3)


def mixed_frame(rows, seed=0):
    """15 numbers, 5 categories and a target y with curves and interactions."""
    X, y = regression(rows, len(NUMBERS), seed, curved=True)
    y += np.sin(2 * (X - X.mean(axis=0)) / X.std(axis=0)).sum(axis=1)
    frame, rng = pd.DataFrame(X.round(3), columns=NUMBERS), np.random.default_rng(seed)
    for name, count in LEVELS.items():
        codes = rng.integers(count, size=rows)
        frame[name] = np.array([f"level {chr(ord('a') + code)}" for code in range(count)])[codes]
        y += np.sin(codes)
    return frame.assign(y=y.round(3))


def rmse(predicted, actual):
    return float(np.sqrt(np.mean((np.ravel(predicted) - np.asarray(actual)) ** 2)))
