"""What a model keeps so that rows can be added without the old ones."""

import msgspec

from ridgebeam.core.arrays import Floats, Hashes
from ridgebeam.core.moments import Moments
from ridgebeam.modeling.auto.penalty import Penalty
from ridgebeam.modeling.cards.effects import Probe
from ridgebeam.modeling.rows.dataset import Intake
from ridgebeam.modeling.rows.treatment import Treatment
from ridgebeam.tables.column import Column


class Links(msgspec.Struct, frozen=True):
    """Each row's hash and ids, in the table's order: they decide where its later copies go in the split."""

    hashes: Hashes
    keys: Floats


class Memory(msgspec.Struct, frozen=True):
    intake: Intake
    treatment: Treatment
    moments: Moments  # of each part
    penalty: Penalty | None  # of a model with a λ for each block
    probe: Probe | None
    hashes: Hashes  # of the rows learned, ascending
    checksums: list[str]  # one for each table learned
    links: Links | None  # None once a table was read in batches
    constants: list[tuple[Column, float]]  # the columns left out for having one value, and that value
    designed_rows: int  # how many rows the feature map was made for
    designed_range: tuple[Floats, Floats]
    target_total: float
