"""Predictions from one worker, on rows of 15 numbers and 5 categories, with no key and with one."""

import secrets
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import ridgebeam
from benchmarks.load import Load, as_arrow, as_columns, as_parquet, as_records, as_tensors
from benchmarks.measure import Result, Skipped
from benchmarks.peers.servers import LAMBDA, fastapi_server, mlserver, save_models
from benchmarks.processes import memory, repeating, ridgebeam_server
from benchmarks.samples import mixed_frame

LINEAR, AUTO, V2 = "/predict?model=linear", "/predict?model=auto", "/v2/models/linear/infer"
ONNX, SKLEARN, MLSERVER = "FastAPI + onnxruntime", "FastAPI + scikit-learn", "MLServer 1.7.1"


def run(quick):
    if not shutil.which("wrk"):
        yield Skipped("needs the program wrk.")
        return
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), quick)
        yield from bench.footprint()
        peers = bench.peer_rates()
        for settings, note in [({}, ""), ({"api_key": secrets.token_hex(24)}, ", with a key")]:
            with ridgebeam_server(bench.folder, **settings) as server:
                yield from bench.throughput(server, peers, note)
                yield bench.latency_during_fit(server, note)


class Bench:
    def __init__(self, folder, quick):
        shrink, self.duration = (10, 1) if quick else (1, 4)
        self.folder, training = folder, mixed_frame(20_000 // shrink)
        mixed_frame(100_000 // shrink, seed=2).to_parquet(folder / "large.parquet")
        pipeline = save_models(training, folder)
        self.one = Load(1, as_records, pipeline.predict)
        self.records = Load(5000 // shrink, as_records, pipeline.predict)
        self.columns, self.tensors = (
            Load(10_000 // shrink, encode, pipeline.predict) for encode in (as_columns, as_tensors)
        )
        self.large = {
            name: Load(100_000 // shrink, encode, pipeline.predict)
            for name, encode in [("JSON", as_records), ("Arrow", as_arrow), ("Parquet", as_parquet)]
        }

        with ridgebeam_server(folder, fit_idle_seconds=1) as server:
            body = as_records(training)
            server.post("/fit", body, model="linear", target="y", basis="linear", **{"lambda": LAMBDA})
            if server.post("/fit", body, model="auto", target="y").json()["basis"] != "auto":
                raise RuntimeError("The default fit chose a plain model, so its line would flatter us.")
            (folder / "auto.model").write_bytes(server.http.get("/models/auto/export").content)
            self.one_auto = Load(1, as_records, ridgebeam.load(folder / "auto.model").predict)
            self.one.check(server, LINEAR)
            time.sleep(5)  # for the fit process to exit
            self.idle_memory = memory(server.pid, "pss")

    def footprint(self):
        ours = min(self.first_prediction(ridgebeam_server(self.folder))[0] for _ in range(3))
        starts = [self.first_prediction(fastapi_server(self.folder / "model.joblib")) for _ in range(3)]
        theirs, their_memory = min(starts)
        yield Result("Start to first prediction", ours, "s", SKLEARN, theirs, at_most=1)
        yield Result(
            "Idle memory after fits (PSS)", self.idle_memory, "MiB", SKLEARN, their_memory, at_most=1
        )

    def first_prediction(self, starting):
        with starting as server:
            self.one.check(server, LINEAR)
            return time.perf_counter() - server.started, memory(server.pid, "pss")

    def rate(self, server, load, path):
        return load.send(server, path, self.duration * (2 if load is self.large["JSON"] else 1))[0]

    def peer_rates(self):
        rates = {}
        for peer, starting, path, loads in [
            (ONNX, fastapi_server(self.folder / "model.onnx"), "/predict", [self.one, self.records]),
            (SKLEARN, fastapi_server(self.folder / "model.joblib"), "/predict", [self.one]),
            (MLSERVER, mlserver(self.folder), V2, [self.tensors]),
        ]:
            with starting as server:
                rates |= {(peer, load): self.rate(server, load, path) for load in loads}
        return rates

    def throughput(self, server, peers, note):
        rate = partial(self.rate, server)

        def line(name, ours, peer, theirs, target):
            return Result(name + note, ours, "rows/s", peer, theirs, at_least=target)

        one, onnx = rate(self.one, LINEAR), peers[ONNX, self.one]
        yield line("One row, linear", one, ONNX, onnx, 2)
        yield line("One row, linear", one, SKLEARN, peers[SKLEARN, self.one], 30)
        yield line("One row, basis=auto", rate(self.one_auto, AUTO), f"{ONNX}, linear", onnx, 1)
        name = f"{self.records.rows:,} JSON records"
        yield line(name, rate(self.records, LINEAR), ONNX, peers[ONNX, self.records], 4)
        for way, load, path in [("as JSON columns", self.columns, LINEAR), ("over /v2", self.tensors, V2)]:
            yield line(
                f"{load.rows:,} rows {way}", rate(load, path), MLSERVER, peers[MLSERVER, self.tensors], 2
            )
        own = rate(self.large["JSON"], LINEAR)
        for way in "Arrow", "Parquet":
            load = self.large[way]
            yield line(f"{load.rows:,} rows as {way}", rate(load, LINEAR), "our own JSON records", own, 5)

    def latency_during_fit(self, server, note):
        send = partial(self.one.send, server, LINEAR, self.duration, connections=4)
        _, idle = send()
        with repeating(partial(server.post, "/fit", model="large", target="y", source="large.parquet")):
            time.sleep(1)
            _, busy = send()
        return Result(
            f"One row's p99 during a large fit{note}", busy, "s", "the same when idle", idle, at_most=3
        )
