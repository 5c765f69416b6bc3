"""Prometheus metrics. Each worker counts into a memory map of its own, and a scrape adds them all up."""

import mmap
import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import accumulate, count
from pathlib import Path

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from ridgebeam.api.log import Entry

_SERIES = np.dtype([("count", "f8"), ("name", "S120")])
_MOST_SERIES = 4096  # more than the routes can make, since a caller chooses no label
_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)
_COUNTERS = {
    "requests": ("Requests answered.", ["method", "route", "status"]),
    "rows": ("Rows in the tables that were answered.", ["route"]),
    "warnings": ("Warnings given in answers.", ["code"]),
}


class Metrics:
    """`folder` is shared by the workers of one server. Count from the event loop's thread alone."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        size = _MOST_SERIES * _SERIES.itemsize
        if folder:
            # The file outlives its worker, so totals never fall when one is replaced.
            with (folder / f"{os.getpid()}-{os.urandom(4).hex()}").open("w+b") as file:
                file.write(bytes(size))
                file.flush()
                memory = mmap.mmap(file.fileno(), size)
        else:
            memory = mmap.mmap(-1, size)
        self._series = np.frombuffer(memory, _SERIES)
        self._counts = memoryview(memory).cast("d")[:: _SERIES.itemsize // 8]
        self._free_places, self._place = count(), cache(self._add_series)

    def count(self, entry: Entry) -> None:
        counts, place = self._counts, self._place
        route, seconds = entry.route or "other", entry.ms / 1000
        method = entry.method if entry.route and entry.status != 405 else "other"
        counts[place("requests", method, route, entry.status)] += 1
        counts[place("bucket", route, bisect_left(_SECONDS, seconds))] += 1
        counts[place("seconds", route)] += seconds
        counts[place("rows", route)] += entry.rows
        for code in entry.warnings:
            counts[place("warnings", code)] += 1

    def _add_series(self, *name: object) -> int:
        place = next(self._free_places)
        self._series["name"][place] = " ".join(map(str, name))
        return place

    def families(self, jobs: Mapping[str, int]) -> Iterator[Metric]:
        maps = (
            [np.fromfile(path, _SERIES) for path in self._folder.iterdir()]
            if self._folder
            else [self._series]
        )
        totals: Counter[tuple[str, ...]] = Counter()
        for series in maps:
            for total, name in series[series["count"] > 0].tolist():
                totals[tuple(name.decode().split())] += total

        counters = {
            kind: CounterMetricFamily(f"ridgebeam_{kind}", meaning, labels=labels)
            for kind, (meaning, labels) in _COUNTERS.items()
        }
        latency = HistogramMetricFamily("ridgebeam_request_seconds", "Time to answer.", labels=["route"])
        for (kind, *labels), total in sorted(totals.items()):
            if kind in counters:
                counters[kind].add_metric(labels, total)
            elif kind == "seconds":
                counts = accumulate(totals["bucket", labels[0], str(i)] for i in range(len(_SECONDS) + 1))
                latency.add_metric(
                    labels, list(zip([*map(str, _SECONDS), "+Inf"], counts, strict=True)), total
                )
        queue = GaugeMetricFamily("ridgebeam_jobs", "Jobs in the store.", labels=["status"])
        for status, total in jobs.items():
            queue.add_metric([status], total)
        yield from (*counters.values(), latency, queue)
