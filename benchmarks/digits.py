"""Correct digits in the worst coefficient of NIST's certified linear regressions."""

import json
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from statsmodels.api import OLS, add_constant

import ridgebeam
from benchmarks.measure import PUBLIC_DATA, Result, Skipped, Table

HEADER = ["Set", "Ridgebeam", "scikit-learn", "statsmodels", "statsmodels, QR", "Ridgebeam's standard errors"]


def run(quick):
    folder = PUBLIC_DATA / "nist"
    if not folder.is_dir():
        yield Skipped("needs NIST's sets in ../shared/data/nist.")
        return
    sets = json.loads((folder / "certified.json").read_text())
    rows = {name: compare(folder / f"{name}.csv", certified) for name, certified in sets.items()}
    shown = [[name, *("" if np.isnan(cell) else f"{cell:.1f}" for cell in row)] for name, row in rows.items()]
    yield Table(HEADER, shown)
    worst = np.nanmin(list(rows.values()), axis=0)
    yield Result(f"Worst coefficient of {len(rows)} sets", worst[0], "digits", at_least=10)
    yield Result("Worst standard error that is not zero", worst[-1], "digits", at_least=7)


def compare(file, certified):
    degree, intercept = certified["degree"], certified["intercept"]
    options = {"penalty": "none", "degree": degree, "intercept": "free" if intercept else "none"}
    card = ridgebeam.fit(file, target="y", test_size=0, **options).card
    terms = [{"value": card["intercept"], "std_error": card["intercept_std_error"]}] * intercept
    terms += card["coefficients"]

    frame = pd.read_csv(file, float_precision="round_trip").astype(float)
    y = frame.pop("y").to_numpy()
    X = np.hstack([frame.to_numpy() ** power for power in range(1, degree + 1)])
    design = add_constant(X) if intercept else X
    with warnings.catch_warnings(action="ignore"):
        peer = LinearRegression(fit_intercept=intercept).fit(X, y)
        weights = [
            [term["value"] for term in terms],
            [peer.intercept_] * intercept + list(peer.coef_),
            *(OLS(y, design).fit(method=method).params for method in ("pinv", "qr")),
        ]
    errors = correct_digits([term["std_error"] for term in terms], certified["standard_errors"])
    return [*(correct_digits(found, certified["coefficients"]) for found in weights), errors]


def correct_digits(found, certified):
    """The least log relative error, from 0 to the 15 digits certified. NaN where those are all zero."""
    found, certified = np.array(found, dtype=float), np.array(certified, dtype=float)
    if not certified.all():
        return np.nan
    error = np.nan_to_num(np.abs(found / certified - 1), nan=1).max()
    return abs(np.log10(np.clip(error, 1e-15, 1)))
