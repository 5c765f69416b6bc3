"""Predictions from one worker, on rows of 15 numbers and 5 categories, with no key and with one."""

import secrets
import shutil
import tempfile
import time
from collections import defaultdict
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
        with (
            ridgebeam_server(bench.folder) as keyless,
            ridgebeam_server(bench.folder, api_key=secrets.token_hex(24)) as keyed,
        ):
            ours = {"": keyless, ", with a key": keyed}
            rates = bench.best_rates(ours)
            for note, server in ours.items():
                yield from bench.throughput(rates, note)
                yield bench.latency_during_fit(server, note)


class Bench:
    def __init__(self, folder, quick):
        shrink, self.duration, self.rounds = (10, 1, 1) if quick else (1, 2, 3)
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

    def best_rates(self, ours):
        """Servers take turns, round after round, so that a slow spell of the machine falls on all alike."""
        with (
            fastapi_server(self.folder / "model.onnx") as onnx,
            fastapi_server(self.folder / "model.joblib") as sklearn,
            mlserver(self.folder) as ml,
        ):
            servers = ours | {ONNX: onnx, SKLEARN: sklearn, MLSERVER: ml}
            turns = []
            for load, path, peers in [
                (self.one, LINEAR, [ONNX, SKLEARN]),
                (self.one_auto, AUTO, []),
                (self.records, LINEAR, [ONNX]),
                (self.columns, LINEAR, []),
                (self.tensors, V2, [MLSERVER]),
                *((load, LINEAR, []) for load in self.large.values()),
            ]:
                turns += [(name, load, path) for name in ours]
                turns += [(name, load, V2 if name == MLSERVER else "/predict") for name in peers]
            rates = defaultdict(float)
            for name, load, path in turns * self.rounds:
                duration = self.duration * (3 if load is self.large["JSON"] else 1)
                rates[name, load] = max(rates[name, load], load.send(servers[name], path, duration)[0])
        return rates

    def throughput(self, rates, note):
        def line(name, load, peer, theirs, target):
            return Result(name + note, rates[note, load], "rows/s", peer, theirs, at_least=target)

        onnx = rates[ONNX, self.one]
        yield line("One row, linear", self.one, ONNX, onnx, 2)
        yield line("One row, linear", self.one, SKLEARN, rates[SKLEARN, self.one], 30)
        yield line("One row, basis=auto", self.one_auto, f"{ONNX}, linear", onnx, 1)
        yield line(f"{self.records.rows:,} JSON records", self.records, ONNX, rates[ONNX, self.records], 4)
        for way, load in [("as JSON columns", self.columns), ("over /v2", self.tensors)]:
            yield line(f"{load.rows:,} rows {way}", load, MLSERVER, rates[MLSERVER, self.tensors], 2)
        own = rates[note, self.large["JSON"]]
        for way in "Arrow", "Parquet":
            load = self.large[way]
            yield line(f"{load.rows:,} rows as {way}", load, "our own JSON records", own, 5)

    def latency_during_fit(self, server, note):
        send = partial(self.one.send, server, LINEAR, 2 * self.duration, connections=4)
        _, idle = send()
        with repeating(partial(server.post, "/fit", model="large", target="y", source="large.parquet")):
            time.sleep(1)
            _, busy = send()
        return Result(
            f"One row's p99 during a large fit{note}", busy, "s", "the same when idle", idle, at_most=3
        )
