"""What every way of fitting hands over, to be scored and made into a model."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ridgebeam.core.moments import Moments
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.notices import Notice
from ridgebeam.modeling.rules import Rule

Progress = Callable[[float, str], None]


class Fitted(NamedTuple):
    trial: Rule  # from the development rows alone
    final: Rule  # from all rows
    card: dict[str, Any]  # the fields that depend on the method
    notices: list[Notice]
    moments: Moments | None = None  # of each part, if more rows can be merged in later
    penalty: Penalty | None = None
    coordinates: tuple[int, int] | None = None
    error_ratio: float = 1.0  # the size to expect of the final rule's errors, against the trial's
