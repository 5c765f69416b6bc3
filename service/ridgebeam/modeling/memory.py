"""What a model keeps so that rows can be added without the old ones."""

import msgspec
import numpy as np

from ridgebeam.core.arrays import Flags, Floats, Hashes
from ridgebeam.core.moments import Moments
from ridgebeam.core.sketch import among
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.cards.effects import Probe
from ridgebeam.modeling.rows.adding import Constants, Links
from ridgebeam.modeling.rows.dataset import Intake
from ridgebeam.modeling.rows.treatment import Treatment


class Memory(msgspec.Struct, frozen=True):
    intake: Intake
    treatment: Treatment
    moments: Moments  # of each part
    penalty: Penalty | None  # of a model with a λ for each block
    probe: Probe | None
    hashes: Hashes  # of the rows learned, ascending
    recent: Hashes  # of those added since: kept apart, so that an update need not rewrite the others
    checksums: list[str]  # one for each table learned
    links: Links | None  # None once a table was read in batches
    constants: Constants
    designed_rows: int  # how many rows the feature map was made for
    designed_range: tuple[Floats, Floats]
    target_total: float

    def knows(self, hashes: Hashes) -> Flags:
        return among(hashes, self.hashes) | among(hashes, self.recent)

    def with_hashes(self, added: Hashes) -> Memory:
        recent = merged(self.recent, added)
        if len(recent) <= len(self.hashes) // 8:
            return msgspec.structs.replace(self, recent=recent)
        return msgspec.structs.replace(self, hashes=merged(self.hashes, recent), recent=recent[:0].copy())

    def hashes_up_to(self, bound: np.uint64) -> Hashes:
        """Ascending, and with the recent ones of any size."""
        return merged(self.hashes[: self.hashes.searchsorted(bound, side="right")], self.recent)


def merged(first: Hashes, second: Hashes) -> Hashes:
    """Of two ascending arrays, which a stable sort merges in one pass."""
    return np.sort(np.concatenate([first, second]), kind="stable")
