"""The Python client against bare httpx calls to the same server."""

import tempfile
from pathlib import Path

import httpx
import numpy as np

from benchmarks.measure import Result, timed
from benchmarks.processes import ridgebeam_server
from benchmarks.samples import mixed_frame
from ridgebeam import Client


def run(quick):
    frame = mixed_frame(5000 if quick else 100_000, seed=1).drop(columns="y")
    rows = frame[:100].to_dict("records")
    with tempfile.TemporaryDirectory() as folder, ridgebeam_server(Path(folder)) as server:
        url = str(server.http.base_url)
        with Client(url) as client, httpx.Client(base_url=url, timeout=60) as bare:
            client.fit(mixed_frame(2000), model="linear", target="y", basis="linear")

            def predict(table):
                return client.predict(table, model="linear").predictions

            def post(**body):
                return bare.post("/predict?model=linear", **body).raise_for_status().json()["predictions"]

            def compare(ours, theirs):
                (our_time, found), (their_time, expected) = (
                    timed(call, 0.2 if quick else 3) for call in (ours, theirs)
                )
                np.testing.assert_allclose(found, expected)
                return our_time, their_time

            ours, theirs = compare(
                lambda: [predict(row) for row in rows], lambda: [post(json=row) for row in rows]
            )
            yield Result("One row", ours / len(rows), "s", "bare httpx", theirs / len(rows), at_most=1.2)
            ours, theirs = compare(
                lambda: predict(frame), lambda: post(content=frame.to_json(orient="records"))
            )
            name = f"A frame of {len(frame):,} rows"
            yield Result(name, ours, "s", "to_json records, by bare httpx", theirs, at_least=5)
