"""Each feature through each way in, on a messy table and on one ten times as long."""

import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ridgebeam
from benchmarks.measure import Result, Table, seconds
from benchmarks.processes import ridgebeam_server
from benchmarks.samples import mixed_frame, regression

FITS = {
    "basis=auto": {},
    "basis=linear": {"basis": "linear"},
    "basis=spline": {"basis": "spline"},
    "lasso": {"basis": "linear", "penalty": "lasso"},
    "degree=2, lasso": {"degree": 2, "penalty": "lasso"},
    "Huber loss": {"basis": "linear", "loss": "huber"},
    "Quantile loss": {"basis": "linear", "loss": "quantile", "quantile": 0.9},
    "cv=loo": {"basis": "linear", "cv": "loo"},
    "time": {"basis": "linear", "time": "sold"},
}
WRITERS = {
    "CSV": partial(pd.DataFrame.to_csv, index=False),
    "gzipped CSV": partial(
        pd.DataFrame.to_csv, index=False, compression={"method": "gzip", "compresslevel": 1}
    ),
    "JSON": partial(pd.DataFrame.to_json, orient="records", date_format="iso"),
    "JSON Lines": partial(pd.DataFrame.to_json, orient="records", lines=True, date_format="iso"),
    "Parquet": pd.DataFrame.to_parquet,
}


def messy_frame(rows, seed=0, streets=0):
    """`mixed_frame` with a date, a tenth of its cells missing, and perhaps a category of many levels."""
    frame, rng = mixed_frame(rows, seed), np.random.default_rng(seed)
    target = frame.pop("y")
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    frame["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=rows), "D")
    if streets:
        street = rng.integers(streets, size=rows)
        frame["street"], target = [f"street {number}" for number in street], target + np.sin(street)
    return frame.assign(y=target)


def run(quick):
    rows = 500 if quick else 5000
    frames = [messy_frame(rows), messy_frame(10 * rows, 1)]

    def line(name, calls):
        small, large = (seconds(call, 0 if quick else 0.3) for call in calls)
        return Result(name, large, "s", "a tenth of the size", small, at_most=15)

    def fits(tables, **options):
        return [partial(ridgebeam.fit, table, target="y", **options) for table in tables]

    for name, options in FITS.items():
        yield line(f"Fit, {name}, {10 * rows:,} rows", fits(frames, **options))
    streets = [messy_frame(size, 2, size // 2) for size in (rows, 10 * rows)]
    for name in "basis=auto", "basis=linear", "lasso", "Huber loss":
        yield line(f"Fit, {name}, {5 * rows:,} levels", fits(streets, categorical="street", **FITS[name]))
    wide = [regression(200, columns) for columns in (rows // 5, 2 * rows)]
    for name in "basis=auto", "lasso":
        calls = [partial(ridgebeam.fit, *arrays, **FITS[name]) for arrays in wide]
        yield line(f"Fit, {name}, 200 rows of {2 * rows:,} columns", calls)

    model = ridgebeam.fit(frames[0], target="y", keep_rows=True)
    fresh = [messy_frame(size, 3) for size in (rows, 10 * rows)]
    uses = {
        "Predict with intervals": partial(model.predict_in_full, interval=0.9),
        "Evaluate by segment": partial(model.evaluate, by="category4"),
        "Explain": model.explain,
        "Update": model.update,
    }
    for name, use in uses.items():
        yield line(f"{name}, {10 * rows:,} rows", [partial(use, table) for table in fresh])
    yield line(
        f"Comparables, {rows:,} rows",
        [partial(model.comparables, table[: len(table) // 10]) for table in fresh],
    )

    with tempfile.TemporaryDirectory() as name, ridgebeam_server(folder := Path(name)) as server:
        client = ridgebeam.Client(str(server.http.base_url))
        client.fit(frames[0], target="y", keep_rows=True)
        for name, write in WRITERS.items():
            bodies = [io.BytesIO() for _ in fresh]
            for table, body in zip(fresh, bodies, strict=True):
                write(table, body)
            calls = [partial(server.post, "/predict", body.getvalue()) for body in bodies]
            yield line(f"/predict, {name}, {10 * rows:,} rows", calls)
        yield ways_in(folder, server, client, model, fresh[0])


def ways_in(folder, server, client, model, frame):
    table = []
    for rows in 1, 1000:
        frame[:rows].to_csv(file := folder / "rows.csv", index=False)
        for use in "predict", "evaluate", "explain", "comparables":
            command = [sys.executable, "-m", "ridgebeam", use, file, "--store", folder / "store", "--json"]
            times = [
                seconds(partial(getattr(model, use), file), 0.2),
                seconds(
                    partial(server.post, f"/{use}", file.read_bytes(), {"Content-Type": "text/csv"}), 0.2
                ),
                seconds(partial(getattr(client, use), file), 0.2),
                seconds(partial(subprocess.run, command, capture_output=True, check=True), 0),
            ]
            table.append([f"{use}, {rows:,}-row CSV", *(f"{1000 * took:,.1f}" for took in times)])
    return Table(["Milliseconds", "Library", "HTTP", "Client", "Command line, with start-up"], table)
