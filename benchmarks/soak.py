"""A mixed load on a server of its own: errors, memory over time, and one-row latency during a large fit.

python -m benchmarks.soak --seconds 600
"""

import argparse
import gzip
import http.client
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks.load import ARROW, as_arrow, as_records, as_tensors
from benchmarks.processes import memory, repeating, ridgebeam_server
from benchmarks.samples import mixed_frame

KEY = "soak"
FIT = "/fit?target=y&basis=linear&model="
PREDICT = "/predict?model=live"


def clients(server):
    """A function for each kind of user, which makes one round of requests and gives what went wrong."""
    frame = mixed_frame(5000, seed=1)
    table, one = frame.to_csv(index=False).encode(), as_records(frame[:1])

    def send(path, body=None, method="POST", status=None, **headers):
        response = server.http.request(method, path, content=body, headers=headers)
        if not (response.status_code == status if status else response.is_success):
            raise httpx.HTTPError(f"{method} {path.partition('?')[0]} answered {response.status_code}")
        return response

    def quote():
        send(f"{PREDICT}&interval=0.9", one)
        send("/explain?model=live", one)
        send(PREDICT, b'{"number0": "big"}', status=422)

    def score(arrow, tensors, zipped):
        send(PREDICT, arrow, Accept=ARROW)
        send("/v2/models/live/infer", tensors)
        send(PREDICT, zipped, Accept="text/csv")
        send("/evaluate?model=live", table)

    def retrain():
        job = send(f"{FIT}live&wait=false", table).headers["Location"]
        while (state := send(job, method="GET").json())["status"] in ("queued", "running"):
            time.sleep(0.05)
        if state["status"] != "succeeded":
            raise httpx.HTTPError(f"a job failed: {state['error']}")
        version = state["result"]["version"]
        alias = send(f"/models/live/aliases/production?version={version}", method="PUT").json()
        if send(PREDICT, one).json()["version"] != version:
            raise httpx.HTTPError("a stale answer after a promotion")
        if alias["previous"]:
            send(f"/models/live@{alias['previous']}", method="DELETE")

    def watch():
        for path in "/models", "/models/live", "/jobs", "/metrics", "/ready":
            send(path, method="GET")
        time.sleep(0.2)

    return quote, partial(score, as_arrow(frame), as_tensors(frame), gzip.compress(table)), retrain, watch


def attempt(client):
    try:
        client()
    except httpx.HTTPError as error:
        return str(error) or type(error).__name__
    return None


def one_row_p99(server, seconds):
    """Milliseconds, over one connection. http.client adds far less of its own than httpx does."""
    frame = mixed_frame(200, seed=2)
    bodies, times = [as_records(frame[row : row + 1]) for row in range(len(frame))], []
    with closing(http.client.HTTPConnection("127.0.0.1", server.http.base_url.port)) as connection:
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            connection.request("POST", PREDICT, bodies[len(times) % 200], {"Authorization": f"Bearer {KEY}"})
            response = connection.getresponse()
            response.read()
            times.append(time.perf_counter() - start)
            if response.status != 200:
                raise RuntimeError(f"One row got {response.status}.")
    return 1000 * np.quantile(times, 0.99)


def soak(seconds, workers, folder):
    """Gives the number of errors."""
    (folder / "large.arrow").write_bytes(as_arrow(mixed_frame(500_000)))
    with ridgebeam_server(folder, api_key=KEY, workers=workers) as server:
        server.post(f"{FIT}live", as_arrow(mixed_frame(5000)))
        server.post(PREDICT, as_records(mixed_frame(2)))  # which loads the model
        idle = one_row_p99(server, seconds / 20)
        with repeating(lambda: server.post("/fit?model=large&target=y&degree=2&source=large.arrow")):
            busy = one_row_p99(server, seconds / 20)
        print(f"One-row p99: {idle:.3f} ms idle, {busy:.3f} ms during a large fit ({busy / idle:.1f}×)")

        with ExitStack() as running:
            rounds = [
                running.enter_context(repeating(partial(attempt, client))) for client in clients(server)
            ]
            for tenth in range(1, 11):
                time.sleep(seconds / 10)
                used = memory(server.pid, "pss")
                print(f"{seconds * tenth / 10:6.0f} s {used:7.1f} MiB, rounds {[len(r) for r in rounds]}")
    errors = Counter(error for outcomes in rounds for error in outcomes if error)
    print(f"{errors.total()} errors", *(f"{count} × {error}" for error, count in errors.items()), sep="\n")
    return errors.total()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="how long the mixed load lasts")
    parser.add_argument("--workers", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(bool(soak(arguments.seconds, arguments.workers, Path(scratch))))
