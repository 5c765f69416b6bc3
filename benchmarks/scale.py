"""Ten million rows against one million, beside the cluster tools, and /update against a refit."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa
from joblib.externals.loky import ProcessPoolExecutor
from pyarrow.csv import CSVWriter
from pyarrow.parquet import ParquetWriter

from benchmarks.measure import Result, Skipped, check_alike, seconds
from benchmarks.peers.clusters import dask_ml, spark_mllib
from benchmarks.processes import ridgebeam_server, sampling_memory
from benchmarks.samples import regression_frame, rmse

COLUMNS = 20
FIT = {"target": "y", "basis": "linear"}
CSV = {"Content-Type": "text/csv"}


def run(quick):
    small, large = (20_000, 200_000) if quick else (1_000_000, 10_000_000)
    fresh = regression_frame(1000, COLUMNS, seed=10_000)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for way, suffix in [("CSV upload", "csv"), ("Parquet file", "parquet")]:
            file, work = folder / f"table.{suffix}", f"{way}, {large:,} × {COLUMNS}"
            base_time, base_peak, _ = fit(write_table(file, small), fresh)
            took, peak, error = fit(write_table(file, large), fresh)
            yield Result(work, took, "s", f"the same on {small:,} rows", base_time, at_most=12)
            yield Result(
                f"{work}: peak memory", peak, "MiB", f"the same on {small:,} rows", base_peak, at_most=1.5
            )
            yield Result(f"{work}: peak memory", peak, "MiB", at_most=1024)

        with ridgebeam_server(folder) as server:
            months = (
                regression_frame(1000, COLUMNS, seed).to_csv(index=False) for seed in range(20_000, 30_000)
            )
            # The fastest of three, as the first also starts the fit process.
            ours = min(
                seconds(partial(server.post, "/update", next(months), CSV), budget=0) for _ in range(3)
            )
        yield Result(f"/update, 1,000 rows onto {large:,}", ours, "s", "our own refit", took, at_least=20)

        has_java = shutil.which("java") is not None
        for peer, job in [("Dask-ML", dask_ml), *[("Spark MLlib", spark_mllib)] * has_java]:
            with ProcessPoolExecutor(1) as child:
                theirs, predicted = child.submit(job, file, fresh.drop(columns="y")).result()
            check_alike(peer, error, rmse(predicted, fresh.y))
            yield Result(work, took, "s", f"{peer}, one λ and no validation", theirs, at_least=2)
        if not has_java:
            yield Skipped("Spark MLlib, which needs Java.")


def write_table(file, rows, piece=250_000):
    schema = pa.Schema.from_pandas(regression_frame(1, COLUMNS), preserve_index=False)
    with (CSVWriter if file.suffix == ".csv" else ParquetWriter)(file, schema) as writer:
        for seed, start in enumerate(range(0, rows, piece)):
            frame = regression_frame(min(piece, rows - start), COLUMNS, seed)
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))
    return file


def fit(file, fresh):
    """On a new server: the seconds, the peak RSS of all its processes, and the error on fresh rows."""
    with ridgebeam_server(file.parent) as server:
        records = fresh.to_json(orient="records")
        server.post("/fit", records, **FIT)  # starts the fit process
        with sampling_memory(server.pid, every=0.05) as samples, file.open("rb") as body:
            given = {"content": body, "headers": CSV} if file.suffix == ".csv" else {"source": file.name}
            took = seconds(lambda: server.post("/fit", **given, **FIT), budget=0)
        return took, max(samples), server.post("/evaluate", records).json()["metrics"]["rmse"]
