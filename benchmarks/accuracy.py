"""The default fit, from the raw file, beside RidgeCV, LightGBM and CatBoost: error, intervals and time.

Row i is in fold crc32(i) % 5. Errors are pooled over the folds; a large table uses fold 0 alone. The peers
get what an analyst would give them: ids dropped, dates and postcodes typed, and the logarithm of a price.
"""

import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ridgebeam
from benchmarks.measure import PUBLIC_DATA, Result, Skipped, Table

LARGE, LEVEL = 5000, 0.9
PEERS = ("RidgeCV", "LightGBM", "CatBoost")


@dataclass(frozen=True)
class Case:
    name: str
    target: str
    houses: bool = False  # scored by the RMSE of log price
    dropped: tuple[str, ...] = ()
    read: dict[str, Any] = field(default_factory=dict)


CASES = (
    Case("ames", "SalePrice", True, ("Order", "PID"), {"keep_default_na": False, "na_values": ["", "NA"]}),
    Case("king_county", "price", True, ("id",), {"dtype": {"zipcode": str}, "parse_dates": ["date"]}),
    Case("california", "median_house_value", True),
    Case("saratoga", "price", True),
    Case("concrete", "strength"),
    Case("auto_mpg", "mpg", dropped=("name",), read={"na_values": ["?"]}),
    Case("wine_quality_red", "quality", read={"sep": ";"}),
    Case("diabetes", "Y"),
)


@dataclass(frozen=True)
class Outcome:
    errors: dict[str, float]
    seconds: dict[str, float]  # for one fit
    coverage: float
    worst_fifth: float | None  # the least coverage in a fifth of the predictions, on a large table


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    for name in frame.select_dtypes("datetime"):
        frame[name] = (frame[name] - pd.Timestamp(0)).dt.days
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].fillna("missing").astype("category")
    return frame


def _peers(frame: pd.DataFrame) -> dict[str, Any]:
    categories, numbers = (list(frame.select_dtypes(kind)) for kind in ("category", "number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), categories),
    )
    return {
        "RidgeCV": make_pipeline(columns, RidgeCV(np.logspace(-3, 4, 50))),
        "LightGBM": LGBMRegressor(verbose=-1),
        "CatBoost": CatBoostRegressor(cat_features=categories, verbose=False, allow_writing_files=False),
    }


def measure(case: Case, quick: bool) -> Outcome:
    path = PUBLIC_DATA / f"{case.name}.csv"
    header, *lines = path.read_bytes().splitlines()
    frame = _typed(pd.read_csv(path, **case.read).drop(columns=list(case.dropped)))
    truth = frame.pop(case.target).to_numpy(float)
    scale = np.log if case.houses else np.asarray
    folds = np.array([zlib.crc32(str(row).encode()) % 5 for row in range(len(truth))])

    errors, seconds, predicted, covered = defaultdict(list), defaultdict(list), [], []
    for fold in range(1 if quick or len(truth) > LARGE else 5):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "train.csv"), Path(folder, "test.csv")
            for file, rows in zip(files, (train, test), strict=True):
                file.write_bytes(b"\n".join([header, *(lines[row] for row in rows)]))
            start = time.perf_counter()
            model = ridgebeam.fit(files[0], target=case.target)
            seconds["ours"].append(time.perf_counter() - start)
            answer = model.predict_in_full(
                files[1], interval=LEVEL, estimate="median" if case.houses else "mean"
            )
        errors["ours"] += list(scale(answer.values) - scale(truth[test]))
        predicted += list(answer.values)
        covered += list((answer.lower <= truth[test]) & (truth[test] <= answer.upper))
        for name, peer in _peers(frame).items():
            start = time.perf_counter()
            peer.fit(frame.iloc[train], scale(truth[train]))
            seconds[name].append(time.perf_counter() - start)
            errors[name] += list(peer.predict(frame.iloc[test]) - scale(truth[test]))

    fifths = np.array_split(np.array(covered)[np.argsort(predicted)], 5)
    return Outcome(
        {name: float(np.sqrt(np.mean(np.square(own)))) for name, own in errors.items()},
        {name: fmean(own) for name, own in seconds.items()},
        float(np.mean(covered)),
        min(float(fifth.mean()) for fifth in fifths) if len(truth) > LARGE else None,
    )


def run(quick: bool) -> Iterator[Result | Table | Skipped]:
    if not PUBLIC_DATA.is_dir():
        yield Skipped("needs the public tables in ../shared/data")
        return
    ridgebeam.fit(PUBLIC_DATA / "diabetes.csv", target="Y")  # imports are no part of a fit's time
    cases = [case for case in CASES if not quick or case.name in ("saratoga", "concrete")]
    outcomes = {case.name: measure(case, quick) for case in cases}
    yield Table(
        ["Table", "RMSE of", "Ridgebeam", *PEERS, "90% intervals cover", "Our fit", "CatBoost's fit"],
        [
            [
                case.name,
                "log price" if case.houses else "target",
                *(f"{own.errors[name]:.4g}" for name in ("ours", *PEERS)),
                f"{own.coverage:.1%}",
                *(f"{own.seconds[name]:.2f} s" for name in ("ours", "CatBoost")),
            ]
            for case, own in zip(cases, outcomes.values(), strict=True)
        ],
    )
    houses, others = (
        [outcomes[case.name] for case in cases if case.houses == kind] for kind in (True, False)
    )

    def means(figures: list[dict[str, float]], peer: str) -> dict[str, Any]:
        ours, theirs = (geometric_mean(own[name] for own in figures) for name in ("ours", peer))
        return {"ours": ours, "peer": peer, "theirs": theirs}

    yield Result(
        "House tables, mean error",
        unit="RMSE",
        at_most=0.97,
        **means([own.errors for own in houses], "CatBoost"),
    )
    yield Result(
        "Other tables, mean error",
        unit="RMSE",
        at_most=0.97,
        **means([own.errors for own in others], "LightGBM"),
    )
    for name, among, peer, bound in [
        ("Worst house table", houses, "LightGBM", 1.0),
        ("Worst table", houses + others, "RidgeCV", 1.01),
    ]:
        _, ours, theirs = max(
            (own.errors["ours"] / own.errors[peer], own.errors["ours"], own.errors[peer]) for own in among
        )
        yield Result(name, ours, "RMSE", peer, theirs, at_most=bound)
    yield Result(
        "House tables, mean fit time", at_least=2, **means([own.seconds for own in houses], "CatBoost")
    )
    for name, own in outcomes.items():
        yield Result(f"90% intervals, {name}", own.coverage, "share", at_least=0.88, at_most=0.92)
        if own.worst_fifth is not None:
            yield Result(f"90% intervals, {name}, worst fifth", own.worst_fifth, "share", at_least=0.85)
