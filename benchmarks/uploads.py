"""From a CSV file to a stored model. Ours goes over HTTP to a real server; the peer needs no HTTP."""

import tempfile
from functools import partial
from pathlib import Path

import joblib
import pandas as pd
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.measure import Result, check_alike, timed
from benchmarks.processes import ridgebeam_server
from benchmarks.race import FRESH_ROWS, ridge_cv
from benchmarks.samples import LAMBDAS, regression_frame, rmse


def run(quick):
    shrink, budget = (20, 0) if quick else (1, 4)
    with tempfile.TemporaryDirectory() as folder, ridgebeam_server(Path(folder)) as server:
        file = Path(folder, "table.csv")

        def upload(frame, fresh, **options):
            """Seconds to the stored model, and that model's error on fresh rows."""
            frame.to_csv(file, index=False)
            options |= {"target": "y", "lambda": LAMBDAS.tolist()}

            def post():
                with file.open("rb") as body:  # streamed, as Ridgebeam's own client sends a file
                    server.post("/fit", body, {"Content-Type": "text/csv"}, **options)

            took, _ = timed(post, budget)
            return took, server.post("/evaluate", fresh.to_json(orient="records")).json()["metrics"]["rmse"]

        upload(*[regression_frame(100, 3)] * 2, basis="linear")  # starts the fit process
        for rows, columns, degrees, target in [(100_000, 80, [1], 5), (30_000, 9, [1, 2, 3], 20)]:
            rows, curved = rows // shrink, len(degrees) > 1
            name = f"CSV to stored model, {rows:,} × {columns}" + ", degrees 1 to 3" * curved
            fresh = regression_frame(FRESH_ROWS, columns, 1, curved)
            options = {"degree": degrees} if curved else {"basis": "linear"}
            ours, error = upload(regression_frame(rows, columns, 0, curved), fresh, **options)
            theirs, model = timed(partial(scikit_learn_job, file, degrees), budget)
            check_alike(name, error, rmse(model.predict(fresh.drop(columns="y")), fresh.y))
            yield Result(name, ours, "s", "pandas + RidgeCV + joblib", theirs, at_least=target)

        frame, fresh = (
            (1000 * regression_frame(rows, 20)).round() for rows in (200_000 // shrink, FRESH_ROWS)
        )
        clean, clean_error = upload(frame, fresh, basis="linear")
        ours, error = upload(
            frame.map(lambda cell: f"{'-' * (cell < 0)}${abs(cell):,.0f}"), fresh, basis="linear"
        )
        name = f"Every cell like $1,510,000, {len(frame):,} × 20"
        check_alike(name, error, clean_error, tolerance=1e-6)
        yield Result(name, ours, "s", "our own time on plain numbers", clean, at_most=3)


def scikit_learn_job(file, degrees):
    X = pd.read_csv(file, engine="pyarrow")
    y = X.pop("y")
    maps = [[PolynomialFeatures(degree, include_bias=False)] * (degree > 1) for degree in degrees]
    best = max((ridge_cv(*steps).fit(X, y) for steps in maps), key=lambda model: model[-1].best_score_)
    joblib.dump(best, file.with_suffix(".joblib"))
    return best
