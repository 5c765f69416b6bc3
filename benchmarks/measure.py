"""What every section shares: how a call is timed, and how a figure is set against its target.

A section is a module with `run(quick: bool)`, which yields a Result, Table or Skipped as each is ready.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PUBLIC_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def timed(call: Callable[[], Any], budget: float = 2.0) -> tuple[float, Any]:
    """The fastest of as many calls as start within `budget` seconds (a slow one runs once), and its value."""
    best, deadline = math.inf, time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        value = call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end >= deadline:
            return best, value


def seconds(call: Callable[[], object], budget: float = 2.0) -> float:
    return timed(call, budget)[0]


def check_alike(name: str, ours: float, theirs: float, tolerance: float = 0.05) -> None:
    """A time counts only if both sides did the job, which their errors on fresh rows show."""
    if not abs(ours - theirs) <= tolerance * theirs:
        raise RuntimeError(f"{name}: our error is {ours:.5g} and the peer's is {theirs:.5g}")


@dataclass(frozen=True)
class Result:
    """One figure. With a peer, the target bounds their ratio; without, it bounds the figure itself."""

    name: str
    ours: float
    unit: str = "s"
    peer: str = ""
    theirs: float | None = None
    at_least: float | None = None
    at_most: float | None = None

    @property
    def figure(self) -> float:
        """Ours over theirs, except that a time with no `at_most` is given as a speed-up."""
        if self.theirs is None:
            return self.ours
        speed_up = self.unit == "s" and self.at_most is None
        return self.theirs / self.ours if speed_up else self.ours / self.theirs

    @property
    def missed(self) -> bool:
        low = self.at_least is not None and not self.figure >= self.at_least
        high = self.at_most is not None and not self.figure <= self.at_most
        return low or high


@dataclass(frozen=True)
class Table:
    """Figures that have no target of their own, already formatted."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Skipped:
    """A measurement that cannot be made on this machine, and what it needs."""

    reason: str
