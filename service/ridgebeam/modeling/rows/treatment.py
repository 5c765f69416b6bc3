"""What is done to rows before they train: gross errors set aside, the logarithm taken, weights given."""

import msgspec
import numpy as np

from ridgebeam.core.arrays import Flags, Floats
from ridgebeam.errors import InvalidInput
from ridgebeam.features.block import Inputs
from ridgebeam.modeling.notices import Notice, notice
from ridgebeam.modeling.rows.dataset import Dataset
from ridgebeam.modeling.rules import Linear
from ridgebeam.modeling.sample import Sample


class Screen(msgspec.Struct, frozen=True):
    """Token prices and gross errors: targets far from what a simple, robust model expects."""

    rule: Linear
    log: bool  # the rule's own scale, on which a target of 0 or less is always out
    low: float  # the bounds on a residual
    high: float

    def passes(self, rows: Sample) -> Flags:
        with np.errstate(divide="ignore", invalid="ignore"):
            residuals = (np.log(rows.target) if self.log else rows.target) - self.rule.predict(rows.inputs)
        return (self.low <= residuals) & (residuals <= self.high)


class Trust(msgspec.Struct, frozen=True):
    """A row counts less where rows like it are noisy, and less again if it lies far out (Huber's weights)."""

    pilot: Linear
    spread: Linear  # the size of residual to expect, against the average
    bend: float
    shift: float  # added to every target: where residuals are skewed, the weights would bias the mean

    def noise(self, inputs: Inputs) -> Floats:
        """Only the root of the spread is believed: some of it is the pilot's own error."""
        return np.asarray(np.sqrt(self.spread.predict(inputs).clip(0.5, 3)))

    def __call__(self, rows: Sample) -> Sample:
        noise = self.noise(rows.inputs)
        distances = np.abs(rows.target - self.pilot.predict(rows.inputs)) / noise
        weights = self.bend / np.maximum(distances, self.bend) / noise**2
        weights = weights if rows.weights is None else weights * rows.weights
        return rows._replace(target=rows.target + self.shift, weights=weights)


class Treatment(msgspec.Struct, frozen=True):
    log: bool
    screen: Screen | None = None
    trust: Trust | None = None

    def kept(self, rows: Sample) -> Sample:
        """The rows that are not set aside, with their targets as given."""
        return rows if self.screen is None else rows.where(self.screen.passes(rows))

    def __call__(self, rows: Sample) -> Sample:
        rows = self.on_scale(self.kept(rows))
        return rows if self.trust is None else self.trust(rows)

    def on_scale(self, rows: Sample) -> Sample:
        if not self.log:
            return rows
        if (rows.target <= 0).any():
            row = int(rows.places[(rows.target <= 0).argmax()])
            detail = f"Row {row}: a target of 0 or less has no logarithm. target_min leaves such rows out."
            raise InvalidInput("not_positive", detail, row)
        return rows._replace(target=np.log(rows.target))


def set_aside_notices(dataset: Dataset, kept: Sample) -> list[Notice]:
    rows = dataset.sample
    if len(kept.target) == len(rows.target):
        return []
    message = (
        f"Of {'a sample of ' if dataset.stream else ''}{len(rows.target):,} rows, some were set aside: "
        "the target is so far from that of like rows that it looks like a token price or a gross error. "
        "Any basis but auto keeps them."
    )
    return [notice("set_aside", message, np.setdiff1d(rows.places, kept.places, assume_unique=True))]
