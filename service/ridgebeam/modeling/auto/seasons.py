"""What repeats in a date: the time of year, the day of the week and the time of day."""

from collections.abc import Iterator

import numpy as np

from ridgebeam.features.curves import Curve
from ridgebeam.modeling.sample import Sample

_DATES = 3  # the first date columns take part
_DAY, _WEEK, _YEAR = 1.0, 7.0, 365.2425
_HARMONICS = {_YEAR: 12, _WEEK: 3, _DAY: 11}
_KNOTS = 7 * 24 + 1
_LEAST_CYCLES = 1.25  # with fewer, a season cannot be told from the trend


def learn_seasons(sample: Sample) -> Iterator[Curve]:
    """A cosine and a sine for each harmonic of each cycle that the dates go round."""
    missing = sample.inputs.missing
    for column in [at for at, own in enumerate(sample.columns) if own.type == "date"][:_DATES]:
        days = sample.inputs.values[slice(None) if missing is None else ~missing[:, column], column]
        for period, harmonics in _HARMONICS.items():
            phases = len(np.unique((days % period).round(3)))
            if phases < 2 or np.ptp(days) < _LEAST_CYCLES * period:
                continue
            knots = np.linspace(0, period, _KNOTS)
            turns = (np.floor(knots.round(6)) if period == _WEEK else knots) / period
            waves = np.exp(2j * np.pi * np.outer(turns, np.arange(min(harmonics, phases // 2)) + 1))
            yield Curve(column, knots, np.sqrt(2) * waves.view(float), period)
