"""Requests in each format, and wrk to send them for a fixed time on loopback."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.samples import NUMBERS, mixed_frame

ARROW = "application/vnd.apache.arrow.stream"


def as_records(frame):
    return frame.to_json(orient="records").encode()


def as_columns(frame):
    return json.dumps({"columns": frame.to_dict("list")}, separators=(",", ":")).encode()


def as_tensors(frame):
    inputs = [
        {"name": name, "shape": [len(data)], "datatype": "FP64" if name in NUMBERS else "BYTES", "data": data}
        for name, data in frame.to_dict("list").items()
    ]
    return json.dumps({"inputs": inputs}, separators=(",", ":")).encode()


def as_arrow(frame):
    table, sink = pa.Table.from_pandas(frame, preserve_index=False), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def as_parquet(frame):
    return frame.to_parquet(index=False)


# A binary table is answered with a binary table.
HEADERS = {
    as_arrow: {"Content-Type": ARROW, "Accept": ARROW},
    as_parquet: {"Content-Type": "application/vnd.apache.parquet", "Accept": ARROW},
}


def predictions(answer):
    if answer.headers["Content-Type"] == ARROW:
        return pa.ipc.open_stream(answer.content).read_all()["prediction"].to_numpy()
    body = answer.json()
    return np.array(body["outputs"][0]["data"] if "outputs" in body else body["predictions"])


class Load:
    """Several different bodies of `rows` rows each. `expected` gives the right predictions for a frame."""

    def __init__(self, rows, encode, expected):
        count = 1000 if rows == 1 else 3
        frame = mixed_frame(rows * count, seed=1).drop(columns="y")
        self.bodies = [encode(frame[start : start + rows]) for start in range(0, len(frame), rows)]
        self.rows, self.headers, self.expected = rows, HEADERS.get(encode, {}), expected(frame[:rows])

    def check(self, server, path):
        found = predictions(server.post(path, self.bodies[0], self.headers))
        np.testing.assert_allclose(found, self.expected, atol=0.01, err_msg=f"{path} gave wrong predictions")

    def send(self, server, path, duration, connections=None):
        """Rows a second, and the 99th percentile of latency. Any failed request is an error."""
        self.check(server, path)
        sent = {
            name: server.http.headers.get(name) for name in ("Content-Type", "Authorization")
        } | self.headers
        command = ["wrk", "--threads=1", f"--duration={duration}s", "--timeout=60s"]
        command += [f"--connections={connections or (16 if self.rows == 1 else 2)}"]
        command += [f"--header={name}: {value}" for name, value in sent.items() if value]
        command += [f"--script={Path(__file__).with_suffix('.lua')}", str(server.http.base_url.join(path))]
        with tempfile.TemporaryDirectory() as folder:
            for index, body in enumerate(self.bodies):
                Path(folder, str(index)).write_bytes(body)
            output = subprocess.check_output([*command, "--", folder, str(len(self.bodies))], text=True)
        report = json.loads(output.splitlines()[-1])
        if report["errors"] or not report["per_second"]:
            raise RuntimeError(f"Requests to {path} failed:\n{output}")
        return report["per_second"] * self.rows, report["p99"]
