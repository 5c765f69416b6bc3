"""What is done to rows before they train: gross errors set aside, the logarithm taken."""

import msgspec
import numpy as np

from ridgebeam.errors import InvalidInput
from ridgebeam.modeling.notices import Notice
from ridgebeam.modeling.sample import Sample


class Treatment(msgspec.Struct, frozen=True):
    log: bool

    def kept(self, rows: Sample) -> Sample:
        """The rows that are not set aside, with their targets as given."""
        return rows

    def notices(self, rows: Sample) -> list[Notice]:
        return []

    def __call__(self, rows: Sample) -> Sample:
        return self.on_scale(self.kept(rows))

    def on_scale(self, rows: Sample) -> Sample:
        if not self.log:
            return rows
        if (rows.target <= 0).any():
            row = int(rows.places[(rows.target <= 0).argmax()])
            detail = f"Row {row}: a target of 0 or less has no logarithm. target_min leaves such rows out."
            raise InvalidInput("not_positive", detail, row)
        return rows._replace(target=np.log(rows.target))
