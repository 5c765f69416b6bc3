"""Prometheus metrics. Each worker counts into a memory map of its own, and a scrape adds them all up."""

import mmap
import os
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from ridgebeam.api.log import Entry

_SERIES = np.dtype([("count", "f8"), ("name", "S120")])
_MOST_SERIES = 2048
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
        self._places: dict[tuple[object, ...], int] = {}

    def count(self, entry: Entry) -> None:
        route, seconds = entry.route or "other", entry.ms / 1000
        self._add(
            (
                "requests",
                entry.method if entry.route and entry.status != 405 else "other",
                route,
                entry.status,
            ),
            1,
        )
        self._add(("bucket", route, bisect_left(_SECONDS, seconds)), 1)
        self._add(("seconds", route), seconds)
        if entry.rows:
            self._add(("rows", route), entry.rows)
        for code in entry.warnings:
            self._add(("warnings", code), 1)

    def _add(self, series: tuple[object, ...], amount: float) -> None:
        place = self._places.get(series)
        if place is None:
            if len(self._places) == _MOST_SERIES:
                return
            place = self._places[series] = len(self._places)
            self._series["name"][place] = " ".join(map(str, series))
        self._counts[place] += amount

    def families(self, jobs: Mapping[str, int]) -> Iterator[Metric]:
        maps = (
            [np.fromfile(path, _SERIES) for path in self._folder.iterdir()]
            if self._folder
            else [self._series]
        )
        totals: Counter[tuple[str, ...]] = Counter()
        for series in maps:
            for count, name in series[series["count"] > 0].tolist():
                totals[tuple(name.decode().split())] += count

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
        for status, count in jobs.items():
            queue.add_metric([status], count)
        yield from (*counters.values(), latency, queue)
